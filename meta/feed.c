#include "meta/feed.h"

#include "base/sync.h"
#include "base/work.h"

#define THREADS 64
/* More than the threads, so that one slow reply does not leave them idle. */
#define MOST_AHEAD 256

typedef struct {
    VercdFeed *feed;
    uint64_t number;
    VercdLogEntry *entry;
    GError *error;
    bool is_done; /* the feed's lock */
} Slot;

struct VercdFeed {
    VercdStore *store;
    uint64_t first, next, asked_to;
    VercdWork *work;
    pthread_mutex_t lock;
    pthread_cond_t done;
    _Atomic bool is_over; /* the log has ended or failed, or the reader has left */
    Slot slots[MOST_AHEAD];
};

VercdFeed *vercd_feed_new(VercdStore *store, uint64_t first)
{
    VercdFeed *self = g_new(VercdFeed, 1);
    *self = (VercdFeed){store,
                        first,
                        first,
                        first,
                        vercd_work_new("log", THREADS),
                        PTHREAD_MUTEX_INITIALIZER,
                        PTHREAD_COND_INITIALIZER};
    return self;
}

static void fetch(void *data)
{
    Slot *slot = data;
    VercdFeed *self = slot->feed;
    if (!self->is_over)
        slot->entry = vercd_log_read(self->store, slot->number, &slot->error);
    if (slot->entry == NULL)
        self->is_over = true;
    VERCD_LOCK(&self->lock);
    slot->is_done = true;
    pthread_cond_signal(&self->done);
}

VercdLogEntry *vercd_feed_next(VercdFeed *self, GError **error)
{
    uint64_t number = self->next++,
             ahead = self->store->is_local ? 0 : MIN(number - self->first, MOST_AHEAD);
    if (ahead < 2) {
        self->asked_to = self->next;
        return vercd_log_read(self->store, number, error);
    }
    for (; self->asked_to < number + ahead; self->asked_to++) {
        Slot *slot = &self->slots[self->asked_to % MOST_AHEAD];
        *slot = (Slot){self, self->asked_to};
        vercd_work_push(self->work, fetch, slot);
    }
    Slot *slot = &self->slots[number % MOST_AHEAD];
    {
        VERCD_LOCK(&self->lock);
        while (!slot->is_done)
            pthread_cond_wait(&self->done, &self->lock);
    }
    if (slot->error != NULL)
        vercd_propagate(error, &slot->error);
    else if (slot->entry == NULL)
        return vercd_log_read(self->store, number, error);
    return g_steal_pointer(&slot->entry);
}

void vercd_feed_free(VercdFeed *self)
{
    self->is_over = true;
    vercd_work_free(self->work);
    for (size_t i = 0; i < MOST_AHEAD; i++) {
        g_clear_pointer(&self->slots[i].entry, vercd_log_entry_free);
        g_clear_error(&self->slots[i].error);
    }
    g_free(self);
}
