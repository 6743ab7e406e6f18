/* builders/git.h: the user's repository. Objects are read with libgit2; `git` itself finds the
 * repository and compares the work tree. One thread at a time may use a VercdGit. */
#pragma once
#include "base/error.h"

#define VERCD_CODE_LIMIT ((size_t)1 << 30)

typedef struct VercdGit VercdGit;

/* One file of the code. */
typedef struct {
    char *path; /* from the top of the repository */
    enum {
        VERCD_CODE_FILE,
        VERCD_CODE_EXECUTABLE,
        VERCD_CODE_SYMLINK
    } type;
    GBytes *data; /* the content, or a symlink's target */
} VercdCodeFile;

/* Call once, before any thread starts. */
void vercd_git_init(void);

/* Opens the repository that holds folder, at revision (NULL for HEAD). `git` runs with env. */
VercdGit *vercd_git_open(const char *folder, const char *revision, const char *const *env,
                         GError **error);
void vercd_git_free(VercdGit *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdGit, vercd_git_free)

/* The work tree's top folder, with symlinks resolved. */
const char *vercd_git_top(const VercdGit *self);
const char *vercd_git_commit(const VercdGit *self);
/* The branch that is checked out, or that revision names; NULL if there is none. */
const char *vercd_git_branch(const VercdGit *self);
/* Whether the commit counts as being on branch: it is the one that vercd_git_branch gives or, with
 * no such branch, the commit is in the history of that local branch or of a remote's. */
bool vercd_git_is_on_branch(VercdGit *self, const char *branch);
/* The remote "origin" as HOST/PATH or a folder, the same for its ssh and https forms and without
 * credentials or ".git"; NULL if there is none. */
char *vercd_git_origin(VercdGit *self);
/* The oldest commit along first parents; NULL in a shallow clone. */
char *vercd_git_first_commit(VercdGit *self);
bool vercd_git_has_commit(VercdGit *self, const char *commit);

/* In the rest, a path is clean and runs from the top of the repository, where "" is all of it. It
 * names a file or a folder, and is no pattern. */

/* The committed files at or below path, as VercdCodeFile, sorted. Submodules and LFS pointers are
 * resolved, or refused by name. Nothing there is VERCD_ERROR_NOT_FOUND; more than VERCD_CODE_LIMIT
 * bytes is refused before they are read. */
GPtrArray *vercd_git_committed(VercdGit *self, const char *path, GError **error);
/* The same for the tracked files as they are in the work tree. Those that a sparse checkout left
 * out are as committed, and a merge conflict is refused. */
GPtrArray *vercd_git_working(VercdGit *self, const char *path, GError **error);
/* The tracked paths at or below path that differ from HEAD, staged or not, within submodules too.
 * A submodule that is at another commit than HEAD records is named itself, even for a path inside
 * it. This and the next are sorted, and keep what git first said. */
GPtrArray *vercd_git_changed(VercdGit *self, const char *path, GError **error);
/* The paths at or below path that are neither tracked nor ignored; a folder ends with a slash. */
GPtrArray *vercd_git_untracked(VercdGit *self, const char *path, GError **error);
/* The files at or below path that are not tracked, ignored ones too. */
GPtrArray *vercd_git_others(VercdGit *self, const char *path, GError **error);
