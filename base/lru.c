#include "base/lru.h"

#include "base/sync.h"

typedef struct {
    GList link;
    VercdHash key;
    void *value;
    size_t cost;
} Item;

struct VercdLru {
    size_t budget;
    GDestroyNotify release;
    pthread_mutex_t lock;
    GHashTable *items; /* lock */
    GQueue order;      /* lock; the most recent first */
    size_t cost;       /* lock */
};

VercdLru *vercd_lru_new(size_t budget, GDestroyNotify release)
{
    VercdLru *self = g_new(VercdLru, 1);
    *self = (VercdLru){budget, release, PTHREAD_MUTEX_INITIALIZER, vercd_hash_table_new(g_free)};
    return self;
}

static void drop_oldest(VercdLru *self)
{
    Item *item = g_queue_pop_tail_link(&self->order)->data;
    self->cost -= item->cost;
    self->release(item->value);
    g_hash_table_remove(self->items, &item->key);
}

void vercd_lru_free(VercdLru *self)
{
    while (self->order.length > 0)
        drop_oldest(self);
    g_hash_table_unref(self->items);
    g_free(self);
}

void *vercd_lru_get(VercdLru *self, const VercdHash *key)
{
    VERCD_LOCK(&self->lock);
    Item *item = g_hash_table_lookup(self->items, key);
    if (item == NULL)
        return NULL;
    g_queue_unlink(&self->order, &item->link);
    g_queue_push_head_link(&self->order, &item->link);
    return g_atomic_rc_box_acquire(item->value);
}

void vercd_lru_put(VercdLru *self, const VercdHash *key, void *value, size_t cost)
{
    VERCD_LOCK(&self->lock);
    if (g_hash_table_contains(self->items, key))
        return;
    Item *item = g_new(Item, 1);
    *item = (Item){{.data = item}, *key, g_atomic_rc_box_acquire(value), cost};
    g_hash_table_insert(self->items, &item->key, item);
    g_queue_push_head_link(&self->order, &item->link);
    self->cost += cost;
    while (self->cost > self->budget && self->order.length > 1)
        drop_oldest(self);
}
