/* builders/downstream.h: drafts, from stored recipes, of all that follows some names. */
#pragma once
#include "builders/draft.h"

/* Replaces the project's drafts with one for the latest of each artifact that follows a name in the
 * request's "refs", directly or not, as the catalog now stands. Each comes after those it follows.
 * warnings gets a key for each thing to tell the user. */
bool vercd_downstream_draft(VercdProject *project, json_t *warnings, GError **error);
