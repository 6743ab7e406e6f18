/* meta/lifecycle.h: what people do with a version once it exists. Each function commits one entry,
 * or none if nothing would change, and fails with VERCD_ERROR_CONFLICT if a rule forbids it. A ref
 * is ARTIFACT/vN or a release. Thread-safe. */
#pragma once
#include "meta/meta.h"

#define VERCD_ANNOTATIONS_LIMIT VERCD_MIB

/* A tag that another version of the name has moves. */
bool vercd_lifecycle_tag(VercdMeta *meta, const char *ref, const char *tag, bool remove,
                         GError **error);
/* changes may have "description", and "values": an object of strings, with null to remove one. */
bool vercd_lifecycle_annotate(VercdMeta *meta, const char *ref, const json_t *changes,
                              GError **error);
/* name is NAMESPACE/NAME, and number MAJOR.MINOR. Returns the release's ref. */
char *vercd_lifecycle_promote(VercdMeta *meta, const char *ref, const char *name,
                              const char *number, GError **error);
/* Makes versions (an array of records) "active", "deprecated", "retired" or "deleted", all or none.
 */
bool vercd_lifecycle_set(VercdMeta *meta, const json_t *versions, const char *lifecycle,
                         GError **error);
