/* meta/verify.h: checking that the store has what the log says, by SHA-256 and past any cache.
 * Thread-safe. Damage is a finding; an error means that the check could not be made.
 *
 * A finding is {"ref", "part", "path", "reason"}. part is "files", "code", or the name of a record
 * such as "recipe"; path is there for one file. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

/* Checks versions (an array of records), or with NULL every version and the log. What a replica has
 * intact is repaired. Returns {"versions", "files", "bytes", "damaged": [FINDING], "repaired":
 * [FINDING]}. */
json_t *vercd_verify(VercdMeta *meta, const json_t *versions, VercdProgress *progress,
                     GError **error);
/* Only that the outside objects that a version pins are as they were. Returns [FINDING]. */
json_t *vercd_verify_pins(VercdMeta *meta, const json_t *version, VercdProgress *progress,
                          GError **error);
