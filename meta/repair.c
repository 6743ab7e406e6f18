#include "meta/repair.h"

#include "meta/feed.h"
#include "meta/places.h"

static bool is_whole(const VercdObjectId *object, GBytes *blocks)
{
    return blocks != NULL && g_bytes_get_size(blocks) > 0 &&
           vercd_blocks_check(&(VercdPlace){*object, {0, g_bytes_get_size(blocks)}},
                              g_bytes_get_data(blocks, NULL));
}

/* ours, with places taken from theirs; NULL if theirs lacks one. Both may be damaged elsewhere. */
static GBytes *patch(GBytes *ours, GBytes *theirs, const json_t *places)
{
    gsize size = 0, index = 0;
    const uint8_t *source = g_bytes_get_data(theirs, &size);
    g_autofree uint8_t *patched = g_memdup2(source, size);
    if (ours != NULL && g_bytes_get_size(ours) > 0 && size > 0)
        memcpy(patched, g_bytes_get_data(ours, NULL), MIN(size, g_bytes_get_size(ours)));
    json_t *place = NULL;
    json_array_foreach (places, index, place) {
        VercdRange range = {vercd_json_int(place, "offset"), vercd_json_int(place, "length")};
        if (patched == NULL || vercd_range_end(range) > size)
            return NULL;
        memcpy(patched + range.offset, source + range.offset, range.length);
    }
    return g_bytes_new_take(g_steal_pointer(&patched), size);
}

bool vercd_repair_object(VercdMeta *meta, const char *id, const json_t *places, bool *mended,
                         GError **error)
{
    VercdCache *cache = vercd_meta_cache(meta);
    VercdObjectId object;
    vercd_unhex(id, &object, sizeof object);
    g_autofree char *key = vercd_object_key(&object);
    g_autoptr(GPtrArray) replicas = vercd_origin_replicas(vercd_cache_origin(cache));
    *mended = false;
    if (replicas->len == 0 || vercd_meta_tip(meta).is_replica)
        return true;
    g_autoptr(GBytes) ours =
        vercd_store_get(vercd_cache_store(cache), key, VERCD_OBJECT_LIMIT, NULL);
    for (guint i = 0; i < replicas->len && !*mended; i++) {
        g_autoptr(GBytes) theirs =
                              vercd_store_get(replicas->pdata[i], key, VERCD_OBJECT_LIMIT, NULL),
                          patched = theirs ? patch(ours, theirs, places) : NULL;
        GBytes *whole = is_whole(&object, patched)             ? patched
                        : patched && is_whole(&object, theirs) ? theirs
                                                               : NULL;
        if (whole != NULL && !vercd_store_replace(vercd_cache_store(cache), key, whole, error))
            return false;
        *mended = whole != NULL;
    }
    return true;
}

bool vercd_repair_is_sound(VercdMeta *meta, const char *id)
{
    VercdObjectId object;
    vercd_unhex(id, &object, sizeof object);
    g_autofree char *key = vercd_object_key(&object);
    g_autoptr(GBytes) blocks =
        vercd_store_get(vercd_cache_store(vercd_meta_cache(meta)), key, VERCD_OBJECT_LIMIT, NULL);
    return is_whole(&object, blocks);
}

/* Whether entry is the one after `at`, as the entry after it, or else the tip, vouches. */
static bool fits(VercdStore *store, const VercdLogEntry *entry, VercdTip at, const VercdTip *tip)
{
    if (entry == NULL || !vercd_log_entry_follows(entry, &at))
        return false;
    at.number++;
    at.hash = entry->hash;
    if (at.number == tip->number)
        return strcmp(at.hash.text, tip->hash.text) == 0;
    g_autoptr(VercdLogEntry) next = vercd_log_read(store, at.number + 1, NULL);
    return next != NULL && vercd_log_entry_follows(next, &at);
}

static VercdLogEntry *find_entry(VercdMeta *meta, const VercdTip *at, const VercdTip *tip)
{
    VercdCache *cache = vercd_meta_cache(meta);
    g_autoptr(GPtrArray) replicas = vercd_origin_replicas(vercd_cache_origin(cache));
    for (guint i = 0; i < replicas->len && !tip->is_replica; i++) {
        g_autoptr(VercdLogEntry) entry = vercd_log_read(replicas->pdata[i], at->number + 1, NULL);
        if (fits(vercd_cache_store(cache), entry, *at, tip))
            return g_steal_pointer(&entry);
    }
    return NULL;
}

bool vercd_repair_log(VercdMeta *meta, VercdProgress *progress, json_t *damaged, json_t *repaired,
                      GError **error)
{
    VercdStore *store = vercd_cache_store(vercd_meta_cache(meta));
    const VercdTip tip = vercd_meta_tip(meta);
    g_autoptr(VercdFeed) feed = vercd_feed_new(store, 1);
    vercd_progress_begin(progress, tip.number, "entries", "Checking the log");
    for (VercdTip at = {tip.store}; at.number < tip.number; at.number++) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(VercdLogEntry) entry = vercd_feed_next(feed, &problem);
        if (problem != NULL && !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) &&
            !vercd_error_is(problem, VERCD_ERROR_DAMAGED))
            return vercd_propagate(error, &problem);
        if (entry == NULL || !vercd_log_entry_follows(entry, &at)) {
            g_autofree char *key = vercd_log_key(at.number + 1);
            g_autoptr(json_t) finding =
                json_pack("{ss ss ss ss}", "ref", "", "part", "log", "path", key, "reason",
                          vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)
                              ? "it is missing"
                              : "it is not the entry that was written");
            g_clear_pointer(&entry, vercd_log_entry_free);
            entry = find_entry(meta, &at, &tip);
            json_array_append(entry ? repaired : damaged, finding);
            if (entry == NULL || !vercd_store_replace(store, key, entry->stored, error))
                return entry == NULL;
        }
        at.hash = entry->hash;
        if (!vercd_progress_add(progress, 1, error))
            return false;
    }
    return true;
}
