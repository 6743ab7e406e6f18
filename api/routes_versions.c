/* Making versions, and asking about them. */
#include "api/routes.h"
#include "builders/register.h"
#include "meta/describe.h"
#include "meta/ref.h"

static bool check_folder(const VercdCall *call, GError **error)
{
    return g_path_is_absolute(vercd_json_text(call->arguments, "folder")) ||
           vercd_fail(error, VERCD_ERROR_USAGE, "give the working folder as an absolute path");
}

static json_t *register_project(const VercdCall *call, GError **error)
{
    g_autofree const char **refs = vercd_json_strings(json_object_get(call->arguments, "refs"));
    json_t *result =
        check_folder(call, error) && vercd_call_check_refs(refs, error)
            ? vercd_register(&call->daemon->workshop, call->arguments, call->progress, error)
            : NULL;
    /* It may have brought the tools or the secret that a build lacked. */
    vercd_scheduler_forget_faults(call->daemon->scheduler);
    return result;
}

static json_t *add_source(const VercdCall *call, GError **error)
{
    const char *artifact = vercd_json_text(call->arguments, "artifact");
    return check_folder(call, error) && vercd_call_check_refs(VERCD_KEYS(artifact), error)
               ? vercd_register_source(&call->daemon->workshop, call->arguments, call->progress,
                                       error)
               : NULL;
}

/* The start of the keys that "under" selects: nothing, a KIND, or KIND/NAME. */
static char *choose_prefix(const VercdCall *call, GError **error)
{
    g_autofree char *under = g_strdup(vercd_json_text(call->arguments, "under"));
    if (g_str_has_suffix(under, "/"))
        under[strlen(under) - 1] = '\0';
    if (*under == '\0' || g_strv_contains(VERCD_KINDS, under))
        return g_strconcat(under, *under ? "/" : "", NULL);
    g_autoptr(VercdRef) ref =
        vercd_call_check_refs(VERCD_KEYS(under), error) ? vercd_ref_parse(under, error) : NULL;
    g_autofree char *first = ref ? g_strconcat(ref->artifact, "/v1", NULL) : NULL;
    g_autoptr(json_t) version =
        ref ? vercd_version_resolve(call->daemon->workshop.meta, first, error) : NULL;
    return version ? g_strconcat(ref->artifact, "/", NULL) : NULL;
}

static json_t *list_versions(const VercdCall *call, GError **error)
{
    VercdMeta *meta = call->daemon->workshop.meta;
    g_autofree char *prefix = vercd_call_catch_up(call, error) ? choose_prefix(call, error) : NULL;
    g_autoptr(json_t) versions =
        prefix ? vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_VERSIONS, prefix, error)
               : NULL;
    if (versions == NULL)
        return NULL;
    g_autoptr(json_t) artifact = NULL;
    json_t *list = json_array(), *version = NULL;
    size_t index = 0;
    json_array_foreach (versions, index, version) {
        if (!vercd_json_is(artifact, "artifact", vercd_json_text(version, "artifact"))) {
            json_decref(artifact);
            artifact = vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_ARTIFACTS,
                                         vercd_json_text(version, "artifact"), NULL);
        }
        json_t *summary = vercd_version_summarize(meta, version);
        for (const char *const *link = VERCD_KEYS("latest", "ready"); *link; link++)
            json_object_set_new(
                summary, *link,
                json_boolean(vercd_json_int(artifact, *link) == vercd_json_int(version, "number")));
        json_array_append_new(list, summary);
    }
    return json_pack("{so}", "versions", list);
}

static json_t *show_version(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error);
    return version
               ? vercd_version_describe(call->daemon->workshop.meta, version, VERCD_FETCH, error)
               : NULL;
}

const VercdRoute VERCD_VERSION_ROUTES[] = {
    {"POST", "/v1/register", register_project},
    {"POST", "/v1/add", add_source},
    {"GET", "/v1/versions", list_versions},
    {"GET", "/v1/{ref}", show_version},
    {0},
};
