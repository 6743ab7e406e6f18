/* meta/version.h: finding versions, and reading the records that they refer to. Thread-safe. */
#pragma once
#include "meta/meta.h"

/* The catalog's record of the version that a REF names; with no selector, its latest. It does not
 * catch up. VERCD_ERROR_NOT_FOUND says what does exist. */
json_t *vercd_version_resolve(VercdMeta *meta, const char *text, GError **error);
/* The record of KIND/NAME/vN. */
json_t *vercd_version_get(VercdMeta *meta, const char *ref, GError **error);
/* The record of the artifact or version with this serial number. */
json_t *vercd_version_by_serial(VercdMeta *meta, uint32_t serial, GError **error);
/* The record of an artifact's version by number. */
json_t *vercd_version_numbered(VercdMeta *meta, const char *artifact, int64_t number,
                               GError **error);

bool vercd_version_is_built(const json_t *version);
/* Failed or aborted. */
bool vercd_version_has_ended(const json_t *version);
/* Fails with VERCD_ERROR_BUILD_FAILED, saying why the version ended and what to do. */
bool vercd_version_fail_ended(const json_t *version, GError **error);

/* The version's recipe, checked against its SHA-256 and against the log. */
json_t *vercd_version_recipe(VercdMeta *meta, const json_t *version, VercdWait wait,
                             GError **error);
/* The stored output of its build, or of the build that it reused; empty if there is none. */
GBytes *vercd_version_log(VercdMeta *meta, const json_t *version, VercdWait wait, GError **error);
/* Its files. VERCD_ERROR_INVALID if it is not built. */
VercdTree *vercd_version_tree(VercdMeta *meta, const json_t *version, VercdWait wait,
                              GError **error);

/* The version in a line of a listing. */
json_t *vercd_version_summarize(VercdMeta *meta, const json_t *version);
/* All that is known of it. A recipe that cannot be fetched is left out, with "recipe_error". */
json_t *vercd_version_describe(VercdMeta *meta, const json_t *version, VercdWait wait,
                               GError **error);
