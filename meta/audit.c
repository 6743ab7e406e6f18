#include "meta/audit.h"

#include "base/sync.h"
#include "base/work.h"
#include "meta/node.h"
#include "meta/places.h"

#include <inttypes.h>

#define THREADS 8
/* So many files are put in the store's order at a time, and read in runs. */
#define BATCH 65536
#define GAP_LIMIT (256 * VERCD_KIB)
#define PART_SIZE VERCD_FETCH_LIMIT

typedef struct {
    uint32_t position;
    VercdPlace place; /* of a small file that lies in one piece; otherwise empty */
} File;

/* Files that one request fetches; or one file, with an empty place, that takes its own. */
typedef struct {
    guint first, end;
    VercdPlace place;
} Run;

typedef struct {
    VercdMeta *meta;
    VercdTree *tree;
    VercdProgress *progress;
    GArray *files, *runs;
    pthread_mutex_t lock;
    json_t *flaws; /* lock */
} Audit;

/* Blocks that were fetched already. */
typedef struct {
    VercdPlace place;
    const uint8_t *blocks;
} Window;

static VercdStore *store_of(VercdMeta *meta)
{
    return vercd_cache_store(vercd_meta_cache(meta));
}

static bool is_flaw(const GError *error)
{
    return vercd_error_is(error, VERCD_ERROR_DAMAGED) ||
           vercd_error_is(error, VERCD_ERROR_CHANGED) ||
           vercd_error_is(error, VERCD_ERROR_NOT_FOUND);
}

static void add_place(json_t *places, const VercdExtent *extent)
{
    json_array_append_new(places,
                          json_pack("{ss sI sI}", "object", vercd_object_hex(&extent->object).text,
                                    "offset", (json_int_t)extent->offset, "length",
                                    (json_int_t)vercd_blocks_size(extent->length)));
}

/* Takes places, which may be NULL. */
static json_t *new_flaw(const char *reason, json_t *places)
{
    return json_pack("{so so}", "reason", vercd_json_message(reason), "places",
                     places ? places : json_array());
}

static bool hash_part(VercdStore *store, const VercdExtent *extent, VercdRange range,
                      const Window *window, VercdHasher *hasher, GError **error)
{
    VercdPlace place = vercd_extent_place(extent, range);
    g_autofree char *key = vercd_object_key(&place.object);
    g_autofree uint8_t *content = g_malloc(range.length);
    bool intact = window != NULL &&
                  vercd_blocks_open(
                      extent, range,
                      window->blocks + (place.range.offset - window->place.range.offset), content);
    /* Twice in all, because the damage may have happened on the way. */
    for (int reads = window != NULL; !intact && reads < 2; reads++) {
        g_autofree uint8_t *blocks = g_malloc(place.range.length);
        g_autoptr(GError) problem = NULL;
        if (!vercd_store_read(store, key, NULL, place.range, blocks, &problem))
            return is_flaw(problem)
                       ? vercd_fail(error, VERCD_ERROR_DAMAGED, "%s is %s", key,
                                    vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) ? "missing"
                                                                                   : "cut short")
                       : vercd_propagate(error, &problem);
        intact = vercd_blocks_open(extent, range, blocks, content);
    }
    vercd_hasher_add(hasher, content, intact ? range.length : 0);
    return intact ||
           vercd_fail(error, VERCD_ERROR_DAMAGED, "%s holds other bytes than were written", key);
}

static bool hash_extent(VercdStore *store, const VercdExtent *extent, const Window *window,
                        VercdHasher *hasher, GError **error)
{
    for (uint64_t at = 0; at < extent->length; at += PART_SIZE)
        if (!hash_part(store, extent, (VercdRange){at, MIN(PART_SIZE, extent->length - at)}, window,
                       hasher, error))
            return false;
    return true;
}

static bool check_hash(VercdHasher *hasher, const VercdHash *expected, GError **error)
{
    VercdHash hash = vercd_hasher_finish(hasher);
    return vercd_hash_equal(&hash, expected) ||
           vercd_fail(error, VERCD_ERROR_DAMAGED, "its SHA-256 is not the recorded one");
}

bool vercd_audit_blob(VercdMeta *meta, const VercdBlob *blob, json_t *flaws, GError **error)
{
    g_autoptr(VercdHasher) hasher = vercd_hasher_new();
    g_autoptr(GError) problem = NULL;
    if (hash_extent(store_of(meta), &blob->extent, NULL, hasher, &problem) &&
        check_hash(hasher, &blob->hash, &problem))
        return true;
    if (!is_flaw(problem))
        return vercd_propagate(error, &problem);
    json_t *places = json_array();
    add_place(places, &blob->extent);
    json_array_append_new(flaws, new_flaw(problem->message, places));
    return true;
}

/* Adds the damaged extents to places: all of them, if only the hash of the whole is wrong. */
static bool check_stored(Audit *self, const VercdEntry *entry, const Window *window, json_t *places,
                         GError **error)
{
    g_autoptr(VercdHasher) hasher = vercd_hasher_new();
    g_autoptr(GError) first = NULL;
    for (VercdExtents all = {entry}; vercd_extents_next(&all);) {
        g_autoptr(GError) problem = NULL;
        if (hash_extent(store_of(self->meta), &all.extent, window, hasher, &problem) &&
            vercd_progress_add(self->progress, all.extent.length, &problem))
            continue;
        if (!is_flaw(problem))
            return vercd_propagate(error, &problem);
        add_place(places, &all.extent);
        if (first == NULL)
            first = g_steal_pointer(&problem);
    }
    if (first != NULL)
        return vercd_propagate(error, &first);
    if (check_hash(hasher, &entry->id, error))
        return true;
    for (VercdExtents all = {entry}; vercd_extents_next(&all);)
        add_place(places, &all.extent);
    return false;
}

static bool check_file(Audit *self, const VercdEntry *entry, const Window *window, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) places = json_array();
    if (entry->type == VERCD_PINNED
            ? vercd_origin_check_pin(vercd_cache_origin(vercd_meta_cache(self->meta)), &entry->pin,
                                     &problem) &&
                  vercd_progress_add(self->progress, entry->size, &problem)
            : check_stored(self, entry, window, places, &problem))
        return true;
    if (!is_flaw(problem))
        return vercd_propagate(error, &problem);
    g_autofree char *path = vercd_tree_path(self->tree, entry->position);
    json_t *flaw = new_flaw(problem->message, g_steal_pointer(&places));
    vercd_json_set_string(flaw, "path", path);
    VERCD_LOCK(&self->lock);
    json_array_append_new(self->flaws, flaw);
    return true;
}

static bool check_run(size_t index, void *data, GError **error)
{
    Audit *self = data;
    const Run *run = &g_array_index(self->runs, Run, index);
    g_autofree uint8_t *blocks = g_malloc(run->place.range.length);
    g_autofree char *key = vercd_object_key(&run->place.object);
    g_autoptr(GError) problem = NULL;
    /* If the object is short or missing, each file finds out for itself whether it is lost. */
    bool has_window = blocks != NULL && vercd_store_read(store_of(self->meta), key, NULL,
                                                         run->place.range, blocks, &problem);
    if (problem != NULL && !is_flaw(problem))
        return vercd_propagate(error, &problem);
    g_auto(VercdEntry) entry = {0};
    for (guint i = run->first; i < run->end; i++) {
        const File *file = &g_array_index(self->files, File, i);
        if (!vercd_tree_at(self->tree, file->position, &entry, VERCD_FETCH, error))
            return false;
        /* gc may have moved it since it was listed. */
        VercdExtents all = {&entry};
        bool is_in_window = has_window && vercd_extents_next(&all) &&
                            all.extent.length == entry.size &&
                            vercd_object_equal(&all.extent.object, &file->place.object) &&
                            all.extent.offset == file->place.range.offset &&
                            vercd_blocks_size(entry.size) == file->place.range.length;
        if (!check_file(self, &entry, is_in_window ? &(Window){run->place, blocks} : NULL, error))
            return false;
    }
    return true;
}

static int compare_files(gconstpointer left, gconstpointer right)
{
    return vercd_place_compare(&((const File *)left)->place, &((const File *)right)->place);
}

static bool joins(const VercdPlace *run, const VercdPlace *next)
{
    return run->range.length > 0 && next->range.length > 0 &&
           vercd_object_equal(&run->object, &next->object) &&
           next->range.offset <= vercd_range_end(run->range) + GAP_LIMIT &&
           vercd_range_end(next->range) - run->range.offset <= VERCD_FETCH_LIMIT;
}

static bool check_batch(Audit *self, GError **error)
{
    g_array_sort(self->files, compare_files);
    g_array_set_size(self->runs, 0);
    for (guint i = 0; i < self->files->len; i++) {
        const VercdPlace *place = &g_array_index(self->files, File, i).place;
        Run *last = i > 0 ? &g_array_index(self->runs, Run, self->runs->len - 1) : NULL;
        if (last != NULL && joins(&last->place, place)) {
            last->end++;
            last->place.range.length = MAX(last->place.range.length, vercd_range_end(place->range) -
                                                                         last->place.range.offset);
        } else {
            g_array_append_vals(self->runs, &(Run){i, i + 1, *place}, 1);
        }
    }
    bool done = vercd_parallel(self->runs->len, THREADS, check_run, self, error);
    g_array_set_size(self->files, 0);
    return done;
}

static bool check_files(Audit *self, bool pins_only, GError **error)
{
    g_auto(VercdEntry) entry = {0};
    for (uint32_t position = 0; position < vercd_tree_info(self->tree)->entries; position++) {
        if (!vercd_tree_at(self->tree, position, &entry, VERCD_FETCH, error))
            return false;
        if (pins_only ? entry.type != VERCD_PINNED : !vercd_is_file(entry.type))
            continue;
        File file = {position};
        VercdExtents all = {&entry};
        if (entry.type != VERCD_PINNED && entry.size < PART_SIZE && vercd_extents_next(&all) &&
            all.extent.length == entry.size)
            file.place = vercd_extent_place(&all.extent, (VercdRange){0, entry.size});
        if (g_array_append_val(self->files, file)->len == BATCH && !check_batch(self, error))
            return false;
    }
    return check_batch(self, error);
}

static bool check_page(size_t index, void *data, GError **error)
{
    Audit *self = data;
    g_autoptr(json_t) flaws = json_array();
    bool asked = vercd_audit_blob(
        self->meta, &g_array_index(vercd_tree_info(self->tree)->pages, VercdPageInfo, index).blob,
        flaws, error);
    VERCD_LOCK(&self->lock);
    json_array_extend(self->flaws, flaws);
    return asked;
}

static bool audit(VercdMeta *meta, const char *id, bool pins_only, VercdProgress *progress,
                  json_t *flaws, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) record =
        vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_TREES, id, &problem);
    VercdBlob root;
    bool has_root = record != NULL &&
                    vercd_blob_from_json(json_object_get(record, "manifest"), &root, &problem) &&
                    (pins_only || vercd_audit_blob(meta, &root, flaws, &problem));
    g_autoptr(VercdTree) tree =
        has_root ? vercd_meta_open_tree(meta, id, VERCD_FETCH, &problem) : NULL;
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(File)),
                      runs = g_array_new(FALSE, FALSE, sizeof(Run));
    Audit self = {meta, tree, progress, files, runs, PTHREAD_MUTEX_INITIALIZER, flaws};
    if (tree != NULL &&
        (pins_only ||
         (vercd_parallel(vercd_tree_info(tree)->pages->len, THREADS, check_page, &self, &problem) &&
          vercd_node_check_ids(tree, &problem))) &&
        check_files(&self, pins_only, &problem))
        return true;
    if (!is_flaw(problem))
        return vercd_propagate(error, &problem);
    if (json_array_size(flaws) == 0)
        json_array_append_new(flaws, new_flaw(problem->message, NULL));
    return true;
}

bool vercd_audit_tree(VercdMeta *meta, const char *id, VercdProgress *progress, json_t *flaws,
                      GError **error)
{
    return audit(meta, id, false, progress, flaws, error);
}

bool vercd_audit_pins(VercdMeta *meta, const char *id, VercdProgress *progress, json_t *flaws,
                      GError **error)
{
    return audit(meta, id, true, progress, flaws, error);
}
