#include "store/clear.h"

#include "base/text.h"
#include "base/work.h"
#include "store/url.h"

#define THREADS 16

typedef struct {
    VercdStore *store;
    size_t top; /* the length of the folder's key */
    GPtrArray *files;
    GHashTable *folders; /* each with a last slash, which makes it the key of S3's marker */
} Clearing;

static bool note_item(const VercdStoreItem *item, void *data, GError **error)
{
    Clearing *self = data;
    /* A server may take a key with ".." in it for one outside the folder. */
    if (!vercd_path_is_plain(item->key))
        return true;
    if (item->is_folder)
        g_hash_table_add(self->folders, g_strconcat(item->key, "/", NULL));
    else
        g_ptr_array_add(self->files, g_strdup(item->key));
    for (const char *slash = item->key; (slash = strchr(slash, '/')) != NULL; slash++)
        if ((size_t)(slash - item->key) > self->top)
            g_hash_table_add(self->folders, g_strndup(item->key, slash + 1 - item->key));
    return true;
}

static bool remove_file(size_t index, void *data, GError **error)
{
    const Clearing *self = data;
    return vercd_store_remove(self->store, self->files->pdata[index], error);
}

bool vercd_store_clear(VercdStore *self, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Clearing clearing = {self, strlen(folder), files, folders};
    g_hash_table_add(folders, g_strconcat(folder, "/", NULL));
    if (!vercd_store_list(self, folder, note_item, &clearing, error) ||
        !vercd_parallel(files->len, THREADS, remove_file, &clearing, error))
        return false;
    guint count = 0;
    g_autofree char **keys = (char **)g_hash_table_get_keys_as_array(folders, &count);
    qsort((void *)keys, count, sizeof *keys, vercd_compare_strings);
    while (count-- > 0)
        if (!self->ops->remove(self, keys[count], error)) {
            g_prefix_error(error, "cannot remove %s from %s: ", keys[count], self->url);
            return false;
        }
    return true;
}
