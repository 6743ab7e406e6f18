#include "split/folder.h"

#include "base/io.h"

#include <string.h>

/* The ".2" of a.2 is no extension, but part of another log's name. */
static bool cut_extension(char *path)
{
    char *dot = strrchr(path, '.');
    if (dot == NULL || dot == path || dot[-1] == '/' || strchr(dot, '/') ||
        !(g_ascii_isalpha(dot[1]) || strcmp(dot, ".7z") == 0))
        return false;
    *dot = '\0';
    return true;
}

static bool is_folder(const char *top, const char *path)
{
    g_autofree char *whole = g_build_filename(top, path, NULL);
    return g_file_test(whole, G_FILE_TEST_IS_DIR);
}

GPtrArray *vercd_folder_list_logs(const char *folder, GError **error)
{
    g_autoptr(GPtrArray) names = vercd_list_folder(folder, error), logs = vercd_logs_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        char *id = names->pdata[i];
        if (!is_folder(folder, id))
            cut_extension(id);
        if (id[0] == '.' || !g_hash_table_add(seen, id))
            continue;
        if (!vercd_id_check(id, error)) {
            g_prefix_error(error, "%s: ", folder);
            return NULL;
        }
        g_ptr_array_add(logs, vercd_log_new(id));
    }
    return names ? g_steal_pointer(&logs) : NULL;
}

static bool check_path(const char *id, GHashTable *by_id, GHashTable *unselected, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(id, "/", -1);
    for (char **part = parts; *part; part++)
        if (g_strv_contains((const char *[]){"", ".", "..", NULL}, *part))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "the id '%s' is not a plain path within --logs; write it with no "
                              "part that is empty, '.' or '..'",
                              id);
    g_autofree char *above = g_strdup(id);
    for (char *slash = NULL; (slash = strrchr(above, '/')) != NULL;) {
        *slash = '\0';
        if (g_hash_table_contains(by_id, above) || g_hash_table_contains(unselected, above))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "the log '%s' lies inside the log '%s'; keep only one of the ids", id,
                              above);
    }
    return true;
}

typedef struct {
    const char *top;
    GHashTable *by_id, *unselected;
    GHashTable *stray; /* the ids that the files of no log could have */
} Finder;

static bool look_in(Finder *self, const char *parent, GError **error)
{
    g_autofree char *folder = g_build_filename(self->top, parent, NULL);
    if (*parent && !is_folder(self->top, parent))
        return true;
    g_autoptr(GPtrArray) names = vercd_list_folder(folder, error);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        g_autofree char *path = g_strconcat(parent, names->pdata[i], NULL), *id = g_strdup(path);
        VercdLog *log = NULL;
        while (!(log = g_hash_table_lookup(self->by_id, id)) &&
               !g_hash_table_contains(self->unselected, id) && cut_extension(id))
            continue;
        if (log == NULL || (strcmp(id, path) != 0 && is_folder(self->top, path))) {
            g_hash_table_add(self->stray, g_strdup(log ? path : id));
            continue;
        }
        if (log->files == NULL)
            log->files = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(log->files, g_steal_pointer(&path));
    }
    return names != NULL;
}

bool vercd_folder_find_logs(const char *folder, const GPtrArray *logs, GHashTable *unselected,
                            GError **error)
{
    g_autoptr(GHashTable) by_id = vercd_logs_by_id(logs),
                          stray = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Finder self = {folder, by_id, unselected, stray};
    for (guint i = 0; i < logs->len; i++) {
        const VercdLog *log = logs->pdata[i];
        const char *slash = strrchr(log->id, '/');
        g_autofree char *parent = g_strndup(log->id, slash ? slash + 1 - log->id : 0);
        if (!check_path(log->id, by_id, unselected, error) ||
            (g_hash_table_add(listed, g_strdup(parent)) && !look_in(&self, parent, error)))
            return false;
        if (log->files != NULL)
            continue;
        g_autofree char *remark = vercd_id_remark(log->id, stray);
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s has no file or folder for the log '%s'%s; add it, correct the id, or "
                          "do not select it",
                          folder, log->id, remark);
    }
    return true;
}
