#include "meta/marks.h"

#include "base/sync.h"
#include "base/work.h"
#include "meta/content.h"
#include "meta/version.h"

#define THREADS 8

typedef struct {
    VercdHex id;
    GArray *ranges; /* VercdRange */
    guint merged;   /* how many there were when they were last merged */
    bool is_fixed;
} Usage;

typedef struct {
    VercdHash manifest;
    GPtrArray *usages;
    bool is_fixed;
} MarkedTree;

struct VercdMarks {
    VercdMeta *meta;
    VercdProgress *progress;
    uint64_t tip;
    bool has_replicas;
    json_t *all_trees, *all_items; /* records */
    json_t *wanted;                /* by id, of trees still to be read: {"ref", "fix"} */
    json_t *kept_items, *given_up; /* as keys: items; the objects of deleted versions' records */
    pthread_mutex_t lock;          /* guards the rest while trees are read */
    GHashTable *usages, *trees;
    json_t *folders; /* as keys: the ids of the folders at the top of the marked trees */
};

static void free_usage(void *data)
{
    g_array_unref(((Usage *)data)->ranges);
    g_free(data);
}

static void free_tree(void *data)
{
    g_ptr_array_unref(((MarkedTree *)data)->usages);
    g_free(data);
}

void vercd_marks_free(VercdMarks *self)
{
    json_decref(self->all_trees);
    json_decref(self->all_items);
    json_decref(self->wanted);
    json_decref(self->kept_items);
    json_decref(self->given_up);
    json_decref(self->folders);
    g_hash_table_unref(self->trees);
    g_hash_table_unref(self->usages);
    g_free(self);
}

static int compare_ranges(gconstpointer left, gconstpointer right)
{
    const VercdRange *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void merge_ranges(Usage *usage)
{
    g_array_sort(usage->ranges, compare_ranges);
    VercdRange *ranges = (VercdRange *)usage->ranges->data;
    guint last = 0;
    for (guint i = 1; i < usage->ranges->len; i++) {
        if (ranges[i].offset > vercd_range_end(ranges[last]))
            ranges[++last] = ranges[i];
        else if (vercd_range_end(ranges[i]) > vercd_range_end(ranges[last]))
            ranges[last].length = vercd_range_end(ranges[i]) - ranges[last].offset;
    }
    usage->merged = g_array_set_size(usage->ranges, last + 1)->len;
}

static Usage *mark_place(VercdMarks *self, const VercdPlace *place, bool fix)
{
    VercdHex id = vercd_object_hex(&place->object);
    Usage *usage = g_hash_table_lookup(self->usages, id.text);
    if (usage == NULL) {
        usage =
            g_memdup2(&(Usage){id, g_array_new(FALSE, FALSE, sizeof(VercdRange))}, sizeof *usage);
        g_hash_table_insert(self->usages, usage->id.text, usage);
    }
    usage->is_fixed |= fix;
    if (g_array_append_val(usage->ranges, place->range)->len > 2 * usage->merged)
        merge_ranges(usage);
    return usage;
}

static void mark_blob(VercdMarks *self, const json_t *value)
{
    VercdBlob blob;
    if (!vercd_blob_from_json(value, &blob, NULL))
        return;
    VercdPlace place = vercd_extent_place(&blob.extent, (VercdRange){0, blob.extent.length});
    mark_place(self, &place, true);
}

static void want_tree(VercdMarks *self, const char *id, const char *ref, bool fix)
{
    if (id != NULL && (fix || json_object_get(self->wanted, id) == NULL))
        json_object_set_new(self->wanted, id, json_pack("{ss sb}", "ref", ref, "fix", fix));
}

static bool is_replicated(const json_t *version)
{
    const char *url = NULL;
    json_t *location = NULL;
    json_object_foreach (json_object_get(version, "locations"), url, location)
        if (vercd_json_is(location, "type", "replica"))
            return true;
    return false;
}

static bool mark_version(VercdMarks *self, json_t *version, GError **error)
{
    const char *key = NULL, *ref = vercd_json_text(version, "ref");
    json_t *value = NULL;
    json_object_foreach (version, key, value) {
        if (!vercd_version_is_deleted(version))
            mark_blob(self, value);
        else if (vercd_json_string(value, "object") != NULL)
            json_object_set_new(self->given_up, vercd_json_text(value, "object"), json_true());
    }
    if (vercd_version_is_deleted(version))
        return true;
    /* A replica has the code of all that lies upstream of its versions. */
    want_tree(self, vercd_json_string(version, "code"), ref, self->has_replicas);
    if (vercd_version_is_kept(version))
        want_tree(self, vercd_json_string(version, "tree"), ref, is_replicated(version));
    const char *original = vercd_json_string(version, "reused_from");
    g_autoptr(json_t) builder = original ? vercd_version_get(self->meta, original, error) : NULL;
    mark_blob(self, json_object_get(builder, "log"));
    return original == NULL || builder != NULL;
}

static bool list_top_folders(VercdTree *tree, json_t *folders, GError **error)
{
    VercdPositions top;
    g_auto(VercdEntry) entry = {0};
    if (!vercd_tree_children(tree, 0, &top, VERCD_FETCH, error))
        return false;
    for (; top.first < top.end; top.first++) {
        if (!vercd_tree_at(tree, top.first, &entry, VERCD_FETCH, error))
            return false;
        if (entry.type == VERCD_FOLDER)
            json_object_set_new(folders, vercd_hash_hex(entry.id).text, json_true());
    }
    return true;
}

static bool is_marked(VercdMarks *self, const char *id, const VercdTree *tree, bool fix)
{
    VERCD_LOCK(&self->lock);
    const MarkedTree *marked = g_hash_table_lookup(self->trees, id);
    return marked != NULL && (marked->is_fixed || !fix) &&
           vercd_hash_equal(&marked->manifest, &vercd_tree_info(tree)->root.hash);
}

static bool mark_tree(VercdMarks *self, const char *id, bool fix, GError **error)
{
    /* Another collection took it, along with the last version that had it. */
    if (!vercd_catalog_has(vercd_meta_catalog(self->meta), VERCD_TABLE_TREES, id))
        return true;
    g_autoptr(VercdTree) tree = vercd_meta_open_tree(self->meta, id, VERCD_FETCH, error);
    if (tree == NULL || is_marked(self, id, tree, fix))
        return tree != NULL;
    g_autoptr(VercdPlaces) places = vercd_places_new(vercd_meta_cache(self->meta));
    g_autoptr(json_t) folders = json_object();
    if (!vercd_content_places(tree, places, error) ||
        (json_array_size(self->all_items) > 0 && !list_top_folders(tree, folders, error)))
        return false;
    const GArray *all = vercd_places_merge(places, false);
    MarkedTree marked = {vercd_tree_info(tree)->root.hash, g_ptr_array_new(), fix};
    VERCD_LOCK(&self->lock);
    for (guint i = 0; i < all->len; i++) {
        const VercdPlace *place = &g_array_index(all, VercdPlace, i);
        Usage *usage = place->pin ? NULL : mark_place(self, place, fix);
        if (usage != NULL && (i == 0 || !vercd_object_equal(&place->object, &place[-1].object)))
            g_ptr_array_add(marked.usages, usage);
    }
    g_hash_table_insert(self->trees, g_strdup(id), g_memdup2(&marked, sizeof marked));
    json_object_update(self->folders, folders);
    return true;
}

typedef struct {
    VercdMarks *marks;
    const json_t *ids;
} Reading;

static bool read_one(size_t index, void *data, GError **error)
{
    const Reading *reading = data;
    VercdMarks *self = reading->marks;
    const char *id = json_string_value(json_array_get(reading->ids, index));
    const json_t *wish = json_object_get(self->wanted, id);
    if (mark_tree(self, id, vercd_json_bool(wish, "fix"), error))
        return vercd_progress_add(self->progress, 1, error);
    g_prefix_error(error, "cannot tell what %s needs: ", vercd_json_text(wish, "ref"));
    return false;
}

/* A plan must keep to its own thread, which alone knows not to catch up. */
static bool read_wanted(VercdMarks *self, bool in_plan, GError **error)
{
    g_autoptr(json_t) ids = vercd_json_keys(self->wanted);
    Reading reading = {self, ids};
    if (!in_plan)
        vercd_progress_begin(self->progress, json_array_size(ids), "trees",
                             "Finding what is needed");
    bool done = in_plan || vercd_parallel(json_array_size(ids), THREADS, read_one, &reading, error);
    for (size_t i = 0; in_plan && done && i < json_array_size(ids); i++)
        done = read_one(i, &reading, error);
    json_object_clear(self->wanted);
    return done;
}

/* One run of `each` is kept while its version awaits the others, or while a version holds it. */
static bool want_items(VercdMarks *self, GError **error)
{
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (self->all_items, index, item) {
        const char *ref = vercd_json_text(item, "version"), *tree = vercd_json_text(item, "tree");
        g_autoptr(json_t) version = vercd_version_get(self->meta, ref, error);
        if (version == NULL)
            return false;
        if (json_object_get(self->folders, tree) == NULL &&
            (vercd_version_is_built(version) || vercd_version_is_deleted(version)))
            continue;
        json_object_set_new(self->kept_items, vercd_json_text(item, "key"), json_true());
        want_tree(self, tree, ref, false);
    }
    return true;
}

VercdMarks *vercd_marks_make(VercdMeta *meta, VercdProgress *progress, GError **error)
{
    VercdCatalog *catalog = vercd_meta_catalog(meta);
    g_autoptr(VercdMarks) self = g_new(VercdMarks, 1);
    /* The tip comes first: whatever the lists below miss lies in the entries after it. */
    *self = (VercdMarks){meta,
                         progress,
                         vercd_meta_tip(meta).number,
                         .wanted = json_object(),
                         .kept_items = json_object(),
                         .given_up = json_object(),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .usages = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_usage),
                         .trees = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_tree),
                         .folders = json_object()};
    self->all_trees = vercd_catalog_list(catalog, VERCD_TABLE_TREES, "", error);
    self->all_items =
        self->all_trees ? vercd_catalog_list(catalog, VERCD_TABLE_ITEMS, "", error) : NULL;
    g_autoptr(json_t) replicas =
        self->all_items ? vercd_catalog_list(catalog, VERCD_TABLE_REPLICAS, "", error) : NULL;
    g_autoptr(json_t) versions =
        replicas ? vercd_catalog_list(catalog, VERCD_TABLE_VERSIONS, "", error) : NULL;
    self->has_replicas = json_array_size(replicas) > 0;
    for (size_t i = 0; i < json_array_size(versions); i++)
        if (!mark_version(self, json_array_get(versions, i), error))
            return NULL;
    return versions && read_wanted(self, false, error) && want_items(self, error) &&
                   read_wanted(self, false, error)
               ? g_steal_pointer(&self)
               : NULL;
}

/* Errs on the side of keeping: the entry may have been skipped, or undone since. */
static bool mark_operation(VercdMarks *self, json_t *op, GError **error)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (op, key, value)
        mark_blob(self, value);
    for (const char *const *name = VERCD_KEYS("id", "tree", "code"); *name; name++)
        want_tree(self, vercd_json_string(op, *name), "a new version", false);
    if (vercd_json_is(op, "op", "item"))
        json_object_set_new(self->kept_items, vercd_json_text(op, "key"), json_true());
    self->has_replicas |= vercd_json_is(op, "type", "replica");
    /* An item that is recorded again keeps the tree that it had. */
    g_autoptr(VercdChanges) view = vercd_changes_new(vercd_meta_catalog(self->meta));
    const json_t *item = vercd_changes_get(view, VERCD_TABLE_ITEMS, vercd_json_text(op, "key"));
    want_tree(self, vercd_json_string(item, "tree"), "a new version", false);
    json_t *version = vercd_changes_get(view, VERCD_TABLE_VERSIONS, vercd_json_text(op, "version"));
    return vercd_changes_check(view, error) &&
           (version == NULL || mark_version(self, version, error));
}

bool vercd_marks_update(VercdMarks *self, GError **error)
{
    VercdStore *store = vercd_cache_store(vercd_meta_cache(self->meta));
    for (; self->tip < vercd_meta_tip(self->meta).number; self->tip++) {
        g_autoptr(VercdLogEntry) entry = vercd_log_read(store, self->tip + 1, error);
        if (entry == NULL)
            return false;
        size_t index = 0;
        json_t *op = NULL;
        json_array_foreach (json_object_get(entry->body, "ops"), index, op)
            if (!mark_operation(self, op, error))
                return false;
    }
    return read_wanted(self, true, error);
}

uint64_t vercd_marks_needed(VercdMarks *self, const char *object)
{
    Usage *usage = g_hash_table_lookup(self->usages, object);
    if (usage == NULL)
        return 0;
    merge_ranges(usage);
    uint64_t bytes = 0;
    for (guint i = 0; i < usage->ranges->len; i++)
        bytes += g_array_index(usage->ranges, VercdRange, i).length;
    return bytes;
}

bool vercd_marks_is_fixed(VercdMarks *self, const char *object)
{
    const Usage *usage = g_hash_table_lookup(self->usages, object);
    return usage != NULL && usage->is_fixed;
}

bool vercd_marks_may_move(VercdMarks *self, const char *tree)
{
    const MarkedTree *marked = g_hash_table_lookup(self->trees, tree);
    return marked != NULL && !marked->is_fixed;
}

json_t *vercd_marks_users(VercdMarks *self, const json_t *objects)
{
    json_t *users = json_array();
    void *id = NULL, *value = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->trees);
    while (g_hash_table_iter_next(&iter, &id, &value)) {
        const GPtrArray *usages = ((const MarkedTree *)value)->usages;
        guint i = 0;
        while (i < usages->len && !json_object_get(objects, ((Usage *)usages->pdata[i])->id.text))
            i++;
        if (i < usages->len)
            json_array_append_new(users, json_string(id));
    }
    return users;
}

json_t *vercd_marks_dead_trees(VercdMarks *self)
{
    json_t *dead = json_array(), *tree = NULL;
    size_t index = 0;
    json_array_foreach (self->all_trees, index, tree)
        if (!g_hash_table_contains(self->trees, vercd_json_text(tree, "id")) &&
            vercd_catalog_has(vercd_meta_catalog(self->meta), VERCD_TABLE_TREES,
                              vercd_json_text(tree, "id")))
            json_array_append(dead, json_object_get(tree, "id"));
    return dead;
}

json_t *vercd_marks_dead_items(VercdMarks *self)
{
    json_t *dead = json_array(), *item = NULL;
    size_t index = 0;
    json_array_foreach (self->all_items, index, item)
        if (json_object_get(self->kept_items, vercd_json_text(item, "key")) == NULL &&
            vercd_catalog_has(vercd_meta_catalog(self->meta), VERCD_TABLE_ITEMS,
                              vercd_json_text(item, "key")))
            json_array_append(dead, json_object_get(item, "key"));
    return dead;
}

void vercd_marks_add_committed(VercdMarks *self, json_t *objects)
{
    json_object_update(objects, self->given_up);
    void *id = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->usages);
    while (g_hash_table_iter_next(&iter, &id, NULL))
        json_object_set_new(objects, id, json_true());
    /* What a dead tree cannot tell is left to age. */
    g_autoptr(json_t) dead = vercd_marks_dead_trees(self);
    for (size_t i = 0; i < json_array_size(dead); i++) {
        g_autoptr(VercdTree) tree = vercd_meta_open_tree(
            self->meta, json_string_value(json_array_get(dead, i)), VERCD_FETCH, NULL);
        g_autoptr(VercdPlaces) places = vercd_places_new(vercd_meta_cache(self->meta));
        if (tree != NULL)
            vercd_content_places(tree, places, NULL);
        const GArray *all = vercd_places_merge(places, false);
        for (guint j = 0; j < all->len; j++)
            json_object_set_new(objects,
                                vercd_object_hex(&g_array_index(all, VercdPlace, j).object).text,
                                json_true());
    }
}
