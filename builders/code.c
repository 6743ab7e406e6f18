#include "builders/code.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMED 5

static bool add_file(VercdNode *top, const VercdCodeFile *file, GError **error)
{
    if (vercd_node_find(top, file->path) != NULL)
        return true;
    if (file->type != VERCD_CODE_SYMLINK)
        return vercd_node_insert(
            top, file->path,
            vercd_node_new_data(file->type == VERCD_CODE_EXECUTABLE ? VERCD_EXECUTABLE : VERCD_FILE,
                                file->data),
            error);
    g_autofree char *target =
        g_strndup(g_bytes_get_data(file->data, NULL), g_bytes_get_size(file->data));
    if (target == NULL || *target == '\0' || strlen(target) > VERCD_LINK_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the symlink %s has no usable target; mend or remove it", file->path);
    return vercd_node_insert(top, file->path, vercd_node_new_symlink(target), error);
}

/* Whether path, or a submodule that holds it, is in the set. */
static bool is_covered(GHashTable *set, const char *path)
{
    g_autofree char *prefix = g_strdup(path);
    for (char *end = prefix + strlen(prefix); end != NULL; end = strrchr(prefix, '/')) {
        *end = '\0';
        if (g_hash_table_contains(set, prefix))
            return true;
    }
    return false;
}

/* Adds the files whose being in `changed` equals wanted. files may be NULL. */
static bool add_files(VercdNode *top, const GPtrArray *files, const char *except,
                      GHashTable *changed, bool wanted, GError **error)
{
    for (guint i = 0; files != NULL && i < files->len; i++) {
        const VercdCodeFile *file = files->pdata[i];
        if (g_strcmp0(file->path, except) != 0 && is_covered(changed, file->path) == wanted &&
            !add_file(top, file, error))
            return false;
    }
    return true;
}

bool vercd_code_add(VercdNode *top, VercdGit *git, const char *path, const char *except, bool dirty,
                    GError **error)
{
    g_autoptr(GPtrArray) changes =
        dirty ? vercd_code_changes(git, path, except, error) : g_ptr_array_new();
    if (changes == NULL)
        return false;
    g_autoptr(GHashTable) changed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < changes->len; i++)
        g_hash_table_add(changed, changes->pdata[i]);

    /* What is unchanged comes from the commit even so: on disk, a filter may have decrypted it. */
    g_autoptr(GError) problem = NULL;
    g_autoptr(GPtrArray) committed = vercd_git_committed(git, path, &problem);
    if (committed == NULL && (changes->len == 0 || !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)))
        return vercd_propagate(error, &problem);
    g_autoptr(GPtrArray) working =
        changes->len > 0 ? vercd_git_working(git, path, error) : g_ptr_array_new();
    return working && add_files(top, committed, except, changed, false, error) &&
           add_files(top, working, except, changed, true, error);
}

GPtrArray *vercd_code_changes(VercdGit *git, const char *path, const char *except, GError **error)
{
    g_autoptr(GPtrArray) changed = vercd_git_changed(git, path, error);
    if (changed == NULL)
        return NULL;
    GPtrArray *kept = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < changed->len; i++)
        if (g_strcmp0(changed->pdata[i], except) != 0)
            g_ptr_array_add(kept, g_strdup(changed->pdata[i]));
    return kept;
}

static bool write_node(const VercdNode *node, const char *path)
{
    if (node->type == VERCD_FOLDER)
        return mkdir(path, 0777) == 0;
    if (node->type == VERCD_SYMLINK)
        return symlink(node->target, path) == 0;
    vercd_autofd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               node->type == VERCD_EXECUTABLE ? 0777 : 0666);
    return fd >= 0 && vercd_write_all(fd, g_bytes_get_data(node->data, NULL), node->size);
}

bool vercd_code_write(const VercdNode *top, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) children = vercd_node_children(top);
    for (guint i = 0; i < children->len; i++) {
        const VercdNode *child = children->pdata[i];
        g_autofree char *path = g_build_filename(folder, child->name, NULL);
        if (!write_node(child, path))
            return vercd_fail_errno(error, "cannot write %s", path);
        if (child->type == VERCD_FOLDER && !vercd_code_write(child, path, error))
            return false;
    }
    return true;
}

char *vercd_code_name_some(const GPtrArray *paths)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(paths->len, NAMED); i++)
        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", (const char *)paths->pdata[i]);
    if (paths->len > NAMED)
        g_string_append_printf(text, " and %u more", paths->len - NAMED);
    return g_string_free(text, FALSE);
}
