/* meta/export.h: a built version as a plain tree that other tools can read. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

/* Writes to target, which must be absent or empty, and records that place in the log. A folder
 * appears whole or not at all. In S3 and HDFS a symlink becomes a copy of what it names. */
bool vercd_export(VercdMeta *meta, const json_t *version, VercdStore *target,
                  VercdProgress *progress, GError **error);

/* Records that the versions (KIND/NAME/vN) have a copy of this type at url. Someone who may only
 * read the store is told that it goes unrecorded. */
bool vercd_export_record(VercdMeta *meta, const char *const *refs, const char *type,
                         const char *url, VercdProgress *progress, GError **error);
