/* meta/export.h: a built version as a plain tree that other tools can read. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

/* Writes to target, which must be absent or empty, and records that place in the log. A folder
 * appears whole or not at all. In S3 and HDFS a symlink becomes a copy of what it names. */
bool vercd_export(VercdMeta *meta, const json_t *version, VercdStore *target,
                  VercdProgress *progress, GError **error);

/* Writes one entry, with all below it, to folder/name in S3 or HDFS. Either may be "". Returns the
 * size of each file by its path in folder. A name or a symlink that cannot be copied, as one that
 * leaves the entry, is VERCD_ERROR_INVALID, and nothing is written. */
json_t *vercd_export_entry(VercdTree *tree, const VercdEntry *entry, VercdStore *target,
                           const char *folder, const char *name, VercdProgress *progress,
                           GError **error);

/* Records that the versions (KIND/NAME/vN) have a copy of this type at url. Someone who may only
 * read the store is told that it goes unrecorded. */
bool vercd_export_record(VercdMeta *meta, const char *const *refs, const char *type,
                         const char *url, VercdProgress *progress, GError **error);
