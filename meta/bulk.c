#include "meta/bulk.h"

/* Small enough to stay in the processor's cache from being read to being passed on. */
#define RUN_LIMIT (VERCD_BULK_FILE_LIMIT + VERCD_BULK_PARTS * VERCD_BLOCK_HEADER)
#define BULK_LIMIT (2 * VERCD_FETCH_LIMIT)

typedef struct {
    uint32_t position;
    uint64_t size;
} Member;

/* Files that lie one after another in one object. */
typedef struct {
    VercdCache *cache;
    VercdBulkSink sink;
    void *data;
    uint8_t *blocks;
    GArray *members;
    VercdPlace place;
} Run;

static bool flush_run(Run *run)
{
    g_autoptr(GError) problem = NULL;
    bool goes_on = true;
    if (run->members->len > 0 &&
        !vercd_cache_read_blocks(run->cache, &run->place, run->blocks,
                                 run->place.pin ? VERCD_LOCAL_ONLY : VERCD_FETCH, &problem))
        goes_on = vercd_error_is(problem, VERCD_ERROR_WOULD_FETCH);
    const uint8_t *next = run->blocks;
    for (guint i = 0; problem == NULL && goes_on && i < run->members->len; i++) {
        const Member *member = &g_array_index(run->members, Member, i);
        struct iovec parts[VERCD_BULK_PARTS];
        size_t count = vercd_blocks_parts(next, member->size, parts);
        goes_on = count > 0 && run->sink(member->position, parts, count, run->data);
        next += vercd_blocks_size(member->size);
    }
    g_array_set_size(run->members, 0);
    return goes_on;
}

static bool add_to_run(Run *run, const VercdEntry *entry, const VercdExtent *extent)
{
    VercdPlace place = vercd_extent_place(extent, (VercdRange){0, extent->length});
    bool follows = run->members->len > 0 && vercd_object_equal(&run->place.object, &place.object) &&
                   vercd_range_end(run->place.range) == place.range.offset;
    if ((!follows || run->place.range.length + place.range.length > RUN_LIMIT) && !flush_run(run))
        return false;
    if (run->members->len == 0)
        run->place = place;
    else
        run->place.range.length += place.range.length;
    g_array_append_vals(run->members, &(Member){entry->position, entry->size}, 1);
    /* A pin lasts only as long as its entry. */
    return place.pin == NULL || flush_run(run);
}

/* Steps to the next small file that lies in one piece. */
static bool next_file(VercdTree *tree, VercdPositions *rest, uint64_t *total, VercdEntry *entry,
                      VercdExtent *extent)
{
    while (rest->first < rest->end && *total < BULK_LIMIT &&
           vercd_tree_at(tree, rest->first++, entry, VERCD_FETCH, NULL)) {
        VercdExtents all = {entry};
        if (entry->size <= VERCD_BULK_FILE_LIMIT && vercd_extents_next(&all) &&
            all.extent.length == entry->size) {
            *total += entry->size;
            *extent = all.extent;
            return true;
        }
    }
    return false;
}

void vercd_bulk_read(VercdTree *tree, VercdPositions positions, VercdBulkSink sink, void *data)
{
    VercdCache *cache = vercd_tree_info(tree)->cache;
    g_auto(VercdEntry) entry = {0};
    VercdExtent extent;
    g_autoptr(VercdPlaces) places = vercd_places_new(cache);
    VercdPositions rest = positions;
    for (uint64_t total = 0;
         vercd_cache_is_needed(cache, NULL) && next_file(tree, &rest, &total, &entry, &extent);)
        if (extent.pin == NULL)
            vercd_places_add_extent(places, &extent);
    vercd_places_read_ahead(places);

    g_autofree uint8_t *blocks = g_malloc(RUN_LIMIT);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(Member));
    Run run = {cache, sink, data, blocks, members};
    for (uint64_t total = 0; next_file(tree, &positions, &total, &entry, &extent);)
        if (!add_to_run(&run, &entry, &extent))
            return;
    flush_run(&run);
}
