/* From a list of blobs and work tree files to their contents. */
#include "builders/git_private.h"

#include "base/io.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    VercdGit *git;
    char *path;
    unsigned mode;
    uint64_t size;
    enum {
        FROM_BLOB,
        FROM_FILE,
        FROM_SYMLINK,
        FROM_LFS
    } from;
    git_oid id;              /* FROM_BLOB */
    VercdLfsPointer pointer; /* FROM_LFS */
} Listed;

struct VercdGitFiles {
    GArray *listed;
};

static void listed_clear(void *data)
{
    g_free(((Listed *)data)->path);
}

VercdGitFiles *vercd_git_files_new(void)
{
    VercdGitFiles *self = g_new(VercdGitFiles, 1);
    self->listed = g_array_new(FALSE, FALSE, sizeof(Listed));
    g_array_set_clear_func(self->listed, listed_clear);
    return self;
}

void vercd_git_files_free(VercdGitFiles *self)
{
    g_array_unref(self->listed);
    g_free(self);
}

static GBytes *read_blob(const Listed *file, GError **error)
{
    git_odb_object *blob = NULL;
    int status = git_odb_read(&blob, file->git->odb, &file->id);
    if (status != 0) {
        vercd_git_fail_object(file->git, file->path, status, error);
        return NULL;
    }
    return g_bytes_new_with_free_func(git_odb_object_data(blob), git_odb_object_size(blob),
                                      (GDestroyNotify)git_odb_object_free, blob);
}

static GBytes *read_working(const Listed *file, GError **error)
{
    g_autofree char *path = g_build_filename(file->git->top, file->path, NULL);
    if (file->from == FROM_SYMLINK) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target);
        if (length < 0)
            return vercd_fail_errno_null(error, "cannot read %s", path);
        return g_bytes_new_take(g_strndup(target, length), length);
    }
    vercd_autofd int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return vercd_fail_errno_null(error, "cannot read %s", path);
    return vercd_read_fd(fd, path, VERCD_CODE_LIMIT, error);
}

/* The key in VercdGit.contents, through which recipes share one copy of each file. */
static char *content_key(const Listed *file)
{
    if (file->from == FROM_BLOB)
        return g_strconcat("blob ", git_oid_tostr_s(&file->id), NULL);
    if (file->from == FROM_LFS)
        return g_strdup_printf("lfs %s %" G_GUINT64_FORMAT " %d",
                               vercd_hash_hex(file->pointer.hash).text, file->pointer.size,
                               file->pointer.extended);
    return g_strconcat("file ", file->path, NULL);
}

/* Borrowed. */
static GBytes *content_of(const Listed *file, GError **error)
{
    g_autofree char *key = content_key(file);
    GBytes *data = g_hash_table_lookup(file->git->contents, key);
    if (data != NULL)
        return data;
    if (file->from == FROM_BLOB)
        data = read_blob(file, error);
    else if (file->from == FROM_LFS)
        data = vercd_git_lfs_read(file->git, file->path, &file->pointer, error);
    else
        data = read_working(file, error);
    if (data != NULL)
        g_hash_table_insert(file->git->contents, g_steal_pointer(&key), data);
    return data;
}

static bool check_symlink(const Listed *file, GError **error)
{
    if (file->size > 0 && file->size < PATH_MAX) {
        GBytes *target = content_of(file, error);
        if (target == NULL)
            return false;
        gsize size = 0;
        const char *text = g_bytes_get_data(target, &size);
        if (size > 0 && memchr(text, '\0', size) == NULL)
            return true;
    }
    g_autofree char *shown = vercd_git_shown(file->git, file->path);
    return vercd_fail(error, VERCD_ERROR_INVALID,
                      "the symlink %s has a target that no file system takes; remove it with "
                      "'git rm'",
                      shown);
}

static bool add(VercdGitFiles *self, Listed file, GError **error)
{
    if (S_ISLNK(file.mode)) {
        if (!check_symlink(&file, error))
            return false;
    } else if (file.size < VERCD_LFS_POINTER_LIMIT) {
        GBytes *data = content_of(&file, error);
        if (data == NULL)
            return false;
        if (vercd_git_lfs_parse(data, &file.pointer)) {
            file.from = FROM_LFS;
            file.size = file.pointer.size;
        }
    }
    file.path = g_strdup(file.path);
    g_array_append_val(self->listed, file);
    return true;
}

bool vercd_git_files_add_blob(VercdGitFiles *self, VercdGit *git, const char *path, unsigned mode,
                              const git_oid *id, GError **error)
{
    size_t size = 0;
    git_object_t type = GIT_OBJECT_INVALID;
    int status = git_odb_read_header(&size, &type, git->odb, id);
    if (status != 0 || type != GIT_OBJECT_BLOB)
        return vercd_git_fail_object(git, path, status, error);
    return add(self, (Listed){git, (char *)path, mode, size, FROM_BLOB, *id}, error);
}

bool vercd_git_files_add_working(VercdGitFiles *self, VercdGit *git, const char *path,
                                 unsigned mode, const struct stat *status, GError **error)
{
    return add(self,
               (Listed){git, (char *)path, mode, status->st_size,
                        S_ISLNK(status->st_mode) ? FROM_SYMLINK : FROM_FILE},
               error);
}

static bool check_size(const VercdGitFiles *self, const char *asked, GError **error)
{
    const Listed *largest = &g_array_index(self->listed, Listed, 0);
    uint64_t total = 0;
    for (guint i = 0; i < self->listed->len; i++) {
        const Listed *file = &g_array_index(self->listed, Listed, i);
        total += MIN(file->size, VERCD_CODE_LIMIT + 1);
        largest = file->size > largest->size ? file : largest;
    }
    if (total <= VERCD_CODE_LIMIT)
        return true;
    g_autofree char *shown = vercd_git_shown(largest->git, largest->path);
    return vercd_fail(error, VERCD_ERROR_INVALID,
                      "the code in '%s' is larger than the limit of %s, and its largest file is %s "
                      "(%s); list less under 'code', and make data a source",
                      asked, vercd_format_size(VERCD_CODE_LIMIT).text, shown,
                      vercd_format_size(largest->size).text);
}

static void code_file_free(void *data)
{
    VercdCodeFile *file = data;
    g_bytes_unref(file->data);
    g_free(file->path);
    g_free(file);
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp((*(VercdCodeFile *const *)a)->path, (*(VercdCodeFile *const *)b)->path);
}

GPtrArray *vercd_git_files_read(VercdGitFiles *self, const char *path, const char *place,
                                GError **error)
{
    g_autofree char *asked = vercd_printable(*path ? path : ".");
    if (self->listed->len == 0)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "'%s' is not %s; %s", asked, place,
                               strpbrk(path, "*?") ? "name files and folders, not patterns"
                                                   : "check its spelling, or 'git add' and "
                                                     "commit it");
    if (!check_size(self, asked, error))
        return NULL;
    g_autoptr(GPtrArray) files = g_ptr_array_new_full(self->listed->len, code_file_free);
    for (guint i = 0; i < self->listed->len; i++) {
        const Listed *listed = &g_array_index(self->listed, Listed, i);
        GBytes *data = content_of(listed, error);
        if (data == NULL)
            return NULL;
        VercdCodeFile *file = g_new(VercdCodeFile, 1);
        file->path = vercd_git_join(listed->git->prefix, listed->path);
        file->type = listed->mode & S_IXUSR ? VERCD_CODE_EXECUTABLE : VERCD_CODE_FILE;
        if (S_ISLNK(listed->mode))
            file->type = VERCD_CODE_SYMLINK;
        file->data = g_bytes_ref(data);
        g_ptr_array_add(files, file);
    }
    g_ptr_array_sort(files, compare_paths);
    return g_steal_pointer(&files);
}
