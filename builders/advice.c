#include "builders/advice.h"

#include "meta/guess.h"
#include "meta/ref.h"
#include "meta/version.h"

static const char *guess_defined(const VercdSpec *spec, const char *artifact)
{
    g_autofree const char **defined = g_new0(const char *, spec->items->len + 1);
    for (guint i = 0; i < spec->items->len; i++)
        defined[i] = ((VercdSpecItem *)spec->items->pdata[i])->artifact;
    return vercd_guess_artifact(artifact, defined);
}

void vercd_advise_on_ref(const VercdProject *project, const char *text, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, NULL);
    const char *defined = ref && project->spec ? guess_defined(project->spec, ref->artifact) : NULL;
    if (defined != NULL && ref->selector == NULL)
        vercd_guess_offer(defined, error);
    else
        vercd_guess_ref(project->workshop->meta, text, error);
}

static void add_variables(json_t *variables, const char *prefix, json_t *declared)
{
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (declared, name, unused) {
        g_autofree char *variable = vercd_spec_variable(prefix, name);
        json_object_set_new(variables, variable, json_true());
    }
}

/* The shell would put nothing in their place. ${NAME:-default} expects that, and is not matched. */
static void check_variables(const VercdProject *project, const VercdSpecItem *item, const char *key,
                            const GRegex *use)
{
    g_autoptr(json_t) variables = json_object();
    add_variables(variables, "VERCD_IN_", json_object_get(item->fields, "inputs"));
    add_variables(variables, "VERCD_PARAM_", json_object_get(item->fields, "params"));
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(use, vercd_json_text(item->fields, key), 0, &match);
         g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (json_object_get(variables, name) != NULL)
            continue;
        json_object_set_new(variables, name, json_true());
        g_autoptr(GError) doubt = NULL;
        vercd_error_set(&doubt, VERCD_ERROR_INVALID,
                        "%s uses $%s, which will be empty; check it against the names under '%s'",
                        key, name, g_str_has_prefix(name, "VERCD_IN_") ? "inputs" : "params");
        vercd_spec_blame(project->spec, item, key, NULL, &doubt);
        vercd_progress_note(project->progress, "warning: %s", doubt->message);
    }
}

/* Another repository may yet register them. */
static void check_metrics(const VercdProject *project, const VercdSpecItem *item)
{
    size_t index = 0;
    json_t *check = NULL;
    json_array_foreach (json_object_get(item->fields, "checks"), index, check) {
        const char *name = vercd_json_string(check, "in");
        if (name == NULL || vercd_spec_find(project->spec, name) != NULL)
            continue;
        g_autoptr(json_t) artifact = vercd_artifact_get(project->workshop->meta, name, NULL);
        if (artifact != NULL)
            continue;
        g_autoptr(GError) doubt = NULL;
        vercd_error_set(
            &doubt, VERCD_ERROR_NOT_FOUND,
            "a check is in %s, which is neither defined nor registered, so it will fail", name);
        vercd_spec_blame(project->spec, item, "checks", NULL, &doubt);
        vercd_progress_note(project->progress, "warning: %s", doubt->message);
    }
}

void vercd_advise(const VercdProject *project)
{
    g_autoptr(GRegex) use = g_regex_new(
        "\\$(?|(VERCD_(?:IN|PARAM)_\\w+)|\\{(VERCD_(?:IN|PARAM)_\\w+)\\})", G_REGEX_RAW, 0, NULL);
    for (guint i = 0; i < project->drafts->len; i++) {
        const VercdSpecItem *item = ((VercdDraft *)project->drafts->pdata[i])->item;
        if (item == NULL)
            continue;
        check_variables(project, item, "run", use);
        check_variables(project, item, "validate", use);
        check_metrics(project, item);
    }
}
