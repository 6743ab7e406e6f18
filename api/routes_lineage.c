/* What versions are made of, what depends on them, and how they differ. */
#include "api/routes.h"
#include "builders/contrast.h"
#include "meta/comparison.h"
#include "meta/describe.h"
#include "meta/graph.h"
#include "meta/ref.h"

#define DIFF_PATHS 200
#define COUNT_LIMIT 1000000

/* Leaves *count as it is if the argument is not given. */
static bool read_count(const VercdCall *call, const char *key, size_t *count, GError **error)
{
    const json_t *value = json_object_get(call->arguments, key);
    if (value == NULL)
        return true;
    *count = json_integer_value(value);
    return (*count >= 1 && *count <= COUNT_LIMIT) ||
           vercd_fail(error, VERCD_ERROR_USAGE, "%s must be a whole number from 1 to %d", key,
                      COUNT_LIMIT);
}

static json_t *graph_from(const VercdCall *call, json_t *versions, GError **error)
{
    g_autoptr(json_t) taken = versions;
    return taken ? vercd_graph_upstream(call->daemon->workshop.meta, taken,
                                        vercd_json_bool(call->arguments, "all"), error)
                 : NULL;
}

static json_t *graph_of_one(const VercdCall *call, GError **error)
{
    return graph_from(call, vercd_call_versions(call, error), error);
}

static json_t *graph_of_many(const VercdCall *call, GError **error)
{
    if (json_array_size(json_object_get(call->arguments, "refs")) > 0)
        return graph_of_one(call, error);
    return vercd_call_catch_up(call, error)
               ? graph_from(call, vercd_graph_latest(call->daemon->workshop.meta, error), error)
               : NULL;
}

static json_t *impact(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error);
    return version ? vercd_graph_downstream(call->daemon->workshop.meta, version, error) : NULL;
}

static json_t *diff(const VercdCall *call, GError **error)
{
    g_autofree const char **refs = vercd_json_strings(json_object_get(call->arguments, "refs"));
    if (g_strv_length((char **)refs) != 2)
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "give two refs: before, and after");
    size_t limit = DIFF_PATHS;
    g_autoptr(json_t) versions =
        read_count(call, "limit", &limit, error) ? vercd_call_versions(call, error) : NULL;
    return versions ? vercd_contrast(call->daemon->workshop.meta, json_array_get(versions, 0),
                                     json_array_get(versions, 1), limit, call->progress, error)
                    : NULL;
}

static json_t *compare(const VercdCall *call, GError **error)
{
    const json_t *arguments = call->arguments;
    g_autofree const char **refs = vercd_json_strings(json_object_get(arguments, "refs")),
                          **keys = vercd_json_strings(json_object_get(arguments, "keys"));
    VercdComparison request = {refs, vercd_json_string(arguments, "baseline"), keys,
                               vercd_json_string(arguments, "sort"),
                               vercd_json_bool(arguments, "ascending")};
    if (refs[0] == NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "give the refs to compare");
    if (!read_count(call, "last", &request.last, error) || !vercd_call_check_refs(refs, error) ||
        !vercd_call_check_refs(VERCD_KEYS(request.baseline), error) ||
        !vercd_call_catch_up(call, error))
        return NULL;
    VercdMeta *meta = call->daemon->workshop.meta;
    g_autoptr(GError) problem = NULL;
    json_t *result = vercd_compare(meta, &request, call->progress, &problem);
    /* Only the store can say that something does not exist. */
    if (result == NULL &&
        (!vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) || vercd_meta_check_health(meta, error)))
        vercd_propagate(error, &problem);
    return result;
}

static json_t *describe_artifact(VercdMeta *meta, const json_t *artifact)
{
    const char *name = vercd_json_text(artifact, "artifact");
    int64_t number = vercd_json_int(artifact, "ready");
    g_autofree char *ready = number > 0 ? vercd_ref_format(name, number) : NULL;
    g_autoptr(json_t) latest =
        vercd_version_numbered(meta, name, vercd_json_int(artifact, "latest"), NULL);
    return json_pack("{ss sI so? ss?}", "artifact", name, "versions",
                     (json_int_t)vercd_json_int(artifact, "live"), "latest",
                     latest ? vercd_version_summarize(meta, latest) : NULL, "ready", ready);
}

static json_t *list_artifacts(const VercdCall *call, GError **error)
{
    VercdMeta *meta = call->daemon->workshop.meta;
    g_autoptr(json_t) artifacts =
        vercd_call_catch_up(call, error)
            ? vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_ARTIFACTS, "", error)
            : NULL;
    if (artifacts == NULL)
        return NULL;
    json_t *list = json_array(), *artifact = NULL;
    size_t index = 0;
    json_array_foreach (artifacts, index, artifact)
        if (vercd_json_int(artifact, "live") > 0)
            json_array_append_new(list, describe_artifact(meta, artifact));
    return json_pack("{so}", "artifacts", list);
}

const VercdRoute VERCD_LINEAGE_ROUTES[] = {
    {"GET", "/v1/artifacts", list_artifacts},
    {"GET", "/v1/{ref}/graph", graph_of_one},
    {"GET", "/v1/graph", graph_of_many},
    {"GET", "/v1/{ref}/impact", impact},
    {"GET", "/v1/diff", diff},
    {"GET", "/v1/compare", compare},
    {0},
};
