/* builders/code.h: the part of a repository that a recipe sees, as a tree. */
#pragma once
#include "base/progress.h"
#include "builders/git.h"
#include "meta/node.h"

/* Adds the files at or below path to top, but for the one at `except`. With dirty, files that
 * differ from the commit are taken from the work tree. */
bool vercd_code_add(VercdNode *top, VercdGit *git, const char *path, const char *except, bool dirty,
                    GError **error);
/* The tracked files at or below path that differ from the commit, but for `except`. */
GPtrArray *vercd_code_changes(VercdGit *git, const char *path, const char *except, GError **error);
/* Writes a tree made by vercd_code_add into folder, which exists and is empty. */
bool vercd_code_write(const VercdNode *top, const char *folder, GError **error);
/* "a, b, c and 4 more". */
char *vercd_code_name_some(const GPtrArray *paths);
