/* Validating. The arguments are those of a build. */
#include "api/validating.h"

static json_t *validate(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error);
    g_autofree const char **refs = vercd_call_refs(versions);
    return versions ? vercd_call_validate(call, refs, error) : NULL;
}

const VercdRoute VERCD_VALIDATION_ROUTES[] = {
    {"POST", "/v1/validate", validate},
    {"POST", "/v1/{ref}/validate", validate},
    {0},
};
