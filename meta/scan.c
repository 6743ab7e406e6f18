#include "meta/scan.h"

#include "base/sync.h"
#include "base/work.h"
#include "meta/census.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define PART VERCD_MIB
#define BATCH 64
/* A file that changed this recently may change again within one tick of its file system's clock. */
#define SETTLE_SECONDS 2
/* A write through a mapping changes a file's times only if the page is not dirty already, and the
 * kernel has cleaned a page within this long. */
#define DIRTY_SECONDS 120

typedef struct {
    VercdProgress *progress;
    const char *top;
    uint32_t count;
} Scan;

static VercdStamp stamp_of(const struct stat *status)
{
    return (VercdStamp){status->st_ino, status->st_size,
                        status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec,
                        status->st_ctim.tv_sec * 1000000000 + status->st_ctim.tv_nsec};
}

static VercdNode *scan_path(Scan *scan, int folder, const char *name, const char *path, int depth,
                            GError **error);

static VercdNode *scan_folder(Scan *scan, const char *path, int depth, GError **error)
{
    vercd_autofd int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return vercd_fail_errno_null(error, "cannot read %s", path);
    g_autoptr(GPtrArray) names = vercd_list_folder(path, error);
    if (names == NULL)
        return NULL;
    g_autoptr(VercdNode) folder = vercd_node_new(VERCD_FOLDER);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *below = g_strconcat(path, path[1] ? "/" : "", name, NULL);
        if (!vercd_file_name_is_safe(name))
            return vercd_fail_null(error, VERCD_ERROR_INVALID,
                                   "the name of %s is over %d bytes; shorten it", below,
                                   VERCD_FILE_NAME_LIMIT);
        VercdNode *child = scan_path(scan, fd, name, below, depth + 1, error);
        if (child == NULL)
            return NULL;
        vercd_node_set(folder, name, child);
    }
    return g_steal_pointer(&folder);
}

/* name in folder is the quick way to path. */
static VercdNode *scan_path(Scan *scan, int folder, const char *name, const char *path, int depth,
                            GError **error)
{
    if (!vercd_progress_add(scan->progress, 1, error) ||
        (scan->count == VERCD_CENSUS_THRESHOLD &&
         !vercd_census_check(scan->top, scan->progress, error)))
        return NULL;
    if (depth > VERCD_DEPTH_LIMIT || ++scan->count >= VERCD_ENTRY_LIMIT)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is past the limits of a version: %u entries, in folders %d deep",
                               path, VERCD_ENTRY_LIMIT, VERCD_DEPTH_LIMIT);
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return vercd_fail_errno_null(error, "cannot read %s", path);
    if (S_ISDIR(status.st_mode))
        return scan_folder(scan, path, depth, error);
    if (S_ISLNK(status.st_mode)) {
        g_autofree char *target = g_file_read_link(path, NULL);
        return target ? vercd_node_new_symlink(target)
                      : vercd_fail_errno_null(error, "cannot read %s", path);
    }
    if (!S_ISREG(status.st_mode))
        return vercd_fail_null(
            error, VERCD_ERROR_INVALID,
            "%s is a %s; a version holds only files, folders and symlinks, so remove it", path,
            S_ISFIFO(status.st_mode)   ? "named pipe"
            : S_ISSOCK(status.st_mode) ? "socket"
                                       : "device");
    VercdNode *file = vercd_node_new(status.st_mode & S_IXUSR ? VERCD_EXECUTABLE : VERCD_FILE);
    file->path = g_strdup(path);
    file->size = status.st_size;
    file->stamp = stamp_of(&status);
    return file;
}

VercdNode *vercd_scan(const char *path, const char *label, VercdProgress *progress, GError **error)
{
    vercd_progress_begin(progress, 0, "files", "Listing %s", label);
    g_autofree char *real = vercd_path_real(path);
    VercdNode *found = scan_path(&(Scan){progress, real}, AT_FDCWD, real, real, 0, error);
    if (found == NULL || found->type == VERCD_FOLDER)
        return found;
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    g_autofree char *name = g_path_get_basename(path);
    vercd_node_set(top, name, found);
    if (found->type == VERCD_SYMLINK)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                               "%s is a symlink to %s, which does not exist", path, found->target);
    return g_steal_pointer(&top);
}

bool vercd_scan_adopt(VercdNode *node, const char *path, GError **error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return vercd_fail_errno(error, "cannot read %s", path);
    node->type = VERCD_FILE;
    node->path = g_strdup(path);
    node->stamp = stamp_of(&status);
    return true;
}

static bool fail_changed(const VercdNode *file, GError **error)
{
    return vercd_fail(
        error, VERCD_ERROR_CHANGED,
        "%s changed while it was being read; let whatever writes it finish, and try again",
        file->path);
}

static bool check_unchanged(const VercdNode *file, int fd, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return vercd_fail_errno(error, "cannot read %s", file->path);
    VercdStamp now = stamp_of(&status);
    return memcmp(&now, &file->stamp, sizeof now) == 0 || fail_changed(file, error);
}

static bool read_file(const VercdNode *file, uint64_t *checksum, VercdContentSink sink, void *data,
                      GError **error)
{
    vercd_autofd int fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? fail_changed(file, error)
                               : vercd_fail_errno(error, "cannot read %s", file->path);
    g_autofree uint8_t *part = g_malloc(MIN(file->size, PART));
    *checksum = 0;
    for (uint64_t at = 0; at < file->size; at += PART) {
        size_t size = MIN(PART, file->size - at);
        ssize_t count = vercd_pread_all(fd, part, size, at);
        if (count < 0)
            return vercd_fail_errno(error, "cannot read %s", file->path);
        if ((size_t)count < size)
            return fail_changed(file, error);
        *checksum = vercd_checksum(part, size, *checksum);
        if (!check_unchanged(file, fd, error) || !sink(part, size, data, error))
            return false;
    }
    return file->size > 0 || check_unchanged(file, fd, error);
}

bool vercd_scan_reread(const VercdNode *file, VercdContentSink sink, void *data, GError **error)
{
    uint64_t checksum = 0;
    return read_file(file, &checksum, sink, data, error) &&
           (checksum == file->checksum || fail_changed(file, error));
}

typedef struct {
    VercdStamp stamp;
    uint64_t checksum;
    VercdHash id;
} Memo;

typedef struct {
    GPtrArray *files;
    size_t batch;
    VercdDb *stamps;
    VercdProgress *progress;
    VercdHasher *hasher; /* only in a thread's own copy */
} Hashing;

static bool hash_part(const void *part, size_t size, void *data, GError **error)
{
    const Hashing *hashing = data;
    vercd_hasher_add(hashing->hasher, part, size);
    return vercd_progress_add(hashing->progress, size, error);
}

typedef struct {
    GHashTable *unknown; /* the files by path */
    VercdBatch *stale;
} Recall;

static bool recall_one(VercdSlice key, VercdSlice value, void *data)
{
    const Recall *recall = data;
    g_autofree char *path = g_strndup(key.data, key.size);
    VercdNode *file = g_hash_table_lookup(recall->unknown, path);
    Memo memo = {0};
    memcpy(&memo, value.data, MIN(value.size, sizeof memo));
    if (file == NULL || memcmp(&memo.stamp, &file->stamp, sizeof memo.stamp) != 0) {
        vercd_batch_delete(recall->stale, key);
        return true;
    }
    file->id = memo.id;
    file->checksum = memo.checksum;
    g_hash_table_remove(recall->unknown, path);
    return true;
}

/* Gives their ids to the files that have not changed, and takes them out of `files`. What is
 * remembered of files that have gone from the same folder is forgotten. */
static void recall_ids(VercdDb *stamps, GPtrArray *files)
{
    g_autoptr(GHashTable) unknown = g_hash_table_new(g_str_hash, g_str_equal);
    const char *first = ((VercdNode *)files->pdata[0])->path;
    size_t common = strlen(first);
    for (guint i = 0; i < files->len; i++) {
        VercdNode *file = files->pdata[i];
        g_hash_table_insert(unknown, file->path, file);
        while (strncmp(first, file->path, common) != 0 || (i > 0 && first[common - 1] != '/'))
            common--;
    }
    g_autoptr(VercdBatch) stale = vercd_batch_new();
    VercdSlice prefix = {first, common};
    vercd_db_scan(stamps, prefix, prefix, recall_one, &(Recall){unknown, stale}, NULL);
    if (files->len > 1)
        vercd_db_write(stamps, stale, NULL);
    guint kept = 0;
    for (guint i = 0; i < files->len && g_hash_table_size(unknown) > 0; i++)
        if (g_hash_table_contains(unknown, ((VercdNode *)files->pdata[i])->path))
            files->pdata[kept++] = files->pdata[i];
    g_ptr_array_set_size(files, (gint)kept);
}

/* The kernel refuses a read lease on such a file. Only a file's owner may ask. */
static bool is_open_for_writing(const char *path)
{
    vercd_autofd int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    /* Should a writer come before the close, the usual SIGIO would end this process. */
    return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) != 0 &&
           errno == EAGAIN;
}

/* Whether any change from now on will show in the file's stamp. */
static bool is_settled(const VercdNode *file)
{
    double age = vercd_wall_time() - (double)MAX(file->stamp.changed, 0) / 1e9;
    return age > SETTLE_SECONDS && (age > DIRTY_SECONDS || !is_open_for_writing(file->path));
}

static bool hash_batch(size_t index, void *data, GError **error)
{
    g_autoptr(VercdHasher) hasher = vercd_hasher_new();
    Hashing hashing = *(Hashing *)data;
    hashing.hasher = hasher;
    g_autoptr(VercdBatch) memos = vercd_batch_new();
    for (size_t i = index * hashing.batch; i < MIN((index + 1) * hashing.batch, hashing.files->len);
         i++) {
        VercdNode *file = hashing.files->pdata[i];
        bool is_memorable = hashing.stamps != NULL && is_settled(file);
        if (!read_file(file, &file->checksum, hash_part, &hashing, error))
            return false;
        file->id = vercd_hasher_finish(hasher);
        Memo memo = {file->stamp, file->checksum, file->id};
        if (is_memorable)
            vercd_batch_put(memos, vercd_slice(file->path), VERCD_SLICE_OF(memo));
    }
    if (hashing.stamps != NULL)
        vercd_db_write(hashing.stamps, memos, NULL);
    return true;
}

bool vercd_scan_hash(VercdNode *top, VercdDb *stamps, const char *label, VercdProgress *progress,
                     GError **error)
{
    g_autoptr(GPtrArray) nodes = vercd_node_flatten(top, NULL);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (guint i = 0; i < nodes->len; i++)
        if (((VercdNode *)nodes->pdata[i])->path != NULL)
            g_ptr_array_add(files, nodes->pdata[i]);
    if (stamps != NULL && files->len > 0)
        recall_ids(stamps, files);
    uint64_t total = 0;
    for (guint i = 0; i < files->len; i++)
        total += ((VercdNode *)files->pdata[i])->size;
    vercd_progress_begin(progress, total, "bytes", "Hashing %s", label);
    Hashing hashing = {files, CLAMP(files->len / 256, 1, BATCH), stamps, progress};
    unsigned threads =
        total < PART && files->len < BATCH ? 1 : CLAMP(g_get_num_processors(), 2, 16);
    return vercd_parallel((files->len + hashing.batch - 1) / hashing.batch, threads, hash_batch,
                          &hashing, error);
}
