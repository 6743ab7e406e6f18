#include "builders/remeasure.h"

#include "builders/draft.h"
#include "builders/register.h"
#include "meta/version.h"

char *vercd_remeasure(const VercdWorkshop *workshop, const char *metrics, const char *alias,
                      const char *model, GError **error)
{
    g_autoptr(json_t) request = json_pack("{s[s]}", "refs", model),
                      version = vercd_version_get(workshop->meta, metrics, error),
                      recipe = version ? vercd_version_recipe(workshop->meta, version, VERCD_FETCH,
                                                              error)
                                       : NULL;
    g_autoptr(VercdProject) project =
        recipe ? vercd_project_of_followers(workshop, request, NULL, error) : NULL;
    if (project == NULL)
        return NULL;
    project->is_experiment = true;
    VercdDraft *draft =
        vercd_project_add_draft(project, vercd_json_text(version, "artifact"), NULL);
    draft->stored = json_incref(version);
    json_object_update_new(draft->recipe, json_deep_copy(recipe));
    json_object_del(draft->recipe, "inputs");
    json_object_del(json_object_get(draft->recipe, "follows"), alias);
    json_object_update(draft->inputs, json_object_get(recipe, "inputs"));
    vercd_json_set_string(draft->inputs, alias, model);
    g_autoptr(json_t) result = vercd_register_project(project, error);
    return g_strdup(
        vercd_json_string(json_array_get(json_object_get(result, "versions"), 0), "ref"));
}
