/* builders/clone.h: a private clone of one branch, and what git says of where it comes from. */
#pragma once
#include "builders/git.h"
#include "builders/workshop.h"

/* Where a checkout's commits are shared: the URL of its origin, or else its own folder. */
char *vercd_clone_upstream(VercdGit *checkout);

/* Makes folder, whose parent exists, a checkout of the "branch" that source's "url" has now, with
 * its history, submodules and LFS objects. git runs with env, and never asks for anything. */
bool vercd_clone_update(const VercdWorkshop *workshop, const char *folder, const json_t *source,
                        const json_t *env, VercdProgress *progress, GError **error);

/* The newest `limit` commits that only one of `earlier` and the clone's commit has: [{"commit",
 * "author", "subject", "dropped" (if that is `earlier`)}]. */
json_t *vercd_clone_commits_since(VercdGit *clone, const char *earlier, unsigned limit,
                                  GError **error);
