#include "meta/describe.h"

#include "base/text.h"
#include "meta/version.h"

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
                               "experiment", "created", "by", "model", "releases"));
    json_object_set_new(summary, "tags", vercd_json_keys(json_object_get(version, "tags")));
    show_time(summary, "created");
    g_autoptr(json_t) tree = vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_TREES,
                                               vercd_json_text(version, "tree"), NULL);
    if (vercd_version_is_kept(version))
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
    else if (vercd_version_is_built(version) && vercd_version_is_kept(version) &&
             !vercd_meta_tip(meta).is_replica)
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

/* Only VERCD_ERROR_WOULD_FETCH fails the whole. */
static bool add_record(VercdMeta *meta, const json_t *version, const char *key, VercdWait wait,
                       json_t *info, GError **error)
{
    g_autoptr(GError) problem = NULL;
    json_object_set_new(info, key,
                        strcmp(key, "recipe") == 0
                            ? vercd_version_recipe(meta, version, wait, &problem)
                            : vercd_version_record(meta, version, key, wait, &problem));
    if (vercd_error_is(problem, VERCD_ERROR_WOULD_FETCH))
        return vercd_propagate(error, &problem);
    g_autofree char *name = g_strconcat(key, "_error", NULL);
    vercd_json_set_string(info, name, problem ? problem->message : NULL);
    return true;
}

json_t *vercd_version_describe(VercdMeta *meta, const json_t *version, VercdWait wait,
                               GError **error)
{
    g_autoptr(json_t) info = vercd_version_summarize(meta, version);
    vercd_json_copy(info, version, VERCD_KEYS("tree", "inputs", "reused_from", "held_by"));
    for (const char *const *key = VERCD_KEYS("recipe", "annotations", "report", "reproduction");
         *key; key++)
        if (json_object_get(version, *key) != NULL &&
            !add_record(meta, version, *key, wait, info, error))
            return NULL;
    for (const char *const *key = VERCD_KEYS("changed", "reproduced"); *key; key++) {
        json_t *stamp = json_copy(json_object_get(version, *key));
        show_time(stamp, "time");
        json_object_set_new(info, *key, stamp);
    }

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
    json_object_set_new(info, "locations",
                        list_locations(meta, version, json_object_get(info, "recipe")));
    return g_steal_pointer(&info);
}
