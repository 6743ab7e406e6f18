#include "api/routes.h"

#include "builders/trust.h"
#include "meta/guess.h"
#include "meta/ref.h"
#include "meta/version.h"

const VercdRoute *const VERCD_ROUTE_TABLES[] = {
    VERCD_DAEMON_ROUTES,  VERCD_VERSION_ROUTES,   VERCD_BUILD_ROUTES,
    VERCD_BYTES_ROUTES,   VERCD_LIFECYCLE_ROUTES, VERCD_VALIDATION_ROUTES,
    VERCD_LINEAGE_ROUTES, VERCD_PIPELINE_ROUTES,  VERCD_FILE_ROUTES};

char *vercd_route_pattern(const char *path, char **ref)
{
    const char *start = g_str_has_prefix(path, "/v1/") ? path + strlen("/v1/") : "", *end = start;
    unsigned parts = vercd_artifact_parts(start);
    for (unsigned i = 0; i < parts && end != NULL; i++)
        end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL;
    if (parts == 0 || end == NULL || *end == '\0' || *end == '/')
        return g_uri_escape_string(path, "/", FALSE);
    end += strcspn(end, "/");
    *ref = g_strndup(start, end - start);
    return g_strconcat("/v1/{ref}", end, NULL);
}

const VercdRoute *vercd_route_find(const char *method, const char *pattern)
{
    for (size_t i = 0; i < G_N_ELEMENTS(VERCD_ROUTE_TABLES); i++)
        for (const VercdRoute *route = VERCD_ROUTE_TABLES[i]; route->path; route++)
            if (strcmp(route->method, method) == 0 && strcmp(route->path, pattern) == 0)
                return route;
    return NULL;
}

char *vercd_route_methods(const char *pattern)
{
    GString *methods = g_string_new(NULL);
    for (const char *const *method = VERCD_KEYS("GET", "POST", "PUT", "PATCH", "DELETE"); *method;
         method++)
        if (vercd_route_find(*method, pattern) != NULL)
            g_string_append_printf(methods, "%s%s", methods->len > 0 ? ", " : "", *method);
    return g_string_free(methods, methods->len == 0);
}

bool vercd_route_is_for_readers(const VercdRoute *route)
{
    /* The daemon's identity has digests of its credentials, against which guesses could be tried.
     */
    return strcmp(route->method, "GET") == 0 && strcmp(route->path, "/v1/daemon") != 0;
}

/* Takes value. */
static void set_default(json_t *arguments, const char *key, json_t *value)
{
    g_autoptr(json_t) taken = value;
    if (json_object_get(arguments, key) == NULL)
        json_object_set(arguments, key, taken);
}

void vercd_route_add_defaults(const VercdRoute *route, const VercdSettings *settings,
                              json_t *arguments)
{
    if (strcmp(route->path, "/v1/mount") == 0) {
        g_autofree char *usual = g_canonicalize_filename(settings->mount, NULL);
        set_default(arguments, "default", vercd_json_message(usual));
    }
    if (strcmp(route->path, "/v1/add") == 0 &&
        (json_object_get(arguments, "url") || *vercd_json_text(arguments, "path") == '/'))
        set_default(arguments, "folder", json_string("/"));
    /* These run git and fingerprints. Builds have their own default; see builders/trust.h. */
    if ((strcmp(route->path, "/v1/register") == 0 || strcmp(route->path, "/v1/shell") == 0) &&
        !json_object_get(json_object_get(arguments, "env"), "PATH")) {
        set_default(arguments, "env", json_object());
        g_autoptr(json_t) own = vercd_environment_own();
        json_object_update_missing(json_object_get(arguments, "env"), own);
    }
}

bool vercd_call_catch_up(const VercdCall *call, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (vercd_meta_catch_up(call->daemon->workshop.meta, &problem))
        return true;
    if (!vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE) &&
        !vercd_error_is(problem, VERCD_ERROR_DENIED) &&
        !vercd_error_is(problem, VERCD_ERROR_NO_SPACE))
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
        vercd_guess_ref(meta, *refs, &problem);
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
