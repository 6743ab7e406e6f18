/* builders/git_private.h: what the parts of the git reader share. A path here runs from the top of
 * the VercdGit that comes with it, which may be a submodule. */
#pragma once
#include "base/hash.h"
#include "builders/git.h"

#include <git2.h>
#include <sys/stat.h>

#define VERCD_GIT_HEX_LENGTH 40
#define VERCD_GIT_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_odb_object, git_odb_object_free)

typedef struct VercdGitWork VercdGitWork;

struct VercdGit {
    char **env;
    char *top;
    char *common; /* the .git folder that its worktrees share */
    char *prefix; /* its path in the outermost repository; "" for that one */
    char *commit;
    char *branch;
    bool shallow;
    git_odb *odb;
    GHashTable *answers;    /* a git command to its output */
    GHashTable *contents;   /* see git_files.c */
    GHashTable *submodules; /* path to VercdGit */
    GHashTable *settings;   /* NULL until it is needed */
    VercdGitWork *work;     /* NULL until it is needed */
};

/* git.c */

/* Runs git at the top of the work tree. */
GBytes *vercd_git_run(const VercdGit *self, const char *const *args, GError **error);
/* The same for output whose records each end with a NUL. */
GPtrArray *vercd_git_records(const VercdGit *self, const char *const *args, GError **error);
/* Borrowed; NULL if it is not set. name is in lower case. */
const char *vercd_git_setting(VercdGit *self, const char *name);
/* Either may be "". */
char *vercd_git_join(const char *folder, const char *name);
/* path from the top of the outermost repository, made safe to show. */
char *vercd_git_shown(const VercdGit *self, const char *path);
/* As lstat, but st_mode is 0 where nothing is, or where a symlink lies on the way. */
bool vercd_git_stat(const VercdGit *self, const char *path, struct stat *status, GError **error);
bool vercd_git_is_checked_out(const VercdGit *self, const char *submodule);
/* Borrowed, and open at its own HEAD. commit, unless NULL, must be in it. */
VercdGit *vercd_git_submodule(VercdGit *self, const char *path, const char *commit, GError **error);
/* Explains the status that libgit2 gave for the object of path; 0 means that the object was read
 * and is malformed. Returns false. */
bool vercd_git_fail_object(const VercdGit *self, const char *path, int status, GError **error);

/* git_files.c: files are listed first, so that too much code is refused before it is read. */

typedef struct VercdGitFiles VercdGitFiles;

VercdGitFiles *vercd_git_files_new(void);
void vercd_git_files_free(VercdGitFiles *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdGitFiles, vercd_git_files_free)
/* mode is one of git's, for a file or a symlink. */
bool vercd_git_files_add_blob(VercdGitFiles *self, VercdGit *git, const char *path, unsigned mode,
                              const git_oid *id, GError **error);
bool vercd_git_files_add_working(VercdGitFiles *self, VercdGit *git, const char *path,
                                 unsigned mode, const struct stat *status, GError **error);
/* Gives sorted VercdCodeFile. path is what was asked for, and place says where, for messages. */
GPtrArray *vercd_git_files_read(VercdGitFiles *self, const char *path, const char *place,
                                GError **error);

/* git_lfs.c */

/* A pointer is smaller than this. */
#define VERCD_LFS_POINTER_LIMIT 1024

typedef struct {
    VercdHash hash;
    uint64_t size;
    bool extended; /* a program has to turn the object into the content */
} VercdLfsPointer;

/* False if data is no pointer. */
bool vercd_git_lfs_parse(GBytes *data, VercdLfsPointer *pointer);
GBytes *vercd_git_lfs_read(VercdGit *self, const char *path, const VercdLfsPointer *pointer,
                           GError **error);

/* git_work.c */

void vercd_git_work_free(VercdGitWork *self);
