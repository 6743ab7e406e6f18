#include "meta/content.h"

#include "base/text.h"
#include "meta/habits.h"

#define STREAM_AHEAD (64 * VERCD_MIB)
#define STREAM_PART VERCD_MIB
/* A manifest may claim any size, and each fetch takes memory to list. */
#define MOST_FETCHES ((uint64_t)1 << 24)
/* Each pinned neighbour is a request of its own. */
#define PINNED_NEIGHBOURS 256
#define PACKED_NEIGHBOURS 16384

static bool read_extents(VercdCache *cache, const VercdEntry *entry, VercdRange range, uint8_t *out,
                         VercdWait wait, GError **error)
{
    for (VercdExtents all = {entry};
         vercd_extents_next(&all) && all.start < vercd_range_end(range);) {
        uint64_t from = MAX(all.start, range.offset),
                 to = MIN(all.start + all.extent.length, vercd_range_end(range));
        if (from < to &&
            !vercd_cache_read(cache, &all.extent, (VercdRange){from - all.start, to - from},
                              out + (from - range.offset), wait, error))
            return false;
    }
    return true;
}

static void read_ahead_in_file(VercdCache *cache, const VercdEntry *entry, VercdRange range)
{
    g_autoptr(VercdPlaces) places = vercd_places_new(cache);
    vercd_places_add_file(places, entry, range);
    vercd_places_read_ahead(places);
}

/* How many files like entry make up about `bytes`: a power of two. */
static uint32_t count_neighbours(const VercdTreeInfo *info, const VercdEntry *entry, uint64_t bytes)
{
    uint64_t typical = info->bytes / MAX(info->files, 1) + VERCD_BLOCK_HEADER;
    uint32_t most = entry->type == VERCD_PINNED ? MIN(PINNED_NEIGHBOURS, bytes / (16 * VERCD_KIB))
                                                : PACKED_NEIGHBOURS;
    return 1U << (g_bit_storage(CLAMP(bytes / MAX(MIN(typical, 4 * entry->size), 1), 1, most)) - 1);
}

static bool fits_in_cache(const VercdTreeInfo *info)
{
    VercdDiskUsage usage = vercd_disk_usage(vercd_cache_disk(info->cache));
    return info->bytes + info->entries * (uint64_t)128 + usage.pinned <= usage.capacity / 10 * 9;
}

/* Fetches the files around entry that make up about `window` bytes. Where the tree fits, windows
 * are aligned, so that a shuffled pass tiles it; otherwise they run forward. */
static void read_ahead_neighbours(VercdTree *tree, const VercdEntry *entry, uint64_t window,
                                  bool fits)
{
    const VercdTreeInfo *info = vercd_tree_info(tree);
    uint32_t count = count_neighbours(info, entry, window);
    uint32_t position = fits ? entry->position - entry->position % count : entry->position;
    uint32_t end = MIN(position + count, info->entries);

    g_autoptr(VercdPlaces) places = vercd_places_new(info->cache);
    g_auto(VercdEntry) neighbour = {0};
    for (uint64_t total = 0; position < end && total < 2 * window; position++) {
        if (!vercd_tree_at(tree, position, &neighbour, VERCD_FETCH, NULL))
            return;
        if (neighbour.size <= window) {
            vercd_places_add_file(places, &neighbour, (VercdRange){0, neighbour.size});
            total += neighbour.size;
        }
    }
    vercd_habits_fetched_to(info->habits, position);
    vercd_places_read_ahead(places);
}

static void note_miss(VercdTree *tree, const VercdEntry *entry, VercdRange range)
{
    const VercdTreeInfo *info = vercd_tree_info(tree);
    bool fits = fits_in_cache(info);
    uint64_t window = vercd_habits_miss(info->habits, entry->position, fits,
                                        vercd_cache_fetch_limit(info->cache));
    if (entry->size <= window)
        read_ahead_neighbours(tree, entry, window, fits);
    else if (fits && window > 0)
        read_ahead_in_file(info->cache, entry,
                           (VercdRange){range.offset - range.offset % window, window});
}

static bool read_in_place(VercdTree *tree, const VercdEntry *entry, VercdRange range, void *out,
                          VercdWait wait, GError **error)
{
    const VercdTreeInfo *info = vercd_tree_info(tree);
    if (!vercd_cache_is_needed(info->cache, entry->type == VERCD_PINNED ? &entry->pin : NULL))
        return read_extents(info->cache, entry, range, out, wait, error);
    if (entry->size > range.length) {
        uint64_t limit =
            MIN(STREAM_AHEAD, vercd_disk_usage(vercd_cache_disk(info->cache)).capacity / 8);
        VercdRange ahead = vercd_habits_read(info->habits, entry->position, range, limit);
        if (ahead.length > 0)
            read_ahead_in_file(info->cache, entry, ahead);
    }
    if (read_extents(info->cache, entry, range, out, VERCD_LOCAL_ONLY,
                     wait == VERCD_FETCH ? NULL : error))
        return true;
    if (wait == VERCD_LOCAL_ONLY)
        return false;
    note_miss(tree, entry, range);
    return read_extents(info->cache, entry, range, out, wait, error);
}

bool vercd_content_read(VercdTree *tree, const VercdEntry *entry, VercdRange range, void *out,
                        VercdWait wait, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (read_in_place(tree, entry, range, out, wait, &problem))
        return true;
    VercdTree *moved = vercd_tree_follow(tree, wait, &problem, error);
    g_auto(VercdEntry) twin = {0};
    if (moved == NULL || !vercd_tree_at(moved, entry->position, &twin, wait, error))
        return false;
    return twin.size == entry->size && vercd_hash_equal(&twin.id, &entry->id)
               ? vercd_content_read(moved, &twin, range, out, wait, error)
               : vercd_fail(error, VERCD_ERROR_DAMAGED, "its new manifest lists other files");
}

VercdPositions vercd_content_window(VercdTree *tree, const VercdEntry *entry)
{
    const VercdTreeInfo *info = vercd_tree_info(tree);
    if (vercd_cache_is_needed(info->cache, entry->type == VERCD_PINNED ? &entry->pin : NULL) &&
        !fits_in_cache(info))
        return (VercdPositions){0};
    uint32_t count = count_neighbours(info, entry, vercd_cache_fetch_limit(info->cache));
    uint32_t first = entry->position - entry->position % count;
    return (VercdPositions){first, MIN(first + count, info->entries)};
}

bool vercd_content_stream(VercdTree *tree, const VercdEntry *entry, VercdContentSink sink,
                          void *data, GError **error)
{
    g_autofree uint8_t *part = g_malloc(MIN(entry->size, STREAM_PART));
    g_autoptr(VercdHasher) hasher = vercd_hasher_new();
    for (uint64_t at = 0; at < entry->size; at += STREAM_PART) {
        VercdRange range = {at, MIN(STREAM_PART, entry->size - at)};
        if (!vercd_content_read(tree, entry, range, part, VERCD_FETCH, error) ||
            !sink(part, range.length, data, error))
            return false;
        vercd_hasher_add(hasher, part, range.length);
    }
    VercdHash hash = vercd_hasher_finish(hasher);
    return entry->type == VERCD_PINNED || vercd_hash_equal(&hash, &entry->id) ||
           vercd_fail(
               error, VERCD_ERROR_DAMAGED,
               "its bytes in the store have been altered: their SHA-256 is not the recorded one");
}

bool vercd_content_places(VercdTree *tree, VercdPlaces *places, GError **error)
{
    const VercdTreeInfo *info = vercd_tree_info(tree);
    for (guint i = 0; i < info->pages->len; i++)
        vercd_places_add_extent(places, &g_array_index(info->pages, VercdPageInfo, i).blob.extent);
    vercd_places_add_extent(places, &info->root.extent);
    uint64_t limit = vercd_cache_fetch_limit(info->cache), fetches = 0;
    g_auto(VercdEntry) entry = {0};
    for (uint32_t position = 0; position < info->entries; position++) {
        if (!vercd_tree_at(tree, position, &entry, VERCD_FETCH, error))
            return false;
        fetches += entry.size / limit;
        if (fetches > MOST_FETCHES)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "the version is too large to handle as a whole: over %s",
                              vercd_format_size(MOST_FETCHES * limit).text);
        vercd_places_add_file(places, &entry, (VercdRange){0, entry.size});
    }
    return true;
}

static bool collect(const void *part, size_t size, void *bytes, GError **error)
{
    g_byte_array_append(bytes, part, size);
    return true;
}

GBytes *vercd_content_load(VercdTree *tree, const VercdEntry *entry, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(entry->size + 1);
    return vercd_content_stream(tree, entry, collect, bytes, error)
               ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes))
               : NULL;
}
