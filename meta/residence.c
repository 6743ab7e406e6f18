#include "meta/residence.h"

#include "base/text.h"
#include "base/work.h"
#include "meta/content.h"
#include "meta/version.h"

#define FETCH_THREADS 12

typedef struct {
    VercdCache *cache;
    const GArray *places;
    const char *pin; /* or NULL */
    VercdProgress *progress;
} Fetching;

static VercdPlaces *list_places(VercdMeta *meta, const json_t *version, GError **error)
{
    g_autoptr(VercdTree) tree = vercd_version_tree(meta, version, VERCD_FETCH, error);
    g_autoptr(VercdPlaces) places = vercd_places_new(vercd_meta_cache(meta));
    return tree && vercd_content_places(tree, places, error) ? g_steal_pointer(&places) : NULL;
}

static bool fetch_place(size_t index, void *data, GError **error)
{
    const Fetching *self = data;
    const VercdPlace *place = &g_array_index(self->places, VercdPlace, index);
    if (!vercd_cache_is_needed(self->cache, place->pin))
        return true;
    g_autofree uint8_t *blocks = g_malloc(place->range.length);
    return vercd_cache_read_blocks(self->cache, place, blocks, VERCD_FETCH, error) &&
           (self->pin == NULL ||
            vercd_disk_pin(vercd_cache_disk(self->cache), self->pin, place, error)) &&
           vercd_progress_add(self->progress, place->range.length, error);
}

/* On a disk that is nearly full, the cache drops the start to make room for the end. */
static bool check_held(const Fetching *self, GError **error)
{
    for (guint i = 0; i < self->places->len; i++) {
        const VercdPlace *place = &g_array_index(self->places, VercdPlace, i);
        if (vercd_cache_is_needed(self->cache, place->pin) &&
            !vercd_disk_check_held(vercd_cache_disk(self->cache), place, error))
            return false;
    }
    return true;
}

json_t *vercd_residence_fetch(VercdMeta *meta, const json_t *version, bool pin,
                              VercdProgress *progress, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(VercdPlaces) places = list_places(meta, version, error);
    if (places == NULL)
        return NULL;
    Fetching self = {vercd_meta_cache(meta), vercd_places_merge(places, true), pin ? ref : NULL,
                     progress};
    uint64_t total = 0;
    for (guint i = 0; i < self.places->len; i++) {
        const VercdPlace *place = &g_array_index(self.places, VercdPlace, i);
        total += vercd_cache_is_needed(self.cache, place->pin) ? place->range.length : 0;
    }
    VercdDisk *disk = vercd_cache_disk(self.cache);
    g_autoptr(GPtrArray) pins = vercd_disk_pins(disk);
    bool was_pinned = g_ptr_array_find_with_equal_func(pins, ref, g_str_equal, NULL);
    VercdDiskUsage usage = vercd_disk_usage(disk);
    if (total + (was_pinned ? 0 : usage.pinned) > usage.capacity / 10 * 9)
        return vercd_fail_null(error, VERCD_ERROR_NO_SPACE,
                               "%s takes %s, which with %s that is pinned does not fit in nine "
                               "tenths of the cache's %s; raise --cache-size",
                               ref, vercd_format_size(total).text,
                               vercd_format_size(usage.pinned).text,
                               vercd_format_size(usage.capacity).text);
    vercd_progress_begin(progress, total, "bytes", "Fetching %s", ref);
    if (vercd_parallel(self.places->len, FETCH_THREADS, fetch_place, &self, error) &&
        check_held(&self, error))
        return json_pack("{ss sI}", "ref", ref, "bytes", (json_int_t)total);
    if (pin && !was_pinned)
        vercd_disk_unpin(disk, ref, NULL);
    return NULL;
}

json_t *vercd_residence_evict(VercdMeta *meta, const json_t *version, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    VercdDisk *disk = vercd_cache_disk(vercd_meta_cache(meta));
    g_autoptr(GPtrArray) pins = vercd_disk_pins(disk);
    if (g_ptr_array_find_with_equal_func(pins, ref, g_str_equal, NULL))
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT,
                               "%s is pinned; run 'vercd unpin %s' first", ref, ref);
    g_autoptr(VercdPlaces) places = list_places(meta, version, error);
    if (places == NULL)
        return NULL;
    const GArray *all = vercd_places_merge(places, false);
    uint64_t dropped = 0;
    for (guint i = 0; i < all->len; i++)
        dropped += vercd_disk_drop(disk, &g_array_index(all, VercdPlace, i), false);
    return json_pack("{ss sI}", "ref", ref, "bytes", (json_int_t)dropped);
}
