/* meta/audit.h: reading stored bytes from the store itself, past cache and replicas, and checking
 * them by SHA-256. Thread-safe.
 *
 * A flaw is {"reason", "path" (if it is in one file), "places": [{"object", "offset", "length"}]}.
 * These functions add to an array of flaws, and fail only if the store could not be asked. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

bool vercd_audit_blob(VercdMeta *meta, const VercdBlob *blob, json_t *flaws, GError **error);
/* The manifest, that it is the tree's, and every file. Progress is counted in bytes. */
bool vercd_audit_tree(VercdMeta *meta, const char *id, VercdProgress *progress, json_t *flaws,
                      GError **error);
/* Only the pinned objects, which are not read: each must still have its tag and its size. */
bool vercd_audit_pins(VercdMeta *meta, const char *id, VercdProgress *progress, json_t *flaws,
                      GError **error);
