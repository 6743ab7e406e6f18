/* builders/register.h: making versions, in one atomic step. Thread-safe.
 *
 * A request has "folder" (the caller's working folder), "env" (the caller's variables), and may
 * have "dry_run" and "take_over". The result is {"versions": [{"ref", "new", "experiment", "state",
 * "reasons": [...]}], "dry_run"}. */
#pragma once
#include "builders/draft.h"

/* From vercd.yaml. The request may also have "refs", "set", "rev", "dirty" and "fresh"; and
 * "checkout" (the user's own, or null), if "folder" lies in a private clone.
 * With "downstream" it is from the stored recipes of all that follows "refs" instead. */
json_t *vercd_register(const VercdWorkshop *workshop, const json_t *request,
                       VercdProgress *progress, GError **error);
/* From drafts that the caller made. */
json_t *vercd_register_project(VercdProject *project, GError **error);
/* From data. The request also has "artifact", "path" or "url", and may have "copy" and
 * "description". */
json_t *vercd_register_source(const VercdWorkshop *workshop, const json_t *request,
                              VercdProgress *progress, GError **error);
