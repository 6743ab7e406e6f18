/* store/folder.c: a store in a folder. A file gets its name only once it is whole and synced. */
#include "store/backend.h"

#include "base/hash.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_SIZE VERCD_MIB

typedef struct {
    char text[80];
} Tag;

/* A file that is being written. */
typedef struct {
    int folder, file;
    char name[64]; /* in folder; empty while it has none */
} Draft;

static void draft_clear(Draft *draft)
{
    if (draft->name[0] != '\0')
        unlinkat(draft->folder, draft->name, 0);
    vercd_close(&draft->file);
    vercd_close(&draft->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static char *path_of(VercdStore *self, const char *key)
{
    return g_build_filename(self->url, key, NULL);
}

static Tag tag_of(const struct stat *status)
{
    Tag tag;
    (void)snprintf(tag.text, sizeof tag.text, "%ju-%jd-%jd.%09ld", (uintmax_t)status->st_ino,
                   (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec,
                   status->st_mtim.tv_nsec);
    return tag;
}

static bool is_missing(int number)
{
    return number == ENOENT || number == ENOTDIR;
}

static bool check_top(VercdStore *self, struct stat *top, GError **error)
{
    if (stat(self->url, top) != 0 && !is_missing(errno))
        return vercd_fail_errno(error, "cannot reach %s", self->url);
    return true;
}

/* Fails unless the store's top folder is there: without it nothing is known about any key. */
static bool require_top(VercdStore *self, GError **error)
{
    struct stat top = {0};
    if (!check_top(self, &top, error))
        return false;
    return S_ISDIR(top.st_mode) ||
           vercd_fail(error, VERCD_ERROR_UNAVAILABLE,
                      "the folder %s is missing; is its disk mounted?", self->url);
}

/* Explains errno after a failed open or stat of a key. */
static bool fail_lookup(VercdStore *self, GError **error)
{
    if (!is_missing(errno))
        return vercd_fail_errno(error, "cannot open it");
    return require_top(self, error) && vercd_fail_absent(error);
}

/* Gives the group of a group-writable store what the owner has. Not every file system can. */
static void share(int fd, const struct stat *top)
{
    struct stat status;
    if (!(top->st_mode & S_IWGRP) || fstat(fd, &status) != 0)
        return;
    if (status.st_gid != top->st_gid && fchown(fd, (uid_t)-1, top->st_gid) != 0)
        return;
    (void)fchmod(fd, (status.st_mode & ALLPERMS) | (status.st_mode & S_IRWXU) >> 3);
}

/* Opens a folder, first making it and its parents durably if need be. Fails with errno set. */
static int open_folder(const char *path, const struct stat *top)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    g_autofree char *parent_path = g_path_get_dirname(path);
    vercd_autofd int parent = open_folder(parent_path, top);
    if (parent < 0 || (mkdir(path, 0777) != 0 && errno != EEXIST))
        return -1;
    fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    share(fd, top);
    if (fsync(parent) != 0 && errno != EINVAL)
        vercd_close(&fd);
    return fd;
}

static void choose_name(Draft *draft)
{
    (void)snprintf(draft->name, sizeof draft->name, VERCD_TEMPORARY_PREFIX "%.32s",
                   vercd_random_hex().text);
}

static bool draft_open(Draft *draft, VercdStore *self, const char *key, GError **error)
{
    struct stat top = {0};
    if (!check_top(self, &top, error))
        return false;
    if (!S_ISDIR(top.st_mode) && strchr(key, '/') != NULL && !require_top(self, error))
        return false;
    g_autofree char *path = path_of(self, key);
    g_autofree char *folder = g_path_get_dirname(path);
    draft->folder = open_folder(folder, &top);
    if (draft->folder < 0)
        return vercd_fail_errno(error, "cannot create the folder %s", folder);

    /* An unnamed file leaves nothing after a crash, but NFS has none, and naming it needs /proc. */
    if (access("/proc/self/fd", X_OK) == 0)
        draft->file = openat(draft->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (draft->file < 0) {
        choose_name(draft);
        draft->file =
            openat(draft->folder, draft->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    }
    if (draft->file < 0)
        return vercd_fail_errno(error, "cannot create a file in %s", folder);
    share(draft->file, &top);
    return true;
}

/* Gives the draft a name that is not taken. Fails with errno set. */
static bool draft_link(const Draft *draft, const char *name, bool is_unnamed)
{
    if (is_unnamed) {
        char path[32];
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", draft->file);
        return linkat(AT_FDCWD, path, draft->folder, name, AT_SYMLINK_FOLLOW) == 0;
    }
    if (linkat(draft->folder, draft->name, draft->folder, name, 0) == 0)
        return true;
    bool lacks_hard_links = errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS;
    return lacks_hard_links &&
           renameat2(draft->folder, draft->name, draft->folder, name, RENAME_NOREPLACE) == 0;
}

static bool draft_rename(Draft *draft, const char *name)
{
    if (draft->name[0] == '\0') {
        if (draft_link(draft, name, true))
            return true;
        choose_name(draft);
        if (!draft_link(draft, draft->name, true))
            return false;
    }
    return renameat(draft->folder, draft->name, draft->folder, name) == 0;
}

static bool draft_publish(Draft *draft, const char *key, bool replace, GError **error)
{
    g_autofree char *name = g_path_get_basename(key);
    if (fsync(draft->file) != 0)
        return vercd_fail_errno(error, "cannot sync it");
    if (!(replace ? draft_rename(draft, name) : draft_link(draft, name, draft->name[0] == '\0')))
        return errno == EEXIST ? vercd_fail_exists(error)
                               : vercd_fail_errno(error, "cannot name it");
    /* EINVAL: the file system has no way to sync a folder. */
    return fsync(draft->folder) == 0 || errno == EINVAL ||
           vercd_fail_errno(error, "cannot sync its folder");
}

static bool folder_create(VercdStore *self, const char *key, GBytes *data, GError **error)
{
    g_auto(Draft) draft = {.folder = -1, .file = -1};
    if (!draft_open(&draft, self, key, error))
        return false;
    if (!vercd_write_all(draft.file, g_bytes_get_data(data, NULL), g_bytes_get_size(data)))
        return vercd_fail_errno(error, "cannot fill it");
    return draft_publish(&draft, key, false, error);
}

static bool folder_upload(VercdStore *self, const char *key, uint64_t size, VercdStoreSource source,
                          void *data, GError **error)
{
    g_auto(Draft) draft = {.folder = -1, .file = -1};
    if (!draft_open(&draft, self, key, error))
        return false;
    g_autofree char *buffer = g_malloc(MIN(size, COPY_SIZE));
    for (uint64_t offset = 0; offset < size; offset += COPY_SIZE) {
        VercdRange range = {offset, MIN(size - offset, COPY_SIZE)};
        if (!source(range, buffer, data, error))
            return false;
        if (!vercd_write_all(draft.file, buffer, range.length))
            return vercd_fail_errno(error, "cannot fill it");
    }
    return draft_publish(&draft, key, true, error);
}

static int open_object(VercdStore *self, const char *key, struct stat *status, GError **error)
{
    g_autofree char *path = path_of(self, key);
    /* Without O_NONBLOCK, a FIFO in the store would hang its reader. */
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, status) != 0)
        fail_lookup(self, error);
    else if (!S_ISREG(status->st_mode))
        vercd_fail_absent(error);
    else
        return fd;
    vercd_close(&fd);
    return -1;
}

static bool read_range(int fd, VercdRange range, void *out, GError **error)
{
    ssize_t count = vercd_pread_all(fd, out, range.length, range.offset);
    if (count < 0)
        return vercd_fail_errno(error, "the file system failed");
    return (uint64_t)count == range.length || vercd_fail_too_short(error, range);
}

static GBytes *folder_get(VercdStore *self, const char *key, size_t limit, GError **error)
{
    struct stat status;
    vercd_autofd int fd = open_object(self, key, &status, error);
    if (fd < 0)
        return NULL;
    size_t size = status.st_size;
    if (size > limit) {
        vercd_fail_too_long(error, limit);
        return NULL;
    }
    g_autofree char *data = g_malloc(size + 1);
    if (!read_range(fd, (VercdRange){0, size}, data, error))
        return NULL;
    data[size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

static bool folder_read(VercdStore *self, const char *key, const char *tag, VercdRange range,
                        void *out, GError **error)
{
    struct stat status;
    vercd_autofd int fd = open_object(self, key, &status, error);
    if (fd < 0)
        return false;
    g_autoptr(GError) problem = NULL;
    bool filled = read_range(fd, range, out, &problem);
    /* Compared afterwards, to catch a write during the read. */
    if (tag != NULL && (fstat(fd, &status) != 0 || !g_str_equal(tag_of(&status).text, tag)))
        return vercd_fail_changed(error);
    return filled || vercd_propagate(error, &problem);
}

static bool visit_file(const char *key, const struct stat *status, VercdStoreVisit visit,
                       void *data, GError **error)
{
    Tag tag = tag_of(status);
    return visit(&(VercdStoreItem){key, status->st_size, status->st_mtime, tag.text}, data, error);
}

static bool folder_stat(VercdStore *self, const char *key, VercdStoreVisit visit, void *data,
                        GError **error)
{
    g_autofree char *path = path_of(self, key);
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_lookup(self, error);
    if (!S_ISREG(status.st_mode))
        return vercd_fail_absent(error);
    return visit_file(key, &status, visit, data, error);
}

/* Visits what is below folder, and sets *is_empty to whether that is nothing. */
static bool walk(VercdStore *self, const char *folder, bool with_drafts, VercdStoreVisit visit,
                 void *data, bool *is_empty, GError **error)
{
    g_autofree char *folder_path = path_of(self, folder);
    g_autoptr(GPtrArray) names = vercd_list_folder(folder_path, error);
    *is_empty = true;
    for (guint i = 0; names != NULL && i < names->len; i++) {
        if (!with_drafts && g_str_has_prefix(names->pdata[i], VERCD_TEMPORARY_PREFIX))
            continue;
        g_autofree char *key = vercd_path_join(folder, names->pdata[i]);
        g_autofree char *path = path_of(self, key);
        struct stat status;
        if (stat(path, &status) != 0) {
            if (is_missing(errno))
                continue;
            return vercd_fail_errno(error, "cannot look up %s", path);
        }
        *is_empty = false;
        bool is_bare = false;
        if (S_ISREG(status.st_mode) && !visit_file(key, &status, visit, data, error))
            return false;
        if (S_ISDIR(status.st_mode) && !walk(self, key, with_drafts, visit, data, &is_bare, error))
            return false;
        if (is_bare && !visit(&(VercdStoreItem){key, 0, status.st_mtime, "", true}, data, error))
            return false;
    }
    return names != NULL;
}

static bool folder_list(VercdStore *self, const char *folder, VercdStoreVisit visit, void *data,
                        GError **error)
{
    g_autofree char *path = path_of(self, folder);
    struct stat status = {0};
    if (stat(path, &status) != 0 && !is_missing(errno))
        return vercd_fail_errno(error, "cannot open it");
    if (!S_ISDIR(status.st_mode))
        return *folder == '\0' || require_top(self, error);
    bool is_empty;
    return walk(self, folder, false, visit, data, &is_empty, error);
}

static bool folder_list_with_drafts(VercdStore *self, VercdStoreVisit visit, void *data,
                                    GError **error)
{
    return require_top(self, error) && walk(self, "", true, visit, data, &(bool){false}, error);
}

static bool folder_remove(VercdStore *self, const char *key, GError **error)
{
    g_autofree char *path = path_of(self, key);
    if (unlink(path) == 0 || errno == EISDIR)
        return true;
    return is_missing(errno) ? require_top(self, error)
                             : vercd_fail_errno(error, "cannot unlink it");
}

static void folder_free(VercdStore *self)
{
    g_free(self);
}

VercdStore *vercd_folder_open(void)
{
    static const VercdStoreOps OPS = {folder_create, folder_upload, folder_get,
                                      folder_read,   folder_stat,   folder_list,
                                      folder_remove, folder_free,   folder_list_with_drafts};
    VercdStore *self = g_new0(VercdStore, 1);
    self->ops = &OPS;
    self->is_local = true;
    return self;
}
