/* meta/describe.h: a version as users are shown it. Thread-safe. */
#pragma once
#include "meta/version.h"

/* The version in a line of a listing. */
json_t *vercd_version_summarize(VercdMeta *meta, const json_t *version);
/* All that is known of it. A record that cannot be fetched is left out, with "recipe_error",
 * "annotations_error" and so on. */
json_t *vercd_version_describe(VercdMeta *meta, const json_t *version, VercdWait wait,
                               GError **error);
