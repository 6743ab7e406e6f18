#include "cache/origin.h"

#include "base/sync.h"

#include <inttypes.h>
#include <string.h>

/* For this long after the main store failed to answer, replicas are asked first. */
#define OUTAGE_SECONDS 20

struct VercdOrigin {
    VercdStore *store;
    VercdRemotes *remotes;
    pthread_mutex_t lock;
    GPtrArray *replicas;           /* lock; only grows */
    _Atomic double outage_ends[2]; /* of the main store, and of pinned sources */
};

VercdOrigin *vercd_origin_new(VercdStore *store, VercdRemotes *remotes)
{
    VercdOrigin *self = g_new(VercdOrigin, 1);
    *self = (VercdOrigin){store, remotes, PTHREAD_MUTEX_INITIALIZER,
                          g_ptr_array_new_with_free_func(g_free)};
    return self;
}

void vercd_origin_free(VercdOrigin *self)
{
    g_ptr_array_unref(self->replicas);
    g_free(self);
}

void vercd_origin_add_replica(VercdOrigin *self, const char *url)
{
    VERCD_LOCK(&self->lock);
    if (strcmp(url, self->store->url) != 0 &&
        !g_ptr_array_find_with_equal_func(self->replicas, url, g_str_equal, NULL))
        g_ptr_array_add(self->replicas, g_strdup(url));
}

static bool fetch_stored(VercdStore *store, const VercdPlace *place, uint8_t *out, GError **error)
{
    g_autofree char *key = vercd_object_key(&place->object);
    /* Twice, because the damage may have happened on the way. */
    for (int attempt = 0; attempt < 2; attempt++) {
        g_autoptr(GError) problem = NULL;
        if (vercd_store_read(store, key, NULL, place->range, out, &problem)) {
            if (vercd_blocks_check(place, out))
                return true;
        } else if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)) {
            return vercd_fail(error, VERCD_ERROR_DAMAGED,
                              "the object %s is missing from %s; 'vercd verify' names what is "
                              "lost, and repairs it from a replica",
                              key, store->url);
        } else {
            return vercd_propagate(error, &problem);
        }
    }
    return vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "the object %s in %s is damaged between bytes %" PRIu64 " and %" PRIu64
                      "; 'vercd verify' names what is lost, and repairs it from a replica",
                      key, store->url, place->range.offset, vercd_range_end(place->range));
}

static VercdStore *locate_pin(VercdOrigin *self, const VercdPin *pin, char **key, GError **error)
{
    VercdStore *store = vercd_remotes_locate(self->remotes, pin->url, key, error);
    return store != NULL && store->is_local
               ? vercd_fail_null(error, VERCD_ERROR_DAMAGED, "a manifest pins the local file %s",
                                 pin->url)
               : store;
}

static bool fail_pinned(const VercdPin *pin, GError **problem, GError **error)
{
    bool gone = vercd_error_is(*problem, VERCD_ERROR_NOT_FOUND);
    if (!gone && !vercd_error_is(*problem, VERCD_ERROR_CHANGED))
        return vercd_propagate(error, problem);
    return vercd_fail(
        error, VERCD_ERROR_CHANGED,
        "%s has %s since it was pinned; register the source again to pin it as it now is", pin->url,
        gone ? "been deleted" : "changed");
}

static bool compare_with_pin(const VercdStoreItem *item, void *data, GError **error)
{
    const VercdPin *pin = data;
    return (item->size == pin->size && strcmp(item->tag, pin->tag) == 0) ||
           vercd_fail(error, VERCD_ERROR_CHANGED, "it has changed");
}

bool vercd_origin_check_pin(VercdOrigin *self, const VercdPin *pin, GError **error)
{
    g_autofree char *key = NULL;
    g_autoptr(GError) problem = NULL;
    VercdStore *store = locate_pin(self, pin, &key, error);
    return store != NULL &&
           (vercd_store_stat(store, key, compare_with_pin, (void *)pin, &problem) ||
            fail_pinned(pin, &problem, error));
}

static bool fetch_pinned(VercdOrigin *self, const VercdPlace *place, uint8_t *out, GError **error)
{
    const uint64_t stride = VERCD_BLOCK_SIZE + VERCD_BLOCK_HEADER;
    uint64_t blocks = (place->range.length + stride - 1) / stride;
    VercdRange range = {place->range.offset / stride * VERCD_BLOCK_SIZE,
                        place->range.length - blocks * VERCD_BLOCK_HEADER};
    g_autofree char *key = NULL;
    VercdStore *store = locate_pin(self, place->pin, &key, error);
    if (store == NULL)
        return false;

    /* Read into the end of out, then move each block forward behind its header. */
    uint8_t *content = out + blocks * VERCD_BLOCK_HEADER;
    g_autoptr(GError) problem = NULL;
    if (!vercd_store_read(store, key, place->pin->tag, range, content, &problem))
        return fail_pinned(place->pin, &problem, error);
    for (uint64_t i = 0; i < blocks; i++) {
        uint32_t length = MIN(VERCD_BLOCK_SIZE, range.length - i * VERCD_BLOCK_SIZE);
        memmove(out + i * stride + VERCD_BLOCK_HEADER, content + i * VERCD_BLOCK_SIZE, length);
        vercd_block_seal(&place->object, place->range.offset + i * stride, out + i * stride,
                         length);
    }
    return true;
}

GPtrArray *vercd_origin_replicas(VercdOrigin *self)
{
    GPtrArray *stores = g_ptr_array_new();
    VERCD_LOCK(&self->lock);
    for (guint i = 0; i < self->replicas->len; i++) {
        VercdStore *replica = vercd_remotes_open(self->remotes, self->replicas->pdata[i], NULL);
        if (replica != NULL)
            g_ptr_array_add(stores, replica);
    }
    return stores;
}

static bool fetch_replicated(VercdOrigin *self, const VercdPlace *place, uint8_t *out)
{
    /* When the main store is itself a replica, it holds copies of pinned objects. */
    if (place->pin && fetch_stored(self->store, place, out, NULL))
        return true;
    g_autoptr(GPtrArray) replicas = vercd_origin_replicas(self);
    for (guint i = 0; i < replicas->len; i++)
        if (fetch_stored(replicas->pdata[i], place, out, NULL))
            return true;
    return false;
}

bool vercd_origin_fetch(VercdOrigin *self, const VercdPlace *place, uint8_t *out, GError **error)
{
    _Atomic double *outage_ends = &self->outage_ends[place->pin != NULL];
    bool outage = vercd_now() < *outage_ends;
    if (outage && fetch_replicated(self, place, out))
        return true;
    g_autoptr(GError) problem = NULL;
    if (place->pin ? fetch_pinned(self, place, out, &problem)
                   : fetch_stored(self->store, place, out, &problem))
        return true;
    if (vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE))
        *outage_ends = vercd_now() + OUTAGE_SECONDS;
    return (!outage && fetch_replicated(self, place, out)) || vercd_propagate(error, &problem);
}
