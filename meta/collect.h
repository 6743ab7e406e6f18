/* meta/collect.h: removing from the store what no version needs. Any machine may do so while others
 * read and write. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

#define VERCD_COLLECT_MIN_AGE 86400

/* An object that no entry has referred to may be an upload under way, and is spared until it is
 * min_age seconds old. Nothing is deleted unless all that is needed could be told. Returns
 * {"dry_run", "removed", "repacked", "spared", "kept"}, the last four as {"objects", "bytes"}, and
 * "freed", the bytes by which the store shrinks. */
json_t *vercd_collect(VercdMeta *meta, double min_age, bool dry_run, VercdProgress *progress,
                      GError **error);
