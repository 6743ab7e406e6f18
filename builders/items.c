#include "builders/items.h"

#include "base/work.h"
#include "builders/recipe.h"
#include "meta/version.h"

#define RECALL_THREADS 8

static void free_item(void *data)
{
    VercdEachItem *item = data;
    g_clear_pointer(&item->output, vercd_node_free);
    g_free(item->name);
    g_free(item);
}

bool vercd_items_entry(VercdTree *input, const char *name, VercdEntry *entry, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (vercd_tree_resolve(input, 0, name, entry, &problem))
        return true;
    return vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)
               ? vercd_tree_lookup(input, (VercdEntryKey){0, name}, entry, VERCD_FETCH, error)
               : vercd_propagate(error, &problem);
}

/* shared is the digest of all that the items' runs have in common. */
static VercdEachItem *new_item(const VercdHex *shared, const char *name, const VercdEntry *entry)
{
    g_autoptr(VercdNode) node = vercd_node_new_stored(entry);
    g_autoptr(VercdHasher) hasher = vercd_hasher_new();
    vercd_hasher_add(hasher, shared->text, strlen(shared->text));
    vercd_hasher_add(hasher, &(char){(char)node->type}, 1);
    vercd_hasher_add(hasher, name, strlen(name) + 1);
    vercd_hasher_add(hasher, &node->id, sizeof node->id);
    return g_memdup2(&(VercdEachItem){g_strdup(name), vercd_hash_hex(vercd_hasher_finish(hasher))},
                     sizeof(VercdEachItem));
}

GPtrArray *vercd_items_list(VercdMeta *meta, const json_t *recipe, GError **error)
{
    const char *alias = vercd_json_text(recipe, "each");
    g_autoptr(json_t) others = json_deep_copy(recipe);
    if (json_object_del(json_object_get(others, "inputs"), alias) != 0)
        return vercd_fail_null(error, VERCD_ERROR_DAMAGED,
                               "its recipe has 'each: %s', but no such input", alias);
    g_autoptr(VercdTree) input = vercd_recipe_input(meta, recipe, alias, error);
    VercdHex shared;
    VercdPositions top;
    if (input == NULL || !vercd_recipe_build_key(meta, others, &shared, error) ||
        !vercd_tree_children(input, 0, &top, VERCD_FETCH, error))
        return NULL;
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(free_item);
    g_auto(VercdEntry) named = {0}, entry = {0};
    for (uint32_t position = top.first; position < top.end; position++) {
        if (!vercd_tree_at(input, position, &named, VERCD_FETCH, error) ||
            !vercd_items_entry(input, named.name, &entry, error))
            return NULL;
        g_ptr_array_add(items, new_item(&shared, named.name, &entry));
    }
    return g_steal_pointer(&items);
}

bool vercd_items_is_done(VercdMeta *meta, const VercdEachItem *item)
{
    return vercd_catalog_has(vercd_meta_catalog(meta), VERCD_TABLE_ITEMS, item->key.text);
}

typedef struct {
    VercdMeta *meta;
    GPtrArray *items;
    VercdProgress *progress;
    json_t *earlier; /* the ids of trees in which to look first */
} Recall;

typedef struct {
    VercdCatalog *catalog;
    VercdNode *top;
    VercdObjectId sound; /* the last object that was asked about */
} Loading;

static bool load_entry(const VercdEntry *entry, const char *path, void *data, GError **error)
{
    Loading *self = data;
    for (VercdExtents all = {entry}; vercd_extents_next(&all);) {
        if (vercd_object_equal(&self->sound, &all.extent.object))
            continue;
        self->sound = all.extent.object;
        VercdHex id = vercd_object_hex(&self->sound);
        if (vercd_catalog_has(self->catalog, VERCD_TABLE_DAMAGED, id.text) ||
            vercd_catalog_has(self->catalog, VERCD_TABLE_CONDEMNED, id.text))
            return vercd_fail(error, VERCD_ERROR_DAMAGED, "the bytes of %s are lost", path);
    }
    return vercd_node_insert(self->top, path, vercd_node_new_stored(entry), error);
}

/* The folder whose id is `wanted`: the tree `holder` itself, or what that has under the item's
 * name. What is absent or damaged is no error, since the item can be run again. */
static bool load_from(VercdMeta *meta, const char *holder, const char *wanted, VercdEachItem *item,
                      GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdTree) tree = vercd_meta_open_tree(meta, holder, VERCD_FETCH, &problem);
    g_auto(VercdEntry) entry = {0};
    bool is_there =
        tree != NULL &&
        (strcmp(holder, wanted) == 0 ||
         (vercd_tree_lookup(tree, (VercdEntryKey){0, item->name}, &entry, VERCD_FETCH, &problem) &&
          strcmp(vercd_hash_hex(entry.id).text, wanted) == 0));
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    if (is_there &&
        vercd_tree_walk(tree, entry.position, load_entry, &(Loading){vercd_meta_catalog(meta), top},
                        &problem) &&
        strcmp(vercd_hash_hex(vercd_node_seal(top)).text, wanted) == 0)
        item->output = g_steal_pointer(&top);
    return problem == NULL || vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) ||
           vercd_error_is(problem, VERCD_ERROR_DAMAGED) || vercd_propagate(error, &problem);
}

static bool holds_files(const json_t *version)
{
    return vercd_version_is_built(version) && vercd_version_is_kept(version);
}

static bool recall_item(size_t index, void *data, GError **error)
{
    const Recall *self = data;
    VercdEachItem *item = self->items->pdata[index];
    g_autoptr(json_t) record =
        vercd_catalog_get(vercd_meta_catalog(self->meta), VERCD_TABLE_ITEMS, item->key.text, NULL);
    if (item->output != NULL || record == NULL)
        return true;
    g_autoptr(json_t) holders = json_deep_copy(self->earlier);
    g_autoptr(json_t) maker =
        vercd_version_get(self->meta, vercd_json_text(record, "version"), NULL);
    if (holds_files(maker))
        json_array_append(holders, json_object_get(maker, "tree"));
    json_array_append(holders, json_object_get(record, "tree"));
    for (size_t i = 0; i < json_array_size(holders) && item->output == NULL; i++)
        if (!load_from(self->meta, json_string_value(json_array_get(holders, i)),
                       vercd_json_text(record, "tree"), item, error))
            return false;
    return vercd_progress_add(self->progress, 0, error);
}

/* The nearest built version may be an experiment, and `ready` may be far back. */
static json_t *list_earlier(VercdMeta *meta, const char *ref)
{
    json_t *trees = json_array();
    g_autofree char *artifact = g_path_get_dirname(ref),
                    *ready = g_strconcat(artifact, "/ready", NULL);
    g_autoptr(json_t) best = vercd_version_resolve(meta, ready, NULL);
    g_autoptr(json_t) version = vercd_version_get(meta, ref, NULL);
    while (version != NULL && !holds_files(version)) {
        g_autoptr(json_t) above = version;
        version = vercd_version_numbered(meta, artifact, vercd_json_int(above, "below"), NULL);
    }
    json_array_append(trees, json_object_get(version, "tree"));
    if (!json_equal(best, version))
        json_array_append(trees, json_object_get(best, "tree"));
    return trees;
}

bool vercd_items_recall(VercdMeta *meta, const char *ref, GPtrArray *items, VercdProgress *progress,
                        GError **error)
{
    g_autoptr(json_t) earlier = list_earlier(meta, ref);
    return vercd_parallel(items->len, RECALL_THREADS, recall_item,
                          &(Recall){meta, items, progress, earlier}, error);
}
