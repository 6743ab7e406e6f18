#include "builders/sweep.h"

#include "base/suggest.h"
#include "meta/ref.h"

static const VercdDraft *find_draft(const VercdProject *project, const char *artifact)
{
    for (guint i = 0; i < project->drafts->len; i++)
        if (strcmp(((VercdDraft *)project->drafts->pdata[i])->artifact, artifact) == 0)
            return project->drafts->pdata[i];
    return NULL;
}

static bool check_param(const VercdProject *project, const VercdDraft *draft, const char *param,
                        const char *value, GError **error)
{
    const json_t *params = json_object_get(draft->recipe, "params");
    const char *declared = vercd_json_string(params, param);
    if (declared != NULL) {
        if (strchr(value, ',') != NULL && strpbrk(declared, ", ") == NULL)
            vercd_progress_note(project->progress,
                                "warning: %s gets '%s' as one value; to sweep, give --set for each",
                                param, value);
        return true;
    }
    g_autoptr(json_t) names = vercd_json_keys(params);
    g_autofree const char **known = vercd_json_strings(names);
    const char *meant = vercd_closest(param, known);
    if (meant != NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s declares no param '%s'; did you mean '%s'?", draft->artifact, param,
                          meant);
    return vercd_fail(error, VERCD_ERROR_INVALID,
                      "%s declares no param '%s'; add it under 'params' in %s", draft->artifact,
                      param, project->spec->file);
}

/* Adds to axes: {ARTIFACT: {PARAM: [VALUE...]}}. */
static bool read_setting(const VercdProject *project, const char *text, json_t *axes,
                         GError **error)
{
    const char *colon = strchr(text, ':'), *equals = colon ? strchr(colon, '=') : NULL;
    if (equals == NULL)
        return vercd_fail(error, VERCD_ERROR_USAGE,
                          "--set %s: write KIND/NAME:PARAM=VALUE, as in models/classifier:lr=0.01",
                          text);
    g_autofree char *name = g_strndup(text, colon - text),
                    *param = g_strndup(colon + 1, equals - colon - 1);
    g_autoptr(VercdRef) ref = vercd_ref_parse(name, error);
    if (ref == NULL)
        return false;
    const VercdDraft *draft = ref->selector ? NULL : find_draft(project, ref->artifact);
    if (draft == NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "--set %s: %s is not among what is being registered; check the name",
                          text, name);
    if (!check_param(project, draft, param, equals + 1, error)) {
        g_prefix_error(error, "--set %s: ", text);
        return false;
    }

    if (json_object_get(axes, ref->artifact) == NULL)
        json_object_set_new(axes, ref->artifact, json_object());
    json_t *params = json_object_get(axes, ref->artifact);
    if (json_object_get(params, param) == NULL)
        json_object_set_new(params, param, json_array());
    if (!vercd_json_contains(json_object_get(params, param), equals + 1))
        json_array_append_new(json_object_get(params, param), json_string(equals + 1));
    return true;
}

/* Takes combinations. */
static json_t *multiply(json_t *combinations, const char *artifact, const char *param,
                        const json_t *values)
{
    json_t *product = json_array();
    for (size_t i = 0; i < json_array_size(combinations) * json_array_size(values); i++) {
        json_t *combination =
            json_deep_copy(json_array_get(combinations, i / json_array_size(values)));
        g_autoptr(json_t) one = json_pack("{s{sO}}", artifact, param,
                                          json_array_get(values, i % json_array_size(values)));
        json_object_update_recursive(combination, one);
        json_array_append_new(product, combination);
    }
    json_decref(combinations);
    return product;
}

json_t *vercd_sweep_expand(const VercdProject *project, GError **error)
{
    g_autoptr(json_t) axes = json_object();
    g_autofree const char **settings = vercd_json_strings(json_object_get(project->request, "set"));
    for (const char **text = settings; *text; text++)
        if (!read_setting(project, *text, axes, error))
            return NULL;
    g_autoptr(json_t) combinations = json_pack("[{}]");
    const char *artifact = NULL, *param = NULL;
    json_t *params = NULL, *values = NULL;
    json_object_foreach (axes, artifact, params) {
        json_object_foreach (params, param, values) {
            if (json_array_size(combinations) * json_array_size(values) > VERCD_SWEEP_LIMIT)
                return vercd_fail_null(
                    error, VERCD_ERROR_INVALID,
                    "a sweep may have %d combinations at most; register it in parts",
                    VERCD_SWEEP_LIMIT);
            combinations = multiply(combinations, artifact, param, values);
        }
    }
    return g_steal_pointer(&combinations);
}
