#include "meta/unpack.h"

#include "meta/node.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    VercdTree *tree;
    const char *folder;
    VercdProgress *progress;
    int fd;
} Unpacking;

static bool write_part(const void *part, size_t size, void *data, GError **error)
{
    const Unpacking *unpacking = data;
    if (!vercd_write_all(unpacking->fd, part, size))
        return vercd_fail_errno(error, "cannot write into %s", unpacking->folder);
    return vercd_progress_add(unpacking->progress, size, error);
}

/* No path passes through a symlink: a manifest has no name twice, and only folders are entered. */
static bool unpack_entry(const VercdEntry *entry, const char *path, void *data, GError **error)
{
    Unpacking *unpacking = data;
    g_autofree char *full = g_build_filename(unpacking->folder, path, NULL);
    if (!vercd_is_file(entry->type))
        return (entry->type == VERCD_FOLDER ? mkdir(full, 0777) : symlink(entry->target, full)) ==
                   0 ||
               vercd_fail_errno(error, "cannot create %s", full);
    vercd_autofd int fd = open(full, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               entry->type == VERCD_EXECUTABLE ? 0777 : 0666);
    if (fd < 0)
        return vercd_fail_errno(error, "cannot create %s", full);
    unpacking->fd = fd;
    if (!vercd_content_stream(unpacking->tree, entry, write_part, unpacking, error)) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    return close(g_steal_fd(&fd)) == 0 || vercd_fail_errno(error, "cannot write %s", full);
}

bool vercd_unpack(VercdTree *tree, const char *folder, VercdProgress *progress, GError **error)
{
    return vercd_tree_walk(tree, 0, unpack_entry, &(Unpacking){tree, folder, progress}, error);
}

bool vercd_unpack_entry(VercdTree *tree, const VercdEntry *entry, const char *folder,
                        const char *name, VercdProgress *progress, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return unpack_entry(entry, name, &(Unpacking){tree, folder, progress}, error) &&
           (entry->type != VERCD_FOLDER ||
            vercd_tree_walk(tree, entry->position, unpack_entry, &(Unpacking){tree, path, progress},
                            error));
}

bool vercd_unpack_verified(VercdTree *tree, const char *id, const char *folder, GError **error)
{
    g_autoptr(VercdNode) top = vercd_node_load(tree, error);
    if (top == NULL)
        return false;
    if (strcmp(vercd_hash_hex(vercd_node_seal(top)).text, id) != 0)
        return vercd_fail(error, VERCD_ERROR_DAMAGED,
                          "its list of files in the store has been altered: their SHA-256 is not "
                          "the recorded one");
    return vercd_unpack(tree, folder, NULL, error);
}

typedef struct {
    int fd;
    GString *pending;
} Sums;

static bool flush_sums(Sums *sums, GError **error)
{
    bool written = vercd_write_all(sums->fd, sums->pending->str, sums->pending->len);
    g_string_truncate(sums->pending, 0);
    return written || vercd_fail_errno(error, "cannot write a list of hashes");
}

static bool add_sum(const VercdEntry *entry, const char *path, void *data, GError **error)
{
    Sums *sums = data;
    if (entry->type != VERCD_FILE && entry->type != VERCD_EXECUTABLE)
        return true;
    /* As sha256sum escapes names. */
    g_autoptr(GString) name = g_string_new(path);
    guint escapes = g_string_replace(name, "\\", "\\\\", 0);
    escapes += g_string_replace(name, "\n", "\\n", 0);
    escapes += g_string_replace(name, "\r", "\\r", 0);
    g_string_append_printf(sums->pending, "%s%s  %s\n", escapes ? "\\" : "",
                           vercd_hash_hex(entry->id).text,
                           strcmp(path, "-") == 0 ? "./-" : name->str);
    return sums->pending->len < VERCD_MIB || flush_sums(sums, error);
}

bool vercd_unpack_sums(VercdTree *tree, int fd, GError **error)
{
    g_autoptr(GString) pending = g_string_new(NULL);
    Sums sums = {fd, pending};
    return vercd_tree_walk(tree, 0, add_sum, &sums, error) && flush_sums(&sums, error);
}
