#include "meta/version.h"

#include "base/text.h"
#include "meta/ref.h"
#include "meta/rules.h"

#include <inttypes.h>
#include <string.h>

json_t *vercd_version_get(VercdMeta *meta, const char *ref, GError **error)
{
    return vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_VERSIONS, ref, error);
}

json_t *vercd_version_numbered(VercdMeta *meta, const char *artifact, int64_t number,
                               GError **error)
{
    g_autofree char *ref = vercd_ref_format(artifact, number);
    return vercd_version_get(meta, ref, error);
}

json_t *vercd_version_by_serial(VercdMeta *meta, uint32_t serial, GError **error)
{
    g_autofree char *key = g_strdup_printf("%u", serial);
    g_autoptr(json_t) record =
        vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_SERIALS, key, error);
    if (record == NULL)
        return NULL;
    return vercd_catalog_get(vercd_meta_catalog(meta), (VercdTable)vercd_json_int(record, "table"),
                             vercd_json_text(record, "name"), error);
}

json_t *vercd_artifact_get(VercdMeta *meta, const char *name, GError **error)
{
    g_autoptr(GError) problem = NULL;
    json_t *artifact =
        vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_ARTIFACTS, name, &problem);
    if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                               "%s does not exist; 'vercd ls' lists what does, and %s", name,
                               vercd_is_release(name)
                                   ? "'vercd promote' makes releases"
                                   : "'vercd register' adds what vercd.yaml defines");
    if (artifact == NULL)
        vercd_propagate(error, &problem);
    return artifact;
}

static bool fail_gone(const json_t *version, VercdError code, GError **error)
{
    const json_t *changed = json_object_get(version, "changed");
    bool is_retired = vercd_json_is(version, "lifecycle", "retired");
    return vercd_fail(
        error, code, "%s was %s by %s at %s%s; 'vercd ls %s' lists the others",
        vercd_json_text(version, "ref"), vercd_json_text(version, "lifecycle"),
        vercd_json_text(changed, "by"), vercd_format_time(vercd_json_int(changed, "time")).text,
        is_retired ? ", so only its record is kept" : "", vercd_json_text(version, "artifact"));
}

json_t *vercd_version_resolve(VercdMeta *meta, const char *text, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, error);
    g_autoptr(json_t) artifact = ref ? vercd_artifact_get(meta, ref->artifact, error) : NULL;
    if (artifact == NULL)
        return NULL;
    const char *selector = ref->selector ? ref->selector : "latest";
    bool is_link = strcmp(selector, "latest") == 0 || strcmp(selector, "ready") == 0;
    int64_t number = is_link ? vercd_json_int(artifact, selector)
                     : ref->number > 0
                         ? ref->number
                         : vercd_json_int(json_object_get(artifact, "tags"), selector);
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) version = vercd_version_numbered(meta, ref->artifact, number, &problem);
    if (vercd_version_is_deleted(version))
        fail_gone(version, VERCD_ERROR_NOT_FOUND, &problem);
    else if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(
            error, VERCD_ERROR_NOT_FOUND, "%s has no '%s'%s; 'vercd ls %s' lists its versions",
            ref->artifact, selector,
            !is_link || (vercd_is_release(ref->artifact) && selector[0] == 'r') ? ""
            : vercd_is_release(ref->artifact) ? ", since all its releases are deprecated"
            : vercd_json_int(artifact, "latest") == 0
                ? ", since all its versions are experiments, or no longer active"
                : ", since no version but an experiment is built, active and free of a failed "
                  "validation",
            ref->artifact);
    return problem == NULL || vercd_propagate(error, &problem) ? g_steal_pointer(&version) : NULL;
}

json_t *vercd_version_dependants(VercdMeta *meta, const char *ref, GError **error)
{
    g_autofree char *prefix = g_strconcat(ref, "/", NULL);
    return vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_DEPENDANTS, prefix, error);
}

bool vercd_version_is_deleted(const json_t *version)
{
    return vercd_json_is(version, "lifecycle", "deleted");
}

bool vercd_version_is_kept(const json_t *version)
{
    return vercd_rules_keep_files(version);
}

bool vercd_version_check_kept(const json_t *version, GError **error)
{
    return vercd_version_is_kept(version) || fail_gone(version, VERCD_ERROR_GONE, error);
}

bool vercd_version_is_built(const json_t *version)
{
    return vercd_json_is(version, "state", "built");
}

bool vercd_version_has_ended(const json_t *version)
{
    return vercd_json_int(version, "ended") > 0;
}

bool vercd_version_fail_ended(const json_t *version, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    bool was_aborted = vercd_json_is(version, "state", "aborted");
    return vercd_fail(error, VERCD_ERROR_BUILD_FAILED,
                      "%s %s%s; see 'vercd log %s', then %stry again with 'vercd build %s'", ref,
                      was_aborted ? "was " : "failed: ",
                      vercd_json_text(json_object_get(version, "build"), "error"), ref,
                      was_aborted ? "" : "commit a fix and run 'vercd register', or ", ref);
}

/* A replica has the whole log but only some objects, so what it lacks was likely never copied. */
static void explain(VercdMeta *meta, const json_t *version, GError **problem, GError **error)
{
    if (vercd_error_is(*problem, VERCD_ERROR_DAMAGED) && vercd_meta_tip(meta).is_replica)
        vercd_error_set(error, VERCD_ERROR_DAMAGED,
                        "this read-only replica lacks %s; run 'vercd replicate' for it from the "
                        "main store (%s)",
                        vercd_json_text(version, "ref"), (*problem)->message);
    else
        vercd_propagate(error, problem);
}

GBytes *vercd_version_blob(VercdMeta *meta, const json_t *version, const char *key, VercdWait wait,
                           GError **error)
{
    VercdBlob blob;
    g_autoptr(GError) problem = NULL;
    GBytes *data = vercd_blob_from_json(json_object_get(version, key), &blob, &problem)
                       ? vercd_blob_read(vercd_meta_cache(meta), &blob, wait, &problem)
                       : NULL;
    if (data == NULL)
        explain(meta, version, &problem, error);
    return data;
}

json_t *vercd_version_record(VercdMeta *meta, const json_t *version, const char *key,
                             VercdWait wait, GError **error)
{
    if (json_object_get(version, key) == NULL)
        return json_object();
    g_autoptr(GBytes) data = vercd_version_blob(meta, version, key, wait, error);
    json_t *record = data ? vercd_json_decode(data, "it", error) : NULL;
    if (record == NULL)
        g_prefix_error(error, "cannot read the %s of %s: ", key, vercd_json_text(version, "ref"));
    return record;
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    const json_t *left = json_object_get(a, key), *right = json_object_get(b, key);
    return left == right || json_equal(left, right);
}

json_t *vercd_version_recipe(VercdMeta *meta, const json_t *version, VercdWait wait, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    if (vercd_version_is_deleted(version) && !vercd_version_check_kept(version, error))
        return NULL;
    g_autoptr(json_t) recipe = vercd_version_record(meta, version, "recipe", wait, error);
    if (recipe == NULL)
        return NULL;
    if (vercd_is_release(ref))
        vercd_json_copy(recipe, version, VERCD_KEYS("ref", "inputs"));
    /* Otherwise an accepted recipe could be run again under another name, or on other inputs. */
    if (!agree(recipe, version, "ref") || !agree(recipe, version, "inputs") ||
        !agree(recipe, version, "code"))
        return vercd_fail_null(error, VERCD_ERROR_DAMAGED,
                               "the recipe of %s does not match its entry in the log", ref);
    return g_steal_pointer(&recipe);
}

GBytes *vercd_version_log(VercdMeta *meta, const json_t *version, VercdWait wait, GError **error)
{
    const char *original = vercd_json_string(version, "reused_from");
    g_autoptr(json_t) builder =
        original ? vercd_version_get(meta, original, error) : json_incref((json_t *)version);
    if (builder == NULL)
        return NULL;
    return json_object_get(builder, "log") ? vercd_version_blob(meta, builder, "log", wait, error)
                                           : g_bytes_new("", 0);
}

VercdTree *vercd_version_tree(VercdMeta *meta, const json_t *version, VercdWait wait,
                              GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    if (!vercd_version_is_built(version))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is not built; run 'vercd build %s' first", ref, ref);
    if (!vercd_version_check_kept(version, error))
        return NULL;
    g_autoptr(GError) problem = NULL;
    VercdTree *tree = vercd_meta_open_tree(meta, vercd_json_text(version, "tree"), wait, &problem);
    if (tree == NULL)
        explain(meta, version, &problem, error);
    return tree;
}
