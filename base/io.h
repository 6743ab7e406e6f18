/* base/io.h: files and descriptors. Everything is opened close-on-exec. */
#pragma once
#include "base/error.h"

#include <dirent.h>
#include <stdint.h>

#define VERCD_KIB ((uint64_t)1 << 10)
#define VERCD_MIB ((uint64_t)1 << 20)
#define VERCD_GIB ((uint64_t)1 << 30)

/* Closes *fd unless it is -1, and sets it to -1. errno is kept. */
void vercd_close(int *fd);
#define vercd_autofd __attribute__((cleanup(vercd_close)))
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* These three go on after EINTR and short transfers, and fail with errno set. */
bool vercd_write_all(int fd, const void *data, size_t size);
bool vercd_pwrite_all(int fd, const void *data, size_t size, uint64_t offset);
/* Returns the count read, which is below size only at the end of the file, or -1. */
ssize_t vercd_pread_all(int fd, void *out, size_t size, uint64_t offset);

/* Read to the end. A NUL, not counted in the size, follows the data. More than limit bytes is
 * VERCD_ERROR_INVALID; a missing file is VERCD_ERROR_NOT_FOUND. name is for messages. */
GBytes *vercd_read_fd(int fd, const char *name, size_t limit, GError **error);
GBytes *vercd_read_file(const char *path, size_t limit, GError **error);
/* A small file, such as those of /proc, as text; NULL if it cannot be read. */
char *vercd_read_text(const char *path);
/* The same for /proc/PID/FILE. */
char *vercd_read_proc(pid_t pid, const char *file);

/* Replaces path in one step with a file that only its owner can read. It is not synced. */
bool vercd_replace_file(const char *path, const void *data, size_t size, GError **error);
bool vercd_make_folder(const char *path, int mode, GError **error);
/* The names in a folder, sorted as bytes, without "." and "..". */
GPtrArray *vercd_list_folder(const char *path, GError **error);
/* Removes path and all below it, read-only folders too. Follows no symlink and enters no other
 * file system. A missing path is no error. */
bool vercd_remove_tree(const char *path, GError **error);

/* The part of path below folder ("" for folder itself), or NULL. Compares text alone. */
const char *vercd_path_below(const char *path, const char *folder);
/* The relative path that leads from folder to path. Both are absolute and clean. */
char *vercd_path_relative(const char *path, const char *folder);
/* Replaces a leading "~". No shell has seen a path that stands in a file or follows "--flag=". */
char *vercd_path_expand_home(const char *path);
/* An absolute path with the symlinks resolved in as much of it as exists. */
char *vercd_path_real(const char *path);
