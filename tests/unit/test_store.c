/* The contract of store/store.h, on a scratch folder or on the store at $VERCD_TEST_STORE. */
#include "tests/unit/support.h"

#include "base/hash.h"
#include "base/io.h"
#include "base/text.h"
#include "base/work.h"
#include "store/store.h"

#include <stdatomic.h>

typedef struct {
    Scratch *scratch;
    VercdStore *store;
} Fixture;

static void put(VercdStore *store, const char *key, const char *text)
{
    g_autoptr(GBytes) data = text_bytes(text);
    g_autoptr(GError) error = NULL;
    vercd_store_replace(store, key, data, &error);
    g_assert_no_error(error);
}

static void set_up(Fixture *f, gconstpointer unused)
{
    f->scratch = scratch_new();
    const char *base = g_getenv("VERCD_TEST_STORE");
    g_autofree char *url = vercd_store_join_url(base ? base : f->scratch, vercd_random_hex().text);
    g_autoptr(GError) error = NULL;
    f->store = vercd_store_open(url, &error);
    g_assert_no_error(error);
    put(f->store, "digits", "0123456789");
}

static void tear_down(Fixture *f, gconstpointer unused)
{
    vercd_store_free(f->store);
    scratch_free(f->scratch);
}

static void assert_bytes(VercdStore *store, const char *key, GBytes *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) data = vercd_store_get(store, key, g_bytes_get_size(expected), &error);
    g_assert_no_error(error);
    g_assert_true(g_bytes_equal(data, expected));
}

static void assert_text(VercdStore *store, const char *key, const char *text)
{
    g_autoptr(GBytes) expected = text_bytes(text);
    assert_bytes(store, key, expected);
}

static bool note_file(const VercdStoreItem *item, void *lines, GError **error)
{
    if (!item->is_folder)
        g_ptr_array_add(lines, g_strdup_printf("%s=%" G_GUINT64_FORMAT, item->key, item->size));
    return true;
}

static GPtrArray *list_files(VercdStore *store, const char *folder)
{
    GPtrArray *lines = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_autoptr(GError) error = NULL;
    vercd_store_list(store, folder, note_file, lines, &error);
    g_assert_no_error(error);
    g_ptr_array_sort(lines, vercd_compare_strings);
    return lines;
}

static void assert_listing(VercdStore *store, const char *folder, const char *expected)
{
    g_autoptr(GPtrArray) lines = list_files(store, folder);
    g_autofree char *listing = g_strjoinv(" ", (char **)lines->pdata);
    g_assert_cmpstr(listing, ==, expected);
}

static bool note_tag(const VercdStoreItem *item, void *tag, GError **error)
{
    g_assert_cmpint(item->mtime, >, 1500000000);
    g_assert_cmpint(item->mtime, <, 15000000000);
    g_assert_true(g_str_is_ascii(item->tag));
    *(char **)tag = g_strdup(item->tag);
    return true;
}

static char *tag_of(VercdStore *store, const char *key)
{
    char *tag = NULL;
    g_autoptr(GError) error = NULL;
    vercd_store_stat(store, key, note_tag, &tag, &error);
    g_assert_no_error(error);
    return tag;
}

static void create_never_replaces(Fixture *f, gconstpointer unused)
{
    g_autoptr(GBytes) first = text_bytes("first");
    g_autoptr(GBytes) second = text_bytes("second");
    g_autoptr(GError) error = NULL;
    vercd_store_create(f->store, "log/00/1", first, &error);
    g_assert_no_error(error);
    g_assert_false(vercd_store_create(f->store, "log/00/1", second, &error));
    assert_failure(error, VERCD_ERROR_EXISTS, "log/00/1");
    assert_text(f->store, "log/00/1", "first");
    assert_listing(f->store, "log", "log/00/1=5");
}

static void empty_object_is_kept(Fixture *f, gconstpointer unused)
{
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    g_assert_true(vercd_store_create(f->store, "created", nothing, NULL));
    put(f->store, "uploaded", "");
    assert_text(f->store, "created", "");
    assert_listing(f->store, "", "created=0 digits=10 uploaded=0");
}

static void absent_key_is_not_found(Fixture *f, gconstpointer unused)
{
    put(f->store, "folder/file", "x");
    const char *keys[] = {"absent", "absent/below", "folder", "digits/below"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autoptr(GError) error = NULL;
        char byte;
        g_assert_null(vercd_store_get(f->store, keys[i], 10, &error));
        assert_failure(error, VERCD_ERROR_NOT_FOUND, keys[i]);
        g_assert_false(
            vercd_store_read(f->store, keys[i], NULL, (VercdRange){0, 1}, &byte, &error));
        assert_failure(error, VERCD_ERROR_NOT_FOUND, keys[i]);
        g_assert_false(vercd_store_stat(f->store, keys[i], note_tag, NULL, &error));
        assert_failure(error, VERCD_ERROR_NOT_FOUND, keys[i]);
    }
}

static void get_refuses_more_than_its_limit(Fixture *f, gconstpointer unused)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(vercd_store_get(f->store, "digits", 9, &error));
    assert_failure(error, VERCD_ERROR_DAMAGED, "limit");
}

static void read_fills_exactly_its_range(Fixture *f, gconstpointer unused)
{
    const VercdRange ranges[] = {{0, 10}, {0, 1}, {3, 4}, {9, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        char out[16] = "";
        g_autofree char *expected = g_strndup(&"0123456789"[ranges[i].offset], ranges[i].length);
        g_autoptr(GError) error = NULL;
        vercd_store_read(f->store, "digits", NULL, ranges[i], out, &error);
        g_assert_no_error(error);
        g_assert_cmpstr(out, ==, expected);
    }
}

static void read_past_the_end_is_damage(Fixture *f, gconstpointer unused)
{
    const VercdRange ranges[] = {{0, 11}, {8, 3}, {10, 1}, {500, 4}};
    char out[16];
    g_autoptr(GError) error = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        g_assert_false(vercd_store_read(f->store, "digits", NULL, ranges[i], out, &error));
        assert_failure(error, VERCD_ERROR_DAMAGED, "shorter");
    }
    put(f->store, "empty", "");
    g_assert_false(vercd_store_read(f->store, "empty", NULL, (VercdRange){0, 1}, out, &error));
    assert_failure(error, VERCD_ERROR_DAMAGED, "shorter");
}

static void tagged_read_notices_a_change(Fixture *f, gconstpointer unused)
{
    g_autofree char *tag = tag_of(f->store, "digits");
    g_autofree char *listed = NULL;
    g_assert_true(vercd_store_list(f->store, "", note_tag, &listed, NULL));
    g_assert_cmpstr(listed, ==, tag);

    char out[4] = "";
    g_assert_true(vercd_store_read(f->store, "digits", tag, (VercdRange){5, 3}, out, NULL));
    g_assert_cmpstr(out, ==, "567");
    const char *replacements[] = {"abcdefghij", "abc"};
    for (size_t i = 0; i < G_N_ELEMENTS(replacements); i++) {
        put(f->store, "digits", replacements[i]);
        g_autoptr(GError) error = NULL;
        g_assert_false(vercd_store_read(f->store, "digits", tag, (VercdRange){5, 3}, out, &error));
        assert_failure(error, VERCD_ERROR_CHANGED, "digits");
    }
}

static void listing_stays_inside_its_folder(Fixture *f, gconstpointer unused)
{
    put(f->store, "a/1", "1");
    put(f->store, "a/b/c/2", "22");
    put(f->store, "ab/3", "333");
    assert_listing(f->store, "a", "a/1=1 a/b/c/2=2");
    assert_listing(f->store, "", "a/1=1 a/b/c/2=2 ab/3=3 digits=10");
    assert_listing(f->store, "absent", "");
    assert_listing(f->store, "digits", "");
}

static bool put_numbered(size_t index, void *store, GError **error)
{
    g_autofree char *key = g_strdup_printf("many/%03zu", index);
    put(store, key, "");
    return true;
}

static void long_listing_is_exact(Fixture *f, gconstpointer unused)
{
    g_assert_true(vercd_parallel(50, 8, put_numbered, f->store, NULL));
    g_autoptr(GPtrArray) lines = list_files(f->store, "many");
    g_assert_cmpuint(lines->len, ==, 50);
    for (guint i = 0; i < lines->len; i++) {
        g_autofree char *expected = g_strdup_printf("many/%03u=0", i);
        g_assert_cmpstr(lines->pdata[i], ==, expected);
    }
}

static bool refuse_item(const VercdStoreItem *item, void *count, GError **error)
{
    ++*(int *)count;
    return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "seen enough");
}

static void visitor_can_end_a_listing(Fixture *f, gconstpointer unused)
{
    put(f->store, "more", "x");
    int count = 0;
    g_autoptr(GError) error = NULL;
    g_assert_false(vercd_store_list(f->store, "", refuse_item, &count, &error));
    assert_failure(error, VERCD_ERROR_UNAVAILABLE, "seen enough");
    g_assert_cmpint(count, ==, 1);
}

static void keys_are_literal_text(Fixture *f, gconstpointer unused)
{
    const char *names[] = {"a b", "a+b", "a%20b", "a%", "a?b=c&d", "a#b", "a;b", "<'\">", "é日本"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *key = g_strconcat(names[i], "/", names[i], NULL);
        g_autofree char *line = g_strdup_printf("%s=%zu", key, strlen(names[i]));
        put(f->store, key, names[i]);
        assert_text(f->store, key, names[i]);
        assert_listing(f->store, names[i], line);
    }
}

static void keys_cannot_leave_the_store(Fixture *f, gconstpointer unused)
{
    const char *keys[] = {"../x", "a/../../x", "/x", "a//b", "a/", ".", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(vercd_store_get(f->store, keys[i], 10, &error));
        assert_failure(error, VERCD_ERROR_INVALID, "cannot read");
    }
}

static void remove_takes_one_object(Fixture *f, gconstpointer unused)
{
    put(f->store, "a/kept", "x");
    const char *keys[] = {"digits", "digits", "never/there", "a"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autoptr(GError) error = NULL;
        vercd_store_remove(f->store, keys[i], &error);
        g_assert_no_error(error);
    }
    assert_listing(f->store, "", "a/kept=1");
}

typedef struct {
    VercdStore *store;
    GBytes *data;
} Large;

static bool check_slice(size_t index, void *data, GError **error)
{
    const Large *large = data;
    VercdRange range = {index * 500009, 300007};
    g_autofree char *out = g_malloc(range.length);
    if (!vercd_store_read(large->store, "large", NULL, range, out, error))
        return false;
    const char *all = g_bytes_get_data(large->data, NULL);
    g_assert_cmpmem(out, range.length, all + range.offset, range.length);
    return true;
}

static void large_upload_reads_back_in_parallel(Fixture *f, gconstpointer unused)
{
    g_autoptr(GBytes) data = random_bytes(33 * VERCD_MIB + 5, 1);
    g_autoptr(GError) error = NULL;
    vercd_store_replace(f->store, "large", data, &error);
    g_assert_no_error(error);
    assert_bytes(f->store, "large", data);
    vercd_parallel(64, 16, check_slice, &(Large){f->store, data}, &error);
    g_assert_no_error(error);
}

static bool fail_near_the_end(VercdRange range, void *out, void *size, GError **error)
{
    memset(out, 'x', range.length);
    return range.offset + range.length < *(const uint64_t *)size ||
           vercd_fail(error, VERCD_ERROR_CHANGED, "the source moved");
}

static void failed_upload_changes_nothing(Fixture *f, gconstpointer unused)
{
    uint64_t sizes[] = {5, 33 * VERCD_MIB};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_false(
            vercd_store_upload(f->store, "digits", sizes[i], fail_near_the_end, &sizes[i], &error));
        assert_failure(error, VERCD_ERROR_CHANGED, "the source moved");
        assert_text(f->store, "digits", "0123456789");
        assert_listing(f->store, "", "digits=10");
    }
}

typedef struct {
    VercdStore *store;
    atomic_bool written;
} Heartbeat;

static bool write_or_watch(size_t index, void *data, GError **error)
{
    Heartbeat *beat = data;
    if (index == 0) {
        for (int i = 0; i < 20; i++)
            put(beat->store, "digits", i % 2 ? "0123456789" : "a longer beat than that");
        beat->written = true;
    }
    while (!beat->written) {
        g_autoptr(GBytes) seen = vercd_store_get(beat->store, "digits", 100, error);
        if (seen == NULL)
            return false;
        g_autofree char *text = vercd_text_of(seen);
        if (!g_str_equal(text, "0123456789"))
            g_assert_cmpstr(text, ==, "a longer beat than that");
    }
    return true;
}

static void readers_see_replacements_whole(Fixture *f, gconstpointer unused)
{
    g_autoptr(GError) error = NULL;
    vercd_parallel(3, 3, write_or_watch, &(Heartbeat){f->store}, &error);
    g_assert_no_error(error);
}

static void probe_passes_and_leaves_nothing(Fixture *f, gconstpointer unused)
{
    g_autoptr(GError) error = NULL;
    vercd_store_probe(f->store, &error);
    g_assert_no_error(error);
    assert_listing(f->store, "", "digits=10");
}

static void object_is_reachable_from_the_root(Fixture *f, gconstpointer unused)
{
    g_autofree char *url = vercd_store_join_url(f->store->url, "digits");
    g_autofree char *key = NULL;
    g_autofree char *root_url = vercd_store_split_url(url, &key);
    g_autoptr(VercdStore) root = vercd_store_open(root_url, NULL);
    assert_text(root, key, "0123456789");
    g_autofree char *folder = g_path_get_dirname(key);
    g_autofree char *line = g_strconcat(key, "=10", NULL);
    assert_listing(root, folder, line);
}

static void add(const char *name, void (*test)(Fixture *, gconstpointer))
{
    g_autofree char *path = g_strdelimit(g_strconcat("/store/", name, NULL), "_", '-');
    g_test_add(path, Fixture, NULL, set_up, test, tear_down);
}
#define ADD(test) add(#test, test)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    vercd_store_init();
    ADD(create_never_replaces);
    ADD(empty_object_is_kept);
    ADD(absent_key_is_not_found);
    ADD(get_refuses_more_than_its_limit);
    ADD(read_fills_exactly_its_range);
    ADD(read_past_the_end_is_damage);
    ADD(tagged_read_notices_a_change);
    ADD(listing_stays_inside_its_folder);
    ADD(long_listing_is_exact);
    ADD(visitor_can_end_a_listing);
    ADD(keys_are_literal_text);
    ADD(keys_cannot_leave_the_store);
    ADD(remove_takes_one_object);
    ADD(large_upload_reads_back_in_parallel);
    ADD(failed_upload_changes_nothing);
    ADD(readers_see_replacements_whole);
    ADD(probe_passes_and_leaves_nothing);
    ADD(object_is_reachable_from_the_root);
    return g_test_run();
}
