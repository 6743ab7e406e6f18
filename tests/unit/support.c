#include "tests/unit/support.h"

#include "base/io.h"

Scratch *scratch_new(void)
{
    g_autofree char *folder = g_dir_make_tmp("vercd-test-XXXXXX", NULL);
    g_assert_nonnull(folder);
    return vercd_path_real(folder);
}

void scratch_free(Scratch *folder)
{
    g_assert_true(vercd_remove_tree(folder, NULL));
    g_free(folder);
}

void write_file(const char *folder, const char *name, const void *data, size_t size)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_true(vercd_make_folder(parent, 0755, NULL));
    g_assert_true(vercd_replace_file(path, data, size, NULL));
}

void write_text(const char *folder, const char *name, const char *text)
{
    write_file(folder, name, text, strlen(text));
}

GBytes *text_bytes(const char *text)
{
    return g_bytes_new(text, strlen(text));
}

GBytes *random_bytes(size_t size, guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    guint8 *data = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        data[i] = g_rand_int(random);
    return g_bytes_new_take(data, size);
}
