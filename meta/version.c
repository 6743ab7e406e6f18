#include "meta/version.h"

#include "base/text.h"
#include "meta/ref.h"

#include <inttypes.h>
#include <string.h>

json_t *vercd_version_get(VercdMeta *meta, const char *ref, GError **error)
{
    return vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_VERSIONS, ref, error);
}

json_t *vercd_version_numbered(VercdMeta *meta, const char *artifact, int64_t number,
                               GError **error)
{
    g_autofree char *ref = g_strdup_printf("%s/v%" PRId64, artifact, number);
    return vercd_version_get(meta, ref, error);
}

json_t *vercd_version_by_serial(VercdMeta *meta, uint32_t serial, GError **error)
{
    g_autofree char *key = g_strdup_printf("%u", serial);
    g_autoptr(json_t) record =
        vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_SERIALS, key, error);
    if (record == NULL)
        return NULL;
    const char *name = vercd_json_text(record, "name");
    VercdTable table =
        strchr(name, '/') == strrchr(name, '/') ? VERCD_TABLE_ARTIFACTS : VERCD_TABLE_VERSIONS;
    return vercd_catalog_get(vercd_meta_catalog(meta), table, name, error);
}

json_t *vercd_version_resolve(VercdMeta *meta, const char *text, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, error);
    if (ref == NULL)
        return NULL;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) artifact =
        vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_ARTIFACTS, ref->artifact, &problem);
    if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                               "%s does not exist; 'vercd ls' lists what does, and 'vercd "
                               "register' adds what vercd.yaml defines",
                               ref->artifact);
    if (artifact == NULL) {
        vercd_propagate(error, &problem);
        return NULL;
    }
    const char *selector = ref->selector ? ref->selector : "latest";
    bool is_link = strcmp(selector, "latest") == 0 || strcmp(selector, "ready") == 0;
    int64_t number = is_link ? vercd_json_int(artifact, selector) : ref->number;
    if (number > 0 && number <= vercd_json_int(artifact, "last"))
        return vercd_version_numbered(meta, ref->artifact, number, error);
    const char *why = !is_link ? ""
                      : vercd_json_int(artifact, "latest") == 0
                          ? ", since all its versions are experiments"
                          : ", since no version but an experiment is built";
    return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                           "%s has no '%s'%s; 'vercd ls %s' lists its versions", ref->artifact,
                           selector, why, ref->artifact);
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
    return vercd_fail(error, VERCD_ERROR_BUILD_FAILED,
                      "%s %s%s; see 'vercd log %s', and try again with 'vercd build %s'", ref,
                      vercd_json_is(version, "state", "aborted") ? "was " : "failed: ",
                      vercd_json_text(json_object_get(version, "build"), "error"), ref, ref);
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

static GBytes *read_blob(VercdMeta *meta, const json_t *version, const char *key, VercdWait wait,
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

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    const json_t *left = json_object_get(a, key), *right = json_object_get(b, key);
    return left == right || json_equal(left, right);
}

json_t *vercd_version_recipe(VercdMeta *meta, const json_t *version, VercdWait wait, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(GBytes) data = read_blob(meta, version, "recipe", wait, error);
    g_autoptr(json_t) recipe = data ? vercd_json_decode(data, "it", error) : NULL;
    if (recipe == NULL) {
        g_prefix_error(error, "cannot read the recipe of %s: ", ref);
        return NULL;
    }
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
    return json_object_get(builder, "log") ? read_blob(meta, builder, "log", wait, error)
                                           : g_bytes_new("", 0);
}

VercdTree *vercd_version_tree(VercdMeta *meta, const json_t *version, VercdWait wait,
                              GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    if (!vercd_version_is_built(version))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is not built; run 'vercd build %s' first", ref, ref);
    g_autoptr(GError) problem = NULL;
    VercdTree *tree = vercd_meta_open_tree(meta, vercd_json_text(version, "tree"), wait, &problem);
    if (tree == NULL)
        explain(meta, version, &problem, error);
    return tree;
}

static void show_time(json_t *object, const char *key)
{
    if (json_is_number(json_object_get(object, key)))
        vercd_json_set_string(
            object, key,
            vercd_format_time((int64_t)CLAMP(vercd_json_number(object, key), 0, 1e12)).text);
}

json_t *vercd_version_summarize(VercdMeta *meta, const json_t *version)
{
    json_t *summary = json_object();
    vercd_json_copy(summary, version,
                    VERCD_KEYS("ref", "artifact", "number", "state", "validation", "lifecycle",
                               "experiment", "created", "by"));
    show_time(summary, "created");
    g_autoptr(json_t) tree = vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_TREES,
                                               vercd_json_text(version, "tree"), NULL);
    vercd_json_copy(summary, tree, VERCD_KEYS("files", "bytes"));
    return summary;
}

static json_t *list_locations(VercdMeta *meta, const json_t *version, const json_t *recipe)
{
    json_t *locations = json_array(), *location = NULL;
    const json_t *source = json_object_get(recipe, "source");
    if (vercd_json_bool(source, "pinned"))
        json_array_append_new(locations, json_pack("{ss ss}", "type", "pinned", "url",
                                                   vercd_json_text(source, "url")));
    else if (vercd_version_is_built(version) && !vercd_meta_tip(meta).is_replica)
        json_array_append_new(
            locations,
            json_pack("{ss so}", "type", "store", "url",
                      vercd_json_message(vercd_cache_store(vercd_meta_cache(meta))->url)));
    const char *url = NULL;
    json_object_foreach (json_object_get(version, "locations"), url, location) {
        json_t *copy = json_copy(location);
        vercd_json_set_string(copy, "url", url);
        show_time(copy, "time");
        json_array_append_new(locations, copy);
    }
    return locations;
}

json_t *vercd_version_describe(VercdMeta *meta, const json_t *version, VercdWait wait,
                               GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) recipe = vercd_version_recipe(meta, version, wait, &problem);
    if (vercd_error_is(problem, VERCD_ERROR_WOULD_FETCH)) {
        vercd_propagate(error, &problem);
        return NULL;
    }
    json_t *info = vercd_version_summarize(meta, version);
    vercd_json_copy(info, version, VERCD_KEYS("tree", "inputs", "reused_from"));
    if (recipe != NULL)
        json_object_set(info, "recipe", recipe);
    else
        vercd_json_set_string(info, "recipe_error", problem->message);

    json_t *build = json_copy(json_object_get(version, "build"));
    if (vercd_json_is(version, "state", "building")) {
        g_autoptr(json_t) claim = vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_CLAIMS,
                                                    vercd_json_text(version, "key"), NULL);
        json_decref(build);
        build = json_pack("{ss sI}", "host", vercd_json_text(claim, "by"), "started",
                          (json_int_t)vercd_json_int(claim, "time"));
    }
    show_time(build, "started");
    show_time(build, "finished");
    json_object_set_new(info, "build", build ? build : json_null());
    json_object_set_new(info, "locations", list_locations(meta, version, recipe));
    return info;
}
