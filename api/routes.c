#include "api/routes.h"

#include "meta/ref.h"
#include "meta/version.h"

/* path with "{ref}" in place of a REF, which goes into arguments. */
static char *take_ref(const char *path, json_t *arguments)
{
    const char *start = g_str_has_prefix(path, "/v1/") ? path + strlen("/v1/") : "", *end = start;
    unsigned parts = vercd_artifact_parts(start);
    for (unsigned i = 0; i < parts && end != NULL; i++)
        end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL;
    if (parts == 0 || end == NULL)
        return g_strdup(path);
    end += strcspn(end, "/");
    g_autofree char *ref = g_strndup(start, end - start);
    json_object_del(arguments, "refs");
    vercd_json_set_string(arguments, "ref", ref);
    return g_strconcat("/v1/{ref}", end, NULL);
}

const VercdRoute *vercd_route_find(const char *method, const char *path, json_t *arguments,
                                   GError **error)
{
    static const VercdRoute *const TABLES[] = {
        VERCD_DAEMON_ROUTES,  VERCD_VERSION_ROUTES,   VERCD_BUILD_ROUTES,
        VERCD_BYTES_ROUTES,   VERCD_LIFECYCLE_ROUTES, VERCD_VALIDATION_ROUTES,
        VERCD_LINEAGE_ROUTES, VERCD_PIPELINE_ROUTES,  VERCD_FILE_ROUTES};
    g_autofree char *pattern = take_ref(path, arguments);
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++)
        for (const VercdRoute *route = TABLES[i]; route && route->path; route++)
            if (strcmp(route->method, method) == 0 && strcmp(route->path, pattern) == 0)
                return route;
    return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "the daemon has no %s %s", method, path);
}

bool vercd_call_catch_up(const VercdCall *call, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (vercd_meta_catch_up(call->daemon->workshop.meta, &problem))
        return true;
    if (!vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE) &&
        !vercd_error_is(problem, VERCD_ERROR_DENIED))
        return vercd_propagate(error, &problem);
    vercd_progress_note(call->progress, "warning: going by what this machine last knew, since %s",
                        problem->message);
    return true;
}

bool vercd_call_check_refs(const char *const *refs, GError **error)
{
    for (; *refs; refs++) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(VercdRef) ref = vercd_ref_parse(*refs, &problem);
        if (ref == NULL)
            return vercd_fail(error, VERCD_ERROR_USAGE, "%s", problem->message);
    }
    return true;
}

json_t *vercd_call_versions(const VercdCall *call, GError **error)
{
    VercdMeta *meta = call->daemon->workshop.meta;
    g_autofree const char **several = vercd_json_strings(json_object_get(call->arguments, "refs"));
    const char *const *refs =
        several[0] ? several : (const char *[]){vercd_json_text(call->arguments, "ref"), NULL};
    if (!vercd_call_check_refs(refs, error) || !vercd_call_catch_up(call, error))
        return NULL;
    g_autoptr(json_t) versions = json_array();
    for (; *refs; refs++) {
        g_autoptr(GError) problem = NULL;
        if (json_array_append_new(versions, vercd_version_resolve(meta, *refs, &problem)) == 0)
            continue;
        /* Only the store can say that something does not exist. */
        if (!vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) || vercd_meta_check_health(meta, error))
            vercd_propagate(error, &problem);
        return NULL;
    }
    return g_steal_pointer(&versions);
}

json_t *vercd_call_version(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error);
    return json_incref(json_array_get(versions, 0));
}

const char **vercd_call_refs(const json_t *versions)
{
    const char **refs = g_new0(const char *, json_array_size(versions) + 1);
    for (size_t i = 0; i < json_array_size(versions); i++)
        refs[i] = vercd_json_text(json_array_get(versions, i), "ref");
    return refs;
}
