#include "meta/census.h"

#include "meta/page.h"

#include <fcntl.h>
#include <string.h>

typedef struct {
    const char *top;
    VercdProgress *progress;
    uint32_t count;
} Census;

static bool count_folder(Census *self, int parent, const char *name, int depth, GError **error)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    g_autoptr(DIR) folder = fd < 0 ? NULL : fdopendir(fd);
    if (folder == NULL) {
        vercd_close(&fd);
        return true;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (++self->count >= VERCD_ENTRY_LIMIT)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s holds more than the %u entries that a version may; split it, or "
                              "put its small files in archives",
                              self->top, VERCD_ENTRY_LIMIT);
        bool may_be_folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
        if (may_be_folder && depth < VERCD_DEPTH_LIMIT &&
            !count_folder(self, fd, entry->d_name, depth + 1, error))
            return false;
    }
    return vercd_progress_add(self->progress, 0, error);
}

bool vercd_census_check(const char *folder, VercdProgress *progress, GError **error)
{
    return count_folder(&(Census){folder, progress}, AT_FDCWD, folder, 0, error);
}
