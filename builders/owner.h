/* builders/owner.h: which repository a name belongs to. An owner is {"first_commit", "origin",
 * "host", "path"}, as far as they are known; it is empty for a name made with `vercd add`. */
#pragma once
#include "base/json.h"
#include "builders/git.h"

/* git is NULL for `vercd add`. */
json_t *vercd_owner_of(VercdGit *git);
/* True for the repository itself, and for its clones, shallow ones too. */
bool vercd_owner_is(const json_t *owner, VercdGit *git);
char *vercd_owner_describe(const json_t *owner);
