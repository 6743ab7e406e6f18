/* Making versions, and asking about them. */
#include "api/routes.h"
#include "builders/register.h"
#include "meta/describe.h"
#include "meta/listing.h"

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

static json_t *list_versions(const VercdCall *call, GError **error)
{
    return vercd_call_catch_up(call, error)
               ? vercd_listing_make(call->daemon->workshop.meta, call->arguments, error)
               : NULL;
}

static json_t *list_names(const VercdCall *call, GError **error)
{
    json_t *names = vercd_listing_names(call->daemon->workshop.meta,
                                        vercd_json_text(call->arguments, "under"), error);
    return names ? json_pack("{so}", "names", names) : NULL;
}

static json_t *show_version(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error);
    return version
               ? vercd_version_describe(call->daemon->workshop.meta, version, VERCD_FETCH, error)
               : NULL;
}

const VercdRoute VERCD_VERSION_ROUTES[] = {
    {"POST", "/v1/register", register_project}, {"POST", "/v1/add", add_source},
    {"GET", "/v1/versions", list_versions},     {"GET", "/v1/names", list_names},
    {"GET", "/v1/{ref}", show_version},         {0},
};
