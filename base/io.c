#include "base/io.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void vercd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

bool vercd_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (count < 0)
            return false;
        done += count;
    }
    return true;
}

bool vercd_pwrite_all(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done)));
        if (count < 0)
            return false;
        done += count;
    }
    return true;
}

ssize_t vercd_pread_all(int fd, void *out, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, size - done, (off_t)(offset + done)));
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        done += count;
    }
    return (ssize_t)done;
}

GBytes *vercd_read_fd(int fd, const char *name, size_t limit, GError **error)
{
    g_autoptr(GString) data = g_string_new(NULL);
    char chunk[16384];
    for (;;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count < 0)
            return vercd_fail_errno_null(error, "cannot read %s", name);
        if (count == 0)
            return g_string_free_to_bytes(g_steal_pointer(&data));
        if (data->len + count > limit)
            return vercd_fail_null(error, VERCD_ERROR_INVALID, "%s is larger than the limit of %s",
                                   name, vercd_format_size(limit).text);
        g_string_append_len(data, chunk, count);
    }
}

GBytes *vercd_read_file(const char *path, size_t limit, GError **error)
{
    vercd_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return vercd_fail_errno_null(error, "cannot read %s", path);
    return vercd_read_fd(fd, path, limit, error);
}

char *vercd_read_text(const char *path)
{
    g_autoptr(GBytes) data = vercd_read_file(path, 16 * VERCD_MIB, NULL);
    return data ? vercd_text_of(data) : NULL;
}

char *vercd_read_proc(pid_t pid, const char *file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    return pid > 0 ? vercd_read_text(path) : NULL;
}

bool vercd_replace_file(const char *path, const void *data, size_t size, GError **error)
{
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    vercd_autofd int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0 && vercd_write_all(fd, data, size) && rename(temporary, path) == 0)
        return true;
    vercd_error_set_errno(error, "cannot write %s", path);
    if (fd >= 0)
        unlink(temporary);
    return false;
}

bool vercd_make_folder(const char *path, int mode, GError **error)
{
    if (g_mkdir_with_parents(path, mode) != 0)
        return vercd_fail_errno(error, "cannot create the folder %s", path);
    return true;
}

/* Takes fd. Fails with errno set. */
static GPtrArray *list_names(int fd)
{
    g_autoptr(DIR) folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder == NULL)
        return NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (entry == NULL)
            return errno == 0 ? g_steal_pointer(&names) : NULL;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
}

GPtrArray *vercd_list_folder(const char *path, GError **error)
{
    GPtrArray *names = list_names(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (names == NULL)
        return vercd_fail_errno_null(error, "cannot list %s", path);
    g_ptr_array_sort(names, vercd_compare_strings);
    return names;
}

static bool remove_at(int parent, const char *name, dev_t device)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    struct stat status;
    if (errno != EISDIR || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (parent == AT_FDCWD || status.st_dev == device) {
        /* If this fails, what follows says so. */
        G_GNUC_UNUSED int changed = fchmodat(parent, name, 0700, 0);
        vercd_autofd int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        g_autoptr(GPtrArray) names = fd < 0 ? NULL : list_names(fcntl(fd, F_DUPFD_CLOEXEC, 0));
        if (names == NULL)
            return false;
        for (guint i = 0; i < names->len; i++)
            if (!remove_at(fd, names->pdata[i], status.st_dev))
                return false;
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool vercd_remove_tree(const char *path, GError **error)
{
    return remove_at(AT_FDCWD, path, 0) || vercd_fail_errno(error, "cannot remove %s", path);
}

const char *vercd_path_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0)
        return NULL;
    if (path[length] == '\0')
        return path + length;
    return path[length] == '/' ? path + length + 1 : NULL;
}

char *vercd_path_relative(const char *path, const char *folder)
{
    GString *result = g_string_new(NULL);
    g_autofree char *common = g_strdup(folder);
    for (; vercd_path_below(path, common) == NULL; *strrchr(common, '/') = '\0')
        g_string_append(result, "../");
    g_string_append(result, vercd_path_below(path, common));
    if (g_str_has_suffix(result->str, "/"))
        g_string_truncate(result, result->len - 1);
    return g_string_free(g_string_append(result, result->len > 0 ? "" : "."), FALSE);
}

char *vercd_path_expand_home(const char *path)
{
    const char *below = vercd_path_below(path, "~");
    return below ? g_build_filename(g_get_home_dir(), below, NULL) : g_strdup(path);
}

char *vercd_path_real(const char *path)
{
    char *real = realpath(path, NULL);
    if (real != NULL)
        return real;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autofree char *name = g_path_get_basename(absolute);
    g_autofree char *parent = vercd_path_real(folder);
    return g_build_filename(parent, name, NULL);
}
