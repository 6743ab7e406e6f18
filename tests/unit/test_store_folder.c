/* What a store in a folder promises beyond the common contract. */
#include "tests/unit/support.h"

#include "base/io.h"
#include "base/spawn.h"
#include "store/store.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool create(VercdStore *store, const char *key, GError **error)
{
    g_autoptr(GBytes) data = text_bytes("0123456789");
    return vercd_store_create(store, key, data, error);
}

static bool note_key(const VercdStoreItem *item, void *keys, GError **error)
{
    g_string_append_printf(keys, "%s%s ", item->key, item->is_folder ? "/" : "");
    return true;
}

static unsigned mode_of(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;
    g_assert_no_errno(stat(path, &status));
    return status.st_mode & 0777;
}

static void missing_top_folder_is_not_an_empty_store(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autofree char *top = g_build_filename(scratch, "disk", "store", NULL);
    g_autoptr(VercdStore) store = vercd_store_open(top, NULL);
    g_autoptr(GError) error = NULL;
    g_assert_null(vercd_store_get(store, "format", 10, &error));
    assert_failure(error, VERCD_ERROR_UNAVAILABLE, "mounted");
    g_assert_false(vercd_store_stat(store, "format", note_key, NULL, &error));
    assert_failure(error, VERCD_ERROR_UNAVAILABLE, "mounted");
    g_assert_false(vercd_store_list(store, "log", note_key, NULL, &error));
    assert_failure(error, VERCD_ERROR_UNAVAILABLE, "mounted");
    g_assert_false(create(store, "log/1", &error));
    assert_failure(error, VERCD_ERROR_UNAVAILABLE, "mounted");
    g_assert_false(g_file_test(top, G_FILE_TEST_EXISTS));

    g_assert_true(create(store, "format", NULL));
    g_assert_true(create(store, "log/1", NULL));
}

static void probe_starts_a_new_store(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autofree char *top = g_build_filename(scratch, "store", NULL);
    g_autoptr(VercdStore) store = vercd_store_open(top, NULL);
    g_assert_true(vercd_store_probe(store, NULL));
    g_assert_true(create(store, "log/1", NULL));
}

static void modes_follow_the_umask_and_the_top_folder(void)
{
    g_autoptr(Scratch) top = scratch_new();
    g_autoptr(VercdStore) store = vercd_store_open(top, NULL);
    mode_t old = umask(027);
    g_assert_true(create(store, "own/file", NULL));
    g_assert_no_errno(chmod(top, 0770));
    g_assert_true(create(store, "team/deep/file", NULL));
    umask(old);
    g_assert_cmpuint(mode_of(top, "own"), ==, 0750);
    g_assert_cmpuint(mode_of(top, "own/file"), ==, 0640);
    g_assert_cmpuint(mode_of(top, "team"), ==, 0770);
    g_assert_cmpuint(mode_of(top, "team/deep"), ==, 0770);
    g_assert_cmpuint(mode_of(top, "team/deep/file"), ==, 0660);
}

static void interrupted_create_leaves_no_object(void)
{
    g_autoptr(Scratch) top = scratch_new();
    g_autoptr(VercdStore) store = vercd_store_open(top, NULL);
    pid_t child = fork();
    if (child == 0) {
        /* The kernel ends the process half way through the file. */
        (void)signal(SIGXFSZ, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){5, 5});
        _exit(create(store, "entry", NULL));
    }
    g_assert_cmpint(vercd_spawn_wait(child), ==, 128 + SIGXFSZ);
    g_autoptr(GString) keys = g_string_new(NULL);
    g_assert_true(vercd_store_list(store, "", note_key, keys, NULL));
    g_assert_cmpstr(keys->str, ==, "");
    g_assert_true(create(store, "entry", NULL));
}

static void listing_shows_empty_folders_and_no_drafts(void)
{
    g_autoptr(Scratch) top = scratch_new();
    write_text(top, "a/file", "");
    write_text(top, "a/b/.vercd-tmp-0123", "half");
    g_autoptr(VercdStore) store = vercd_store_open(top, NULL);
    g_autoptr(GString) keys = g_string_new(NULL);
    g_assert_true(vercd_store_list(store, "", note_key, keys, NULL));
    g_assert_cmpstr(keys->str, ==, "a/b/ a/file ");
}

static void sweep_removes_old_drafts_alone(void)
{
    g_autoptr(Scratch) top = scratch_new();
    write_text(top, "a/file", "whole");
    write_text(top, "a/b/.vercd-tmp-0123", "half");
    g_autoptr(VercdStore) store = vercd_store_open(top, NULL);
    uint64_t bytes = 0, size = 0;
    g_assert_true(vercd_store_sweep(store, time(NULL) - 600, &bytes, NULL));
    g_assert_cmpuint(bytes, ==, 0);
    g_assert_true(vercd_store_sweep(store, time(NULL) + 600, &bytes, NULL));
    g_assert_cmpuint(bytes, ==, 4);
    g_assert_false(vercd_store_size(store, "a/b/.vercd-tmp-0123", &size, NULL));
    g_assert_true(vercd_store_size(store, "a/file", &size, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/store/folder/missing-top-folder-is-not-an-empty-store",
                    missing_top_folder_is_not_an_empty_store);
    g_test_add_func("/store/folder/modes-follow-the-umask-and-the-top-folder",
                    modes_follow_the_umask_and_the_top_folder);
    g_test_add_func("/store/folder/interrupted-create-leaves-no-object",
                    interrupted_create_leaves_no_object);
    g_test_add_func("/store/folder/listing-shows-empty-folders-and-no-drafts",
                    listing_shows_empty_folders_and_no_drafts);
    g_test_add_func("/store/folder/probe-starts-a-new-store", probe_starts_a_new_store);
    g_test_add_func("/store/folder/sweep-removes-old-drafts-alone", sweep_removes_old_drafts_alone);
    return g_test_run();
}
