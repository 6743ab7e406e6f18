#include "meta/replica.h"

#include "base/work.h"
#include "meta/content.h"
#include "meta/export.h"
#include "meta/version.h"

#define OBJECT_THREADS 6
#define ENTRY_THREADS 16
#define COPY_ATTEMPTS 3

typedef struct {
    VercdMeta *meta;
    VercdStore *main, *target;
    VercdProgress *progress;
    VercdPlaces *places;
    GHashTable *seen; /* versions and trees */
    GArray *objects;  /* VercdPlace, one for each, as far as it is needed */
    GArray *numbers;  /* of the entries to copy */
    _Atomic uint64_t copied, bytes;
} Replication;

static void clear_replication(Replication *self)
{
    vercd_places_free(self->places);
    g_hash_table_unref(self->seen);
    g_array_unref(self->objects);
    g_array_unref(self->numbers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Replication, clear_replication)

static bool prepare_target(Replication *self, GError **error)
{
    VercdTip main = vercd_meta_tip(self->meta), there;
    if (self->target->is_local && !vercd_make_folder(self->target->url, 0777, error))
        return false;
    g_autoptr(GError) problem = NULL;
    if (!vercd_log_read_header(self->target, &there, &problem)) {
        if (!vercd_allow_absent(error, &problem))
            return false;
        if (!vercd_log_create_header(self->target, main.store.text, error) ||
            !vercd_log_read_header(self->target, &there, error))
            return false;
    }
    return (there.is_replica && strcmp(there.store.text, main.store.text) == 0 &&
            strcmp(self->target->url, self->main->url) != 0) ||
           vercd_fail(error, VERCD_ERROR_EXISTS,
                      "%s holds a store that is not another replica of this one; name a new place",
                      self->target->url);
}

static bool add_tree(Replication *self, const char *id, GError **error)
{
    if (id == NULL || !g_hash_table_add(self->seen, g_strdup(id)))
        return true;
    g_autoptr(VercdTree) tree = vercd_meta_open_tree(self->meta, id, VERCD_FETCH, error);
    return tree && vercd_content_places(tree, self->places, error);
}

static void add_blob(Replication *self, const json_t *reference)
{
    VercdBlob blob;
    if (vercd_blob_from_json(reference, &blob, NULL))
        vercd_places_add_extent(self->places, &blob.extent);
}

static void enqueue(Replication *self, GPtrArray *queue, const char *ref)
{
    if (ref != NULL && g_hash_table_add(self->seen, g_strdup(ref)))
        g_ptr_array_add(queue, g_strdup(ref));
}

static bool gather(Replication *self, const char *const *refs, GError **error)
{
    g_hash_table_remove_all(self->seen);
    g_array_set_size(self->objects, 0);
    vercd_places_free(self->places);
    self->places = vercd_places_new(vercd_meta_cache(self->meta));
    g_autoptr(GPtrArray) queue = g_ptr_array_new_with_free_func(g_free);
    for (; *refs; refs++)
        enqueue(self, queue, *refs);
    for (guint i = 0, named = queue->len; i < queue->len; i++) {
        g_autoptr(json_t) version = vercd_version_get(self->meta, queue->pdata[i], error);
        if (version != NULL && i < named && !vercd_version_check_kept(version, error))
            return false;
        if (version != NULL && i < named && !vercd_version_is_built(version))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s is not built; run 'vercd build %s' first",
                              (char *)queue->pdata[i], (char *)queue->pdata[i]);
        if (version == NULL || !add_tree(self, vercd_json_string(version, "code"), error) ||
            (i < named && !add_tree(self, vercd_json_string(version, "tree"), error)))
            return false;
        const char *alias = NULL, *key = NULL;
        json_t *input = NULL, *value = NULL;
        json_object_foreach (version, key, value)
            add_blob(self, value);
        /* The version whose result it took may have been deleted, all but its log. */
        g_autoptr(json_t) builder =
            vercd_version_get(self->meta, vercd_json_text(version, "reused_from"), NULL);
        add_blob(self, json_object_get(builder, "log"));
        if (builder != NULL && !vercd_version_is_deleted(builder))
            enqueue(self, queue, vercd_json_text(builder, "ref"));
        json_object_foreach (json_object_get(version, "inputs"), alias, input)
            enqueue(self, queue, json_string_value(input));
    }
    const GArray *places = vercd_places_merge(self->places, false);
    for (guint i = 0; i < places->len; i++) {
        const VercdPlace *place = &g_array_index(places, VercdPlace, i);
        if (i == 0 || !vercd_object_equal(&place->object, &place[-1].object))
            g_array_append_val(self->objects, *place);
        VercdRange *needed =
            &g_array_index(self->objects, VercdPlace, self->objects->len - 1).range;
        *needed = (VercdRange){0, MAX(vercd_range_end(*needed), vercd_range_end(place->range))};
    }
    return true;
}

typedef struct {
    VercdOrigin *origin;
    VercdPlace whole;
} PinnedObject;

/* A pinned object may be of any size, and is asked for in ranges that need not be whole blocks. */
static bool read_pinned(VercdRange range, void *out, void *data, GError **error)
{
    const PinnedObject *object = data;
    uint64_t stride = vercd_blocks_size(VERCD_BLOCK_SIZE), from = range.offset / stride * stride;
    uint64_t to =
        MIN((vercd_range_end(range) + stride - 1) / stride * stride, object->whole.range.length);
    g_autofree uint8_t *blocks = g_malloc(to - from);
    if (range.length > 0 &&
        !vercd_origin_fetch(
            object->origin,
            &(VercdPlace){object->whole.object, {from, to - from}, object->whole.pin}, blocks,
            error))
        return false;
    memcpy(out, blocks + (range.offset - from), range.length);
    return true;
}

static bool write_object(Replication *self, const char *key, const VercdPlace *whole,
                         GError **error)
{
    VercdOrigin *origin = vercd_cache_origin(vercd_meta_cache(self->meta));
    if (whole->pin != NULL)
        return vercd_store_upload(self->target, key, whole->range.length, read_pinned,
                                  &(PinnedObject){origin, *whole}, error);
    if (whole->range.length > VERCD_OBJECT_LIMIT)
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "the object %s in %s has an impossible size",
                          key, self->main->url);
    uint8_t *blocks = g_malloc(whole->range.length);
    g_autoptr(GBytes) data = g_bytes_new_take(blocks, whole->range.length);
    return vercd_origin_fetch(origin, whole, blocks, error) &&
           vercd_store_replace(self->target, key, data, error);
}

/* Extends place over all of its object. */
static bool measure(Replication *self, const char *key, VercdPlace *place, GError **error)
{
    uint64_t size = place->pin ? vercd_blocks_size(place->pin->size) : 0;
    g_autoptr(GError) problem = NULL;
    if (place->pin == NULL && !vercd_store_size(self->main, key, &size, &problem) &&
        !vercd_allow_absent(error, &problem))
        return false;
    if (size < place->range.length)
        return vercd_fail(error, VERCD_ERROR_DAMAGED,
                          "the object %s in %s is %s; replace it from a backup or a replica", key,
                          self->main->url, problem ? "missing" : "cut short");
    place->range.length = size;
    return true;
}

static bool copy_object(size_t index, void *data, GError **error)
{
    Replication *self = data;
    VercdPlace whole = g_array_index(self->objects, VercdPlace, index);
    g_autofree char *key = vercd_object_key(&whole.object);
    if (!measure(self, key, &whole, error))
        return false;
    uint64_t size_there = 0;
    g_autoptr(GError) problem = NULL;
    if (!vercd_store_size(self->target, key, &size_there, &problem) &&
        !vercd_allow_absent(error, &problem))
        return false;
    /* A longer copy may be the only whole one left. */
    if (size_there < whole.range.length) {
        if (!write_object(self, key, &whole, error))
            return false;
        self->copied++;
        self->bytes += whole.range.length;
    }
    return vercd_progress_add(self->progress, 1, error);
}

typedef struct {
    GHashTable *keys;
    uint64_t last;
} Entries;

static bool note_entry(const VercdStoreItem *item, void *data, GError **error)
{
    Entries *entries = data;
    g_autofree char *name = g_path_get_basename(item->key);
    uint64_t number = g_ascii_strtoull(name, NULL, 10);
    g_autofree char *key = vercd_log_key(number);
    if (strcmp(key, item->key) == 0) {
        g_hash_table_add(entries->keys, g_steal_pointer(&key));
        entries->last = MAX(entries->last, number);
    }
    return true;
}

static bool copy_entry(size_t index, void *data, GError **error)
{
    Replication *self = data;
    uint64_t number = g_array_index(self->numbers, uint64_t, index);
    g_autofree char *key = vercd_log_key(number);
    g_autoptr(VercdLogEntry) entry = vercd_log_read(self->main, number, error);
    g_autoptr(GError) problem = NULL;
    if (entry != NULL && !vercd_store_create(self->target, key, entry->stored, &problem) &&
        !vercd_error_is(problem, VERCD_ERROR_EXISTS))
        return vercd_propagate(error, &problem);
    return entry != NULL && vercd_progress_add(self->progress, 1, error);
}

/* By the hash chain, two logs that agree on an entry agree on all before it. */
static bool check_same_entry(Replication *self, uint64_t number, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdLogEntry) theirs = vercd_log_read(self->target, number, error);
    g_autoptr(VercdLogEntry) ours = theirs ? vercd_log_read(self->main, number, &problem) : NULL;
    if (theirs == NULL || (problem != NULL && !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)))
        return theirs != NULL && vercd_propagate(error, &problem);
    return (ours != NULL && strcmp(ours->hash.text, theirs->hash.text) == 0) ||
           vercd_fail(error, VERCD_ERROR_DIVERGED,
                      "the log in %s is not this store's, as happens after a restore from a "
                      "backup; replicate to a new place",
                      self->target->url);
}

/* Finds the entries that the replica lacks. */
static bool compare_logs(Replication *self, GError **error)
{
    g_autoptr(GHashTable) present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Entries entries = {present};
    if (!vercd_store_list(self->target, "log", note_entry, &entries, error))
        return false;
    g_array_set_size(self->numbers, 0);
    uint64_t tip = vercd_meta_tip(self->meta).number;
    for (uint64_t number = 1; number <= tip; number++) {
        g_autofree char *key = vercd_log_key(number);
        if (!g_hash_table_contains(present, key))
            g_array_append_val(self->numbers, number);
    }
    return entries.last == 0 || check_same_entry(self, entries.last, error);
}

static bool copy_log(Replication *self, GError **error)
{
    vercd_progress_begin(self->progress, self->numbers->len, "entries", "Copying the log");
    return vercd_parallel(self->numbers->len, ENTRY_THREADS, copy_entry, self, error);
}

/* refs, and the versions that the replica has already: the log that it is about to get may point to
 * newer records or manifests of theirs. */
static json_t *add_residents(Replication *self, const char *const *refs, GError **error)
{
    g_autoptr(json_t) versions =
        vercd_catalog_list(vercd_meta_catalog(self->meta), VERCD_TABLE_VERSIONS, "", error);
    json_t *all = versions ? json_array() : NULL, *version = NULL;
    for (; *refs; refs++)
        json_array_append_new(all, json_string(*refs));
    size_t index = 0;
    json_array_foreach (versions, index, version)
        if (vercd_version_is_kept(version) &&
            vercd_json_is(json_object_get(json_object_get(version, "locations"), self->target->url),
                          "type", "replica"))
            json_array_append(all, json_object_get(version, "ref"));
    return all;
}

static bool try_copying(Replication *self, const char *const *refs, GError **error)
{
    g_autoptr(json_t) all = add_residents(self, refs, error);
    g_autofree const char **names = vercd_json_strings(all);
    if (all == NULL || !gather(self, names, error) || !prepare_target(self, error) ||
        !compare_logs(self, error))
        return false;
    vercd_progress_begin(self->progress, self->objects->len, "objects", "Copying to %s",
                         self->target->url);
    return vercd_parallel(self->objects->len, OBJECT_THREADS, copy_object, self, error);
}

/* An object that is missing may be one that gc has repacked since the list was made. */
static bool copy_objects(Replication *self, const char *const *refs, GError **error)
{
    for (int attempt = 1;; attempt++) {
        uint64_t tip = vercd_meta_tip(self->meta).number;
        g_autoptr(GError) problem = NULL;
        if (try_copying(self, refs, &problem))
            return true;
        if (!vercd_error_is(problem, VERCD_ERROR_DAMAGED) || attempt == COPY_ATTEMPTS ||
            !vercd_meta_catch_up(self->meta, NULL) || vercd_meta_tip(self->meta).number == tip)
            return vercd_propagate(error, &problem);
    }
}

json_t *vercd_replicate(VercdMeta *meta, const char *const *refs, VercdStore *target,
                        VercdProgress *progress, GError **error)
{
    VercdCache *cache = vercd_meta_cache(meta);
    g_auto(Replication) self = {meta,
                                vercd_cache_store(cache),
                                target,
                                progress,
                                vercd_places_new(cache),
                                g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                g_array_new(FALSE, FALSE, sizeof(VercdPlace)),
                                g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    uint64_t before = vercd_meta_tip(meta).number;
    /* The place is recorded only once it can be used, and then gets that entry too. Until then, gc
     * was free to repack. */
    if (!copy_objects(&self, refs, error) || !copy_log(&self, error) ||
        !vercd_export_record(meta, refs, "replica", target->url, progress, error) ||
        !(vercd_meta_tip(meta).number > before + 1 ? copy_objects(&self, refs, error)
                                                   : compare_logs(&self, error)) ||
        !copy_log(&self, error))
        return NULL;
    return json_pack("{si sI sI}", "objects", self.objects->len, "copied", (json_int_t)self.copied,
                     "bytes", (json_int_t)self.bytes);
}
