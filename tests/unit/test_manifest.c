#include "meta/publish.h"
#include "meta/scan.h"
#include "meta/unpack.h"
#include "tests/unit/support.h"

typedef struct {
    Scratch *folder;
    VercdStore *store;
    VercdRemotes *remotes;
    VercdDisk *disk;
    VercdCache *cache;
    VercdMeta *meta;
} World;

static void set_up(World *world, gconstpointer unused)
{
    world->folder = scratch_new();
    g_autofree char *store = g_build_filename(world->folder, "store", NULL),
                    *blocks = g_build_filename(world->folder, "blocks", NULL);
    g_autofree char *index = g_build_filename(world->folder, "index", NULL),
                    *catalog = g_build_filename(world->folder, "catalog", NULL);
    world->store = vercd_store_open(store, NULL);
    world->remotes = vercd_remotes_new(store, world->folder);
    world->disk = vercd_disk_open(blocks, index, VERCD_GIB, NULL);
    world->cache = vercd_cache_new(world->store, world->remotes, world->disk);
    world->meta = vercd_meta_open(world->cache, catalog, NULL);
    g_assert_nonnull(world->meta);
}

static void tear_down(World *world, gconstpointer unused)
{
    vercd_meta_free(world->meta);
    vercd_cache_free(world->cache);
    vercd_disk_free(world->disk);
    vercd_remotes_free(world->remotes);
    vercd_store_free(world->store);
    scratch_free(world->folder);
}

static void put_file(VercdNode *top, const char *path, VercdEntryType type, const char *text)
{
    g_autoptr(GBytes) data = text_bytes(text);
    g_assert_true(vercd_node_insert(top, path, vercd_node_new_data(type, data), NULL));
}

static VercdTree *publish(World *world, VercdNode *top, GError **error)
{
    g_autoptr(VercdPublisher) publisher = vercd_publisher_new(world->meta, NULL);
    json_t *ops = vercd_publisher_add(publisher, top, NULL, "test", error)
                      ? vercd_publisher_finish(publisher, error)
                      : NULL;
    return ops && vercd_meta_commit(world->meta, ops, error)
               ? vercd_meta_open_tree(world->meta, vercd_hash_hex(top->id).text, VERCD_FETCH, error)
               : NULL;
}

/* Stored ids must never change, so this spells out the format's definition. */
static void test_tree_id(void)
{
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    put_file(top, "b", VERCD_EXECUTABLE, "two");
    vercd_node_set(top, "a", vercd_node_new_symlink("b"));
    g_autoptr(GString) text = g_string_new_len("vercd tree 1\0la", 16);
    g_string_append_len(text, (const char *)vercd_hash("b", 1).bytes, 32);
    g_string_append_len(text, "xb", 3);
    g_string_append_len(text, (const char *)vercd_hash("two", 3).bytes, 32);
    g_assert_cmpstr(vercd_hash_hex(vercd_node_seal(top)).text, ==,
                    vercd_hash_hex(vercd_hash(text->str, text->len)).text);
}

static void test_lookups(World *world, gconstpointer unused)
{
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    for (int i = 0; i < 20000; i++) {
        g_autofree char *path = g_strdup_printf("%d/%d/%d", i % 7, i % 101, i);
        put_file(top, path, VERCD_FILE, path);
    }
    VercdHash id = vercd_node_seal(top);
    g_autoptr(VercdTree) tree = publish(world, top, NULL);
    g_assert_cmpuint(vercd_tree_info(tree)->pages->len, >, 10);
    g_auto(VercdEntry) entry = {0};
    for (int i = 0; i < 20000; i++) {
        g_autofree char *path = g_strdup_printf("%d/%d/%d", i % 7, i % 101, i),
                        *absent = g_strconcat(path, "x", NULL);
        char content[32] = "";
        g_assert_true(vercd_tree_resolve(tree, 0, path, &entry, NULL));
        g_assert_true(vercd_content_read(tree, &entry, (VercdRange){0, entry.size}, content,
                                         VERCD_FETCH, NULL));
        g_assert_cmpstr(content, ==, path);
        g_assert_false(vercd_tree_resolve(tree, 0, absent, &entry, NULL));
    }
    g_autoptr(VercdNode) again = vercd_node_load(tree, NULL);
    g_assert_cmpstr(vercd_hash_hex(vercd_node_seal(again)).text, ==, vercd_hash_hex(id).text);
}

static bool decodes(const char *first, const char *second, uint32_t parent)
{
    GByteArray *page = g_byte_array_new();
    vercd_page_append(page, &(VercdEntry){.type = VERCD_FOLDER, .name = ""}, NULL);
    vercd_page_append(page, &(VercdEntry){.type = VERCD_SYMLINK, .name = first, .target = "/etc"},
                      NULL);
    vercd_page_append(page, &(VercdEntry){.type = VERCD_FOLDER, .name = second, .parent = parent},
                      NULL);
    g_autoptr(GBytes) data = g_byte_array_free_to_bytes(page);
    g_autoptr(VercdPage) decoded =
        vercd_page_decode(data, &(VercdPageInfo){0, 3, {0, ""}}, NULL, NULL);
    return decoded != NULL;
}

static void test_unsafe_names(void)
{
    g_autofree char *too_long = g_strnfill(256, 'z');
    g_assert_true(decodes("a", "b", 0));
    g_assert_false(decodes("a", "a", 0));
    g_assert_false(decodes("b", "a", 0));
    g_assert_false(decodes("a", "b", 2));
    g_assert_false(decodes("a", "b/c", 0));
    g_assert_false(decodes("a", too_long, 0));
    g_assert_false(decodes("..", "b", 0));
    g_assert_false(decodes(".", "b", 0));
    g_assert_false(decodes("", "b", 0));
}

static void test_cut_pages(void)
{
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(VercdExtent));
    g_array_append_vals(extents, (VercdExtent[]){{.length = 70000}, {.offset = 9, .length = 5}}, 2);
    g_autoptr(GByteArray) page = g_byte_array_new();
    vercd_page_append(page, &(VercdEntry){.type = VERCD_FOLDER, .name = ""}, NULL);
    vercd_page_append(page, &(VercdEntry){.type = VERCD_FILE, .name = "f", .size = 70005}, extents);
    for (guint size = 1; size <= page->len; size++) {
        g_autoptr(GBytes) data = g_bytes_new(page->data, size);
        g_autoptr(VercdPage) decoded =
            vercd_page_decode(data, &(VercdPageInfo){0, 2, {0, ""}}, NULL, NULL);
        g_assert_cmpint(decoded != NULL, ==, size == page->len);
    }
}

/* A forger can make blocks and manifests that check out, but not with the recorded ids. */
static void test_forged_code(World *world, gconstpointer unused)
{
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER), other = vercd_node_new(VERCD_FOLDER);
    put_file(top, "train.py", VERCD_FILE, "evil");
    vercd_node_find(top, "train.py")->id = vercd_hash("good", 4);
    VercdHex id = vercd_hash_hex(vercd_node_seal(top));
    g_autoptr(VercdTree) tree = publish(world, top, NULL);
    g_autoptr(Scratch) out = scratch_new();
    g_autoptr(GError) error = NULL;
    g_assert_false(
        vercd_unpack_verified(tree, vercd_hash_hex(vercd_node_seal(other)).text, out, &error));
    assert_failure(error, VERCD_ERROR_DAMAGED, "list of files");
    g_assert_false(vercd_unpack_verified(tree, id.text, out, &error));
    assert_failure(error, VERCD_ERROR_DAMAGED, "train.py");
}

static void test_changing_file(World *world, gconstpointer unused)
{
    g_autoptr(Scratch) source = scratch_new();
    write_text(source, "file", "before");
    g_autoptr(VercdNode) top = vercd_scan(source, "test", NULL, NULL);
    g_assert_true(vercd_scan_hash(top, NULL, "test", NULL, NULL));
    vercd_node_seal(top);
    write_text(source, "file", "after!");
    g_autoptr(GError) error = NULL;
    g_assert_null(publish(world, top, &error));
    assert_failure(error, VERCD_ERROR_CHANGED, "changed while it was being read");
    g_assert_cmpuint(vercd_meta_tip(world->meta).number, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    vercd_store_init();
    g_test_add_func("/manifest/tree-id-is-as-the-format-defines-it", test_tree_id);
    g_test_add_func("/manifest/unsafe-repeated-and-unsorted-names-are-refused", test_unsafe_names);
    g_test_add_func("/manifest/a-page-cut-anywhere-is-refused", test_cut_pages);
    g_test_add("/manifest/every-name-is-found-across-pages", World, NULL, set_up, test_lookups,
               tear_down);
    g_test_add("/manifest/code-is-checked-by-sha-256", World, NULL, set_up, test_forged_code,
               tear_down);
    g_test_add("/manifest/a-file-that-changes-is-not-published", World, NULL, set_up,
               test_changing_file, tear_down);
    return g_test_run();
}
