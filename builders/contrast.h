/* builders/contrast.h: all that differs between two versions. It builds nothing. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/version.h"

/* A release stands for its model. The result has:
 *
 *   before, after    the two refs
 *   recipe, params   [{"name", "before", "after"}], where a side that lacks it is left out
 *   inputs           the same, with "same_files" if both are built and hold the same
 *   config           {"before", "after" (paths), "lines"}, or null if it does not differ
 *   code, files      as vercd_difference_list gives them, with "lines" for small text in code.
 *                    files is null, and "files_unknown" says why, unless both have theirs
 *   commits          {"before", "after"}, if they differ; that alone is no difference
 *   same             whether nothing is known to differ */
json_t *vercd_contrast(VercdMeta *meta, const json_t *before, const json_t *after, size_t limit,
                       VercdProgress *progress, GError **error);
