/* meta/replica.h: a second, read-only store with the whole log, and the objects of some versions
 * under the same names. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

/* Copies the versions (KIND/NAME/vN) with their recipes, code and logs, and those of all that they
 * were made from. What target has already is left, so a second call resumes. Returns {"objects",
 * "copied", "bytes"}. */
json_t *vercd_replicate(VercdMeta *meta, const char *const *refs, VercdStore *target,
                        VercdProgress *progress, GError **error);
