/* A manifest's root and then its pages. An extent's offset picks a part of the input, and hashes
 * are not checked, as if whoever wrote the manifest had made them fit. */
#include "meta/node.h"
#include "tests/fuzz/support.h"

GBytes *__wrap_vercd_blob_read(VercdCache *cache, const VercdBlob *blob, VercdWait wait,
                               GError **error);

static GPtrArray *parts;

GBytes *__wrap_vercd_blob_read(VercdCache *cache, const VercdBlob *blob, VercdWait wait,
                               GError **error)
{
    GBytes *part = parts->pdata[blob->extent.offset % parts->len];
    return g_bytes_get_size(part) > 0 ? g_bytes_ref(part) : g_bytes_new("", 1);
}

static json_t *find_no_other(void *data, const char *id)
{
    return NULL;
}

typedef struct {
    VercdTree *tree;
    GHashTable *paths;
} Walk;

static void check_extents(const VercdEntry *entry)
{
    uint64_t covered = 0;
    for (VercdExtents all = {entry}; vercd_extents_next(&all); covered += all.extent.length) {
        g_assert_cmpuint(all.start, ==, covered);
        VercdPlace place = vercd_extent_place(&all.extent, (VercdRange){0, all.extent.length});
        g_assert_cmpuint(vercd_range_end(place.range), >, all.extent.offset);
    }
    g_assert_cmpuint(covered, ==, vercd_is_file(entry->type) ? entry->size : 0);
}

static bool check_entry(const VercdEntry *entry, const char *path, void *data, GError **error)
{
    const Walk *walk = data;
    g_autofree char *absolute = g_strconcat("/", path, NULL);
    g_autofree char *plain = g_canonicalize_filename(path, "/");
    g_assert_cmpstr(plain, ==, absolute);
    g_assert_true(g_hash_table_add(walk->paths, g_strdup(path)));
    check_extents(entry);
    g_free(vercd_tree_path(walk->tree, entry->position));

    g_auto(VercdEntry) found = {0};
    VercdEntryKey key = {entry->parent, entry->name};
    g_assert_true(vercd_tree_lookup(walk->tree, key, &found, VERCD_FETCH, NULL));
    g_assert_cmpuint(found.position, ==, entry->position);
    if (vercd_tree_resolve(walk->tree, 0, path, &found, NULL))
        g_assert_cmpint(found.type, !=, VERCD_SYMLINK);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parts = split_input(data, size);
    g_autoptr(json_t) record =
        json_pack("{so}", "manifest", vercd_blob_to_json(&(VercdBlob){.extent.length = 1}));
    VercdTrees *trees = vercd_trees_new(NULL, find_no_other, NULL);
    GError *error = NULL;
    VercdTree *tree = vercd_tree_open(trees, record, VERCD_FETCH, &error);
    if (check_outcome(tree != NULL, &error)) {
        g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        if (check_outcome(vercd_tree_walk(tree, 0, check_entry, &(Walk){tree, paths}, &error),
                          &error)) {
            g_autoptr(VercdNode) top = vercd_node_load(tree, &error);
            if (check_outcome(top != NULL, &error))
                vercd_node_seal(top);
        }
        vercd_tree_unref(tree);
    }
    vercd_trees_free(trees);
    g_ptr_array_unref(parts);
    return 0;
}
