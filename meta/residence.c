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

/* Where the log now says that the version's files are listed; NULL if it has none. */
static json_t *find_manifest(VercdMeta *meta, const json_t *version)
{
    g_autoptr(json_t) tree = vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_TREES,
                                               vercd_json_text(version, "tree"), NULL);
    return json_incref(json_object_get(tree, "manifest"));
}

static char *pin_key(const char *ref)
{
    return g_strconcat("pin ", ref, NULL);
}

static bool note_pinned(VercdMeta *meta, const char *ref, json_t *manifest, GError **error)
{
    g_autofree char *key = pin_key(ref);
    g_autoptr(VercdChanges) changes = vercd_changes_new(vercd_meta_catalog(meta));
    vercd_changes_put(changes, VERCD_TABLE_STATE, key, json_incref(manifest));
    return vercd_changes_write(changes, error);
}

/* Lets go of all that a pin holds, but keeps its name. */
static bool restart_pin(Fetching *self, GError **error)
{
    return fetch_place(0, self, error) &&
           vercd_disk_unpin(vercd_cache_disk(self->cache), self->pin, error) &&
           fetch_place(0, self, error);
}

static bool has_moved(VercdMeta *meta, const char *ref, const json_t *manifest, bool if_unknown)
{
    g_autofree char *key = pin_key(ref);
    g_autoptr(json_t) pinned =
        vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_STATE, key, NULL);
    return pinned ? !json_equal(pinned, manifest) : if_unknown;
}

static json_t *fetch_all(VercdMeta *meta, const json_t *version, json_t *manifest, bool pin,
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
    /* A new pin is noted at once, or it would be renewed while it is made. */
    if (pin && !was_pinned && !note_pinned(meta, ref, manifest, error))
        return NULL;
    if (pin && vercd_cache_is_needed(self.cache, NULL) && has_moved(meta, ref, manifest, false) &&
        !restart_pin(&self, error))
        return NULL;
    if (vercd_parallel(self.places->len, FETCH_THREADS, fetch_place, &self, error) &&
        check_held(&self, error) && (!pin || note_pinned(meta, ref, manifest, error)))
        return json_pack("{ss sI}", "ref", ref, "bytes", (json_int_t)total);
    if (pin && !was_pinned)
        vercd_disk_unpin(disk, ref, NULL);
    return NULL;
}

json_t *vercd_residence_fetch(VercdMeta *meta, const json_t *version, bool pin,
                              VercdProgress *progress, GError **error)
{
    for (;;) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(json_t) manifest = find_manifest(meta, version);
        json_t *result = fetch_all(meta, version, manifest, pin, progress, &problem);
        if (result != NULL)
            return result;
        /* gc may have moved the bytes meanwhile. */
        g_autoptr(json_t) now =
            vercd_error_is(problem, VERCD_ERROR_DAMAGED) && vercd_meta_catch_up(meta, NULL)
                ? find_manifest(meta, version)
                : NULL;
        if (now == NULL || json_equal(now, manifest)) {
            vercd_propagate(error, &problem);
            return NULL;
        }
    }
}

void vercd_residence_renew_pins(VercdMeta *meta)
{
    VercdCache *cache = vercd_meta_cache(meta);
    /* With a local store, pins hold only outside objects, which never move. */
    if (!vercd_cache_is_needed(cache, NULL))
        return;
    g_autoptr(GPtrArray) pins = vercd_disk_pins(vercd_cache_disk(cache));
    for (guint i = 0; i < pins->len; i++) {
        const char *ref = pins->pdata[i];
        g_autoptr(json_t) version = vercd_version_get(meta, ref, NULL),
                          manifest = find_manifest(meta, version);
        g_autoptr(GError) problem = NULL;
        if (manifest != NULL && vercd_version_is_kept(version) &&
            has_moved(meta, ref, manifest, true))
            json_decref(vercd_residence_fetch(meta, version, true, NULL, &problem));
        if (problem != NULL)
            g_message("cannot pin %s where its files now lie: %s", ref, problem->message);
    }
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
