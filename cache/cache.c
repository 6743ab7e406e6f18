#include "cache/cache.h"

#include "base/sync.h"
#include "base/work.h"
#include "cache/spent.h"

#include <linux/magic.h>
#include <sys/statfs.h>

/* Large fetches are bound by bandwidth, and their buffers by memory; small ones by latency. */
#define LARGE_FETCH (256 * VERCD_KIB)
#define LARGE_THREADS 8
#define SMALL_THREADS 32
#define QUEUE_LIMIT 4096
/* Smaller files stay in memory twice: their neighbours in the pack are likely to be read next. */
#define LARGE_EXTENT (4 * VERCD_MIB)

/* A fetch that is queued or under way. Readers of the same blocks wait for it. */
typedef struct {
    VercdCache *cache;
    VercdPlace place;
    VercdPin pin;
    pthread_cond_t ended;
    enum {
        QUEUED,
        RUNNING,
        ENDED
    } state;       /* the cache's lock */
    GError *error; /* set before ENDED */
} Flight;

struct VercdCache {
    VercdStore *store;
    VercdDisk *disk;
    VercdOrigin *origin;
    VercdSpent *spent;
    VercdWork *large, *small;
    pthread_mutex_t lock;
    GHashTable *flights;   /* lock; the start of an object's id to a GSList of Flight */
    unsigned flight_count; /* lock */
    bool is_on_network;    /* a folder store that is no local disk */
    _Atomic uint64_t read, missed, fetched, requests, in_place;
};

static bool is_on_network(const VercdStore *store)
{
    static const unsigned LUSTRE = 0x0bd00bd0, GPFS = 0x47504653, BEEGFS = 0x19830326;
    const unsigned types[] = {NFS_SUPER_MAGIC,
                              CIFS_SUPER_MAGIC,
                              SMB2_SUPER_MAGIC,
                              CEPH_SUPER_MAGIC,
                              FUSE_SUPER_MAGIC,
                              V9FS_MAGIC,
                              LUSTRE,
                              GPFS,
                              BEEGFS};
    struct statfs status;
    if (!store->is_local || statfs(store->url, &status) != 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if ((unsigned)status.f_type == types[i])
            return true;
    return false;
}

VercdCache *vercd_cache_new(VercdStore *store, VercdRemotes *remotes, VercdDisk *disk)
{
    VercdCache *self = g_new(VercdCache, 1);
    *self = (VercdCache){store,
                         disk,
                         vercd_origin_new(store, remotes),
                         vercd_spent_new(store, disk),
                         vercd_work_new("fetch", LARGE_THREADS),
                         vercd_work_new("fetch", SMALL_THREADS),
                         PTHREAD_MUTEX_INITIALIZER,
                         g_hash_table_new(NULL, NULL),
                         .is_on_network = is_on_network(store)};
    return self;
}

void vercd_cache_free(VercdCache *self)
{
    vercd_work_free(self->large);
    vercd_work_free(self->small);
    g_hash_table_unref(self->flights);
    vercd_spent_free(self->spent);
    vercd_origin_free(self->origin);
    g_free(self);
}

VercdStore *vercd_cache_store(VercdCache *self)
{
    return self->store;
}

VercdDisk *vercd_cache_disk(VercdCache *self)
{
    return self->disk;
}

VercdOrigin *vercd_cache_origin(VercdCache *self)
{
    return self->origin;
}

VercdCacheCounts vercd_cache_counts(VercdCache *self)
{
    return (VercdCacheCounts){self->read, self->missed, self->fetched, self->requests,
                              self->in_place};
}

bool vercd_cache_is_needed(VercdCache *self, const VercdPin *pin)
{
    return pin != NULL || !self->store->is_local;
}

uint64_t vercd_cache_fetch_limit(VercdCache *self)
{
    return CLAMP(vercd_disk_usage(self->disk).capacity / 32,
                 2 * vercd_blocks_size(VERCD_BLOCK_SIZE), VERCD_FETCH_LIMIT);
}

static void *flight_key(const VercdObjectId *object)
{
    void *key = NULL;
    memcpy(&key, object, sizeof key);
    return key;
}

static void clear_flight(void *data)
{
    Flight *flight = data;
    g_clear_error(&flight->error);
    g_free((char *)flight->pin.url);
    g_free((char *)flight->pin.tag);
}

static void flight_unref(Flight *flight)
{
    g_atomic_rc_box_release_full(flight, clear_flight);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flight, flight_unref)

/* Call with the lock held. The caller's reference must last until the flight has ended. */
static Flight *add_flight(VercdCache *self, const VercdPlace *place)
{
    Flight *flight = g_atomic_rc_box_new(Flight);
    *flight = (Flight){self, *place, .ended = PTHREAD_COND_INITIALIZER};
    if (place->pin != NULL) {
        flight->pin =
            (VercdPin){g_strdup(place->pin->url), g_strdup(place->pin->tag), place->pin->size};
        flight->place.pin = &flight->pin;
    }
    void *key = flight_key(&place->object);
    g_hash_table_insert(self->flights, key,
                        g_slist_prepend(g_hash_table_lookup(self->flights, key), flight));
    self->flight_count++;
    return flight;
}

static void end_flight(VercdCache *self, Flight *flight)
{
    VERCD_LOCK(&self->lock);
    void *key = flight_key(&flight->place.object);
    GSList *rest = g_slist_remove(g_hash_table_lookup(self->flights, key), flight);
    if (rest != NULL)
        g_hash_table_insert(self->flights, key, rest);
    else
        g_hash_table_remove(self->flights, key);
    self->flight_count--;
    flight->state = ENDED;
    pthread_cond_broadcast(&flight->ended);
}

/* The earliest flight that overlaps place. Call with the lock held. */
static Flight *find_flight(VercdCache *self, const VercdPlace *place)
{
    Flight *found = NULL;
    for (GSList *item = g_hash_table_lookup(self->flights, flight_key(&place->object)); item;
         item = item->next) {
        Flight *flight = item->data;
        VercdRange range = flight->place.range;
        if (vercd_object_equal(&flight->place.object, &place->object) &&
            range.offset < vercd_range_end(place->range) &&
            place->range.offset < vercd_range_end(range) &&
            (found == NULL || range.offset < found->place.range.offset))
            found = flight;
    }
    return found;
}

static void fly(VercdCache *self, Flight *flight, uint8_t *out)
{
    if (vercd_origin_fetch(self->origin, &flight->place, out, &flight->error)) {
        self->fetched += flight->place.range.length;
        self->requests++;
        vercd_disk_write(self->disk, &flight->place, out);
    }
    end_flight(self, flight);
}

/* A reader that needs a queued flight runs it, so as not to wait behind the queue. */
static void fly_if_queued(Flight *flight)
{
    {
        VERCD_LOCK(&flight->cache->lock);
        if (flight->state != QUEUED)
            return;
        flight->state = RUNNING;
    }
    g_autofree uint8_t *blocks = g_malloc(flight->place.range.length);
    fly(flight->cache, flight, blocks);
}

static void fly_ahead(void *data)
{
    g_autoptr(Flight) flight = data;
    fly_if_queued(flight);
}

/* Queues the parts of gap that no flight covers. Call with the lock held. */
static void queue_gap(VercdCache *self, VercdPlace gap)
{
    uint64_t end = vercd_range_end(gap.range);
    while (gap.range.offset < end && self->flight_count < QUEUE_LIMIT) {
        gap.range.length = end - gap.range.offset;
        const Flight *other = find_flight(self, &gap);
        VercdRange taken = other ? other->place.range : (VercdRange){end, 0};
        if (taken.offset > gap.range.offset) {
            gap.range.length = taken.offset - gap.range.offset;
            vercd_work_push(gap.range.length >= LARGE_FETCH ? self->large : self->small, fly_ahead,
                            add_flight(self, &gap));
        }
        gap.range.offset = vercd_range_end(taken);
    }
}

void vercd_cache_read_ahead(VercdCache *self, const VercdPlace *place)
{
    if (!vercd_cache_is_needed(self, place->pin))
        return;
    /* A flight ends after its blocks are on disk, so under the lock each is in one or the other. */
    VERCD_LOCK(&self->lock);
    g_autoptr(GArray) gaps = vercd_disk_gaps(self->disk, place);
    for (guint i = 0; i < gaps->len; i++)
        queue_gap(self,
                  (VercdPlace){place->object, g_array_index(gaps, VercdRange, i), place->pin});
}

/* What a reader wants: the blocks of place, and perhaps a range of content out of them. */
typedef struct {
    VercdPlace place;
    uint8_t *blocks;
    const VercdExtent *extent; /* or NULL */
    VercdRange range;
    void *out;
} Request;

static bool accept_blocks(const Request *request)
{
    return request->extent
               ? vercd_blocks_open(request->extent, request->range, request->blocks, request->out)
               : vercd_blocks_check(&request->place, request->blocks);
}

static bool read_in_place(VercdCache *self, const Request *request)
{
    g_autofree char *key = vercd_object_key(&request->place.object);
    return vercd_store_read(self->store, key, NULL, request->place.range, request->blocks, NULL) &&
           accept_blocks(request);
}

static bool read_held(VercdCache *self, const Request *request)
{
    return vercd_disk_read(self->disk, &request->place, request->blocks) && accept_blocks(request);
}

/* Waits for the flights that bring any of place. Their failure counts only if the store did not
 * answer: any other may concern blocks that this reader does not want. */
static bool join_flights(VercdCache *self, VercdPlace place, GError **error)
{
    for (uint64_t end = vercd_range_end(place.range); place.range.offset < end;) {
        place.range.length = end - place.range.offset;
        g_autoptr(Flight) flight = NULL;
        {
            VERCD_LOCK(&self->lock);
            flight = find_flight(self, &place);
            if (flight == NULL)
                return true;
            g_atomic_rc_box_acquire(flight);
        }
        fly_if_queued(flight);
        VERCD_LOCK(&self->lock);
        while (flight->state != ENDED)
            pthread_cond_wait(&flight->ended, &self->lock);
        if (vercd_error_is(flight->error, VERCD_ERROR_UNAVAILABLE))
            return vercd_check_kept(flight->error, error);
        place.range.offset = vercd_range_end(flight->place.range);
    }
    return true;
}

static bool fetch(VercdCache *self, const Request *request, GError **error)
{
    g_autoptr(GArray) gaps = vercd_disk_gaps(self->disk, &request->place);
    bool was_indexed =
        gaps->len != 1 || g_array_index(gaps, VercdRange, 0).length != request->place.range.length;
    g_autoptr(Flight) flight = NULL;
    {
        VERCD_LOCK(&self->lock);
        flight = add_flight(self, &request->place);
        flight->state = RUNNING;
    }
    fly(self, flight, request->blocks);
    if (!vercd_check_kept(flight->error, error))
        return false;
    /* What the index had of these blocks may be why the disk did not deliver. */
    if (was_indexed)
        vercd_disk_mend(self->disk, &request->place, request->blocks);
    return accept_blocks(request) ||
           vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "a manifest does not match the blocks of the object %s",
                      vercd_object_hex(&request->place.object).text);
}

static bool serve(VercdCache *self, const Request *request, VercdWait wait, GError **error)
{
    if (!vercd_cache_is_needed(self, request->place.pin) &&
        (wait == VERCD_FETCH || !self->is_on_network) && read_in_place(self, request)) {
        self->in_place += request->place.range.length;
        return true;
    }
    if (!read_held(self, request)) {
        if (wait == VERCD_LOCAL_ONLY)
            return vercd_fail(error, VERCD_ERROR_WOULD_FETCH, "not in the cache");
        if (!join_flights(self, request->place, error) ||
            !(read_held(self, request) || fetch(self, request, error)))
            return false;
        self->missed += request->place.range.length;
    }
    self->read += request->place.range.length;
    return true;
}

bool vercd_cache_read(VercdCache *self, const VercdExtent *extent, VercdRange range, void *out,
                      VercdWait wait, GError **error)
{
    if (range.length == 0)
        return true;
    VercdPlace place = vercd_extent_place(extent, range);
    g_autofree uint8_t *blocks = g_malloc(place.range.length);
    if (!serve(self, &(Request){place, blocks, extent, range, out}, wait, error))
        return false;
    if (extent->length >= LARGE_EXTENT)
        vercd_spent_note(self->spent, &extent->object, vercd_range_end(range) == extent->length);
    return true;
}

bool vercd_cache_read_blocks(VercdCache *self, const VercdPlace *place, uint8_t *out,
                             VercdWait wait, GError **error)
{
    return serve(self, &(Request){*place, out}, wait, error);
}
