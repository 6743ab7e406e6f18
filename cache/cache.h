/* cache/cache.h: checked reads of the store's objects, by way of the local disk. Thread-safe. */
#pragma once
#include "base/io.h"
#include "cache/disk.h"
#include "cache/origin.h"

/* The most that one request asks of a store. */
#define VERCD_FETCH_LIMIT (8 * VERCD_MIB)

typedef struct VercdCache VercdCache;

typedef enum {
    VERCD_FETCH,      /* wait for the network if need be */
    VERCD_LOCAL_ONLY, /* fail with VERCD_ERROR_WOULD_FETCH instead */
} VercdWait;

typedef struct {
    uint64_t read;     /* bytes that were read through the cache */
    uint64_t missed;   /* those of them that had to wait for a store */
    uint64_t fetched;  /* bytes that came from stores, read-ahead included */
    uint64_t requests; /* in this many fetches */
    uint64_t in_place; /* bytes of a local store that were read in place */
} VercdCacheCounts;

/* Borrows its arguments for its life. */
VercdCache *vercd_cache_new(VercdStore *store, VercdRemotes *remotes, VercdDisk *disk);
void vercd_cache_free(VercdCache *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdCache, vercd_cache_free)

VercdStore *vercd_cache_store(VercdCache *self);
VercdDisk *vercd_cache_disk(VercdCache *self);
VercdOrigin *vercd_cache_origin(VercdCache *self);
VercdCacheCounts vercd_cache_counts(VercdCache *self);
/* A local store is read in place. */
bool vercd_cache_is_needed(VercdCache *self, const VercdPin *pin);
/* The longest place that is worth fetching in one piece, given the cache's size. */
uint64_t vercd_cache_fetch_limit(VercdCache *self);

/* Fills out with range of the extent's content, or fails. */
bool vercd_cache_read(VercdCache *self, const VercdExtent *extent, VercdRange range, void *out,
                      VercdWait wait, GError **error);
/* Fills out with the checked blocks of place, headers included. */
bool vercd_cache_read_blocks(VercdCache *self, const VercdPlace *place, uint8_t *out,
                             VercdWait wait, GError **error);
/* Starts to fetch whatever of place is neither held nor on its way, and returns at once. */
void vercd_cache_read_ahead(VercdCache *self, const VercdPlace *place);
