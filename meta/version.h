/* meta/version.h: finding versions, and reading the records that they refer to. Thread-safe. */
#pragma once
#include "meta/meta.h"

/* The catalog's record of the version that a REF names; with no selector, its latest. It does not
 * catch up. VERCD_ERROR_NOT_FOUND says what does exist. */
json_t *vercd_version_resolve(VercdMeta *meta, const char *text, GError **error);
/* The record of KIND/NAME or production/NAMESPACE/NAME, with errors as above. */
json_t *vercd_artifact_get(VercdMeta *meta, const char *name, GError **error);
/* The record of KIND/NAME/vN, even if it was deleted. */
json_t *vercd_version_get(VercdMeta *meta, const char *ref, GError **error);
/* The record of the artifact or version with this serial number. */
json_t *vercd_version_by_serial(VercdMeta *meta, uint32_t serial, GError **error);
/* The record of an artifact's version by number. */
json_t *vercd_version_numbered(VercdMeta *meta, const char *artifact, int64_t number,
                               GError **error);

/* The versions, but for deleted ones, that take KIND/NAME/vN as an input: [{"ref"}]. */
json_t *vercd_version_dependants(VercdMeta *meta, const char *ref, GError **error);

bool vercd_version_is_built(const json_t *version);
bool vercd_version_is_deleted(const json_t *version);
/* Neither retired nor deleted. */
bool vercd_version_is_kept(const json_t *version);
/* Fails with VERCD_ERROR_GONE, saying by whom, if it is not kept. */
bool vercd_version_check_kept(const json_t *version, GError **error);
/* Failed or aborted. */
bool vercd_version_has_ended(const json_t *version);
/* Fails with VERCD_ERROR_BUILD_FAILED, saying why the version ended and what to do. */
bool vercd_version_fail_ended(const json_t *version, GError **error);

/* The blob that the version has under key. */
GBytes *vercd_version_blob(VercdMeta *meta, const json_t *version, const char *key, VercdWait wait,
                           GError **error);
/* The same for one that holds a JSON object; an empty object if it has no such blob. */
json_t *vercd_version_record(VercdMeta *meta, const json_t *version, const char *key,
                             VercdWait wait, GError **error);
/* The version's recipe, checked against its SHA-256 and against the log. A release's has just "ref"
 * and "inputs". */
json_t *vercd_version_recipe(VercdMeta *meta, const json_t *version, VercdWait wait,
                             GError **error);
/* The stored output of its build, or of the build that it reused; empty if there is none. */
GBytes *vercd_version_log(VercdMeta *meta, const json_t *version, VercdWait wait, GError **error);
/* Its files. VERCD_ERROR_INVALID if it is not built, and VERCD_ERROR_GONE if it is not kept. */
VercdTree *vercd_version_tree(VercdMeta *meta, const json_t *version, VercdWait wait,
                              GError **error);
