#include "base/io.h"
#include "base/lru.h"
#include "base/text.h"
#include "base/work.h"
#include "tests/unit/support.h"

#include <sys/stat.h>
#include <unistd.h>

static void test_sizes(void)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } GOOD[] = {
        {"512", 512}, {"10M", 10 * VERCD_MIB}, {"1.5 GiB", 3 * VERCD_GIB / 2}, {"2kb", 2048}};
    uint64_t bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(GOOD); i++) {
        g_assert_true(vercd_parse_size(GOOD[i].text, &bytes, NULL));
        g_assert_cmpuint(bytes, ==, GOOD[i].bytes);
    }
    for (const char *const *bad =
             (const char *[]){"", "G", "-1", "1,5G", "1e9", "1.2.3", "9999999999T", NULL};
         *bad; bad++) {
        g_autoptr(GError) error = NULL;
        g_assert_false(vercd_parse_size(*bad, &bytes, &error));
        assert_failure(error, VERCD_ERROR_INVALID, "is not a size");
    }
}

static void test_durations(void)
{
    double seconds = 0;
    g_assert_true(vercd_parse_duration("1h 30m", &seconds, NULL));
    g_assert_cmpfloat(seconds, ==, 5400);
    g_assert_true(vercd_parse_duration("90", &seconds, NULL));
    g_assert_cmpfloat(seconds, ==, 90);
    for (const char *const *bad = (const char *[]){"", "1h30", "5ms", "1:30", NULL}; *bad; bad++)
        g_assert_false(vercd_parse_duration(*bad, &seconds, NULL));
}

static void test_printable(void)
{
    g_autofree char *safe = vercd_printable("a\033[2J\xff\xc2\x9b\tü\n");
    g_assert_cmpstr(safe, ==, "a\\x1b[2J\xef\xbf\xbd\\x9b\tü\n");
}

static void test_paths(void)
{
    g_assert_cmpstr(vercd_path_below("/a/b/c", "/a"), ==, "b/c");
    g_assert_cmpstr(vercd_path_below("/a", "/"), ==, "a");
    g_assert_null(vercd_path_below("/ab", "/a"));
    static const char *const CASES[][3] = {{"/a/b/c", "/a/d", "../b/c"},
                                           {"/a", "/a", "."},
                                           {"/a", "/a/b/c", "../.."},
                                           {"/x", "/a/b", "../../x"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *relative = vercd_path_relative(CASES[i][0], CASES[i][1]);
        g_assert_cmpstr(relative, ==, CASES[i][2]);
    }
}

static void test_remove_tree(void)
{
    g_autoptr(Scratch) folder = scratch_new();
    write_text(folder, "kept/file", "x");
    write_text(folder, "gone/locked/file", "x");
    g_autofree char *gone = g_build_filename(folder, "gone", NULL),
                    *link = g_build_filename(gone, "link", NULL);
    g_autofree char *locked = g_build_filename(gone, "locked", NULL),
                    *kept = g_build_filename(folder, "kept/file", NULL);
    g_assert_cmpint(symlink("../kept", link), ==, 0);
    g_assert_cmpint(chmod(locked, 0), ==, 0);
    g_assert_true(vercd_remove_tree(gone, NULL));
    g_assert_false(g_file_test(gone, G_FILE_TEST_EXISTS));
    g_assert_true(g_file_test(kept, G_FILE_TEST_EXISTS));
}

static bool fail_at_seven(size_t index, void *visits, GError **error)
{
    g_atomic_int_inc((int *)visits + index);
    return index != 7 || vercd_fail(error, VERCD_ERROR_INVALID, "seven");
}

static void test_parallel(void)
{
    int visits[100] = {0};
    g_assert_true(vercd_parallel(7, 4, fail_at_seven, visits, NULL));
    for (int i = 0; i < 100; i++)
        g_assert_cmpint(visits[i], ==, i < 7);
    g_autoptr(GError) error = NULL;
    g_assert_false(vercd_parallel(100, 4, fail_at_seven, visits, &error));
    assert_failure(error, VERCD_ERROR_INVALID, "seven");
}

static void test_lru(void)
{
    VercdLru *lru = vercd_lru_new(2, g_atomic_rc_box_release);
    void *value = g_atomic_rc_box_new0(int);
    VercdHash keys[3] = {{{1}}, {{2}}, {{3}}};
    vercd_lru_put(lru, &keys[0], value, 1);
    vercd_lru_put(lru, &keys[1], value, 1);
    g_atomic_rc_box_release(vercd_lru_get(lru, &keys[0]));
    vercd_lru_put(lru, &keys[2], value, 1);
    g_assert_null(vercd_lru_get(lru, &keys[1]));
    g_assert_true(vercd_lru_get(lru, &keys[0]) == value);
    g_atomic_rc_box_release(value);
    g_atomic_rc_box_release(value);
    vercd_lru_free(lru);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/sizes-are-read-as-people-write-them", test_sizes);
    g_test_add_func("/text/durations-are-read-as-people-write-them", test_durations);
    g_test_add_func("/text/printable-text-cannot-drive-a-terminal", test_printable);
    g_test_add_func("/io/paths-compare-by-whole-names", test_paths);
    g_test_add_func("/io/remove-tree-follows-no-symlink", test_remove_tree);
    g_test_add_func("/work/parallel-visits-each-once-and-reports-a-failure", test_parallel);
    g_test_add_func("/lru/drops-what-was-used-longest-ago", test_lru);
    return g_test_run();
}
