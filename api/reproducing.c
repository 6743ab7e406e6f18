#include "api/reproducing.h"

#include "api/building.h"
#include "builders/reproduce.h"
#include "meta/version.h"

static json_t *reproduce(const VercdCall *call, const json_t *version, json_t *recipe,
                         GError **error)
{
    const VercdWorkshop *workshop = &call->daemon->workshop;
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) terms = vercd_trust_terms(workshop->trust, vercd_trust_key(version), recipe,
                                                json_object_get(call->arguments, "env"), &problem);
    json_t *answer = terms
                         ? vercd_reproduce(workshop, vercd_scheduler_slots(call->daemon->scheduler),
                                           version, recipe, terms, call->progress, &problem)
                         : NULL;
    if (vercd_error_is(problem, VERCD_ERROR_GONE))
        return json_pack("{ss sb so}", "ref", ref, "identical", false, "skipped",
                         vercd_json_message(problem->message));
    if (problem != NULL)
        g_propagate_prefixed_error(error, g_steal_pointer(&problem), "%s was not run again: ", ref);
    return answer;
}

json_t *vercd_call_reproduce(const VercdCall *call, const json_t *version, bool upstream,
                             GError **error)
{
    VercdMeta *meta = call->daemon->workshop.meta;
    g_autoptr(json_t) versions = vercd_reproduce_list(meta, version, upstream, error),
                      recipes = json_array(), answers = json_array();
    size_t index = 0;
    json_t *next = NULL;
    json_array_foreach (versions, index, next) {
        g_autoptr(json_t) recipe = vercd_version_recipe(meta, next, VERCD_FETCH, error);
        if (recipe == NULL || !vercd_call_permit(call, next, recipe, error))
            return NULL;
        json_array_append(recipes, recipe);
    }
    bool identical = true;
    json_array_foreach (versions, index, next) {
        json_t *answer = reproduce(call, next, json_array_get(recipes, index), error);
        if (answer == NULL)
            return NULL;
        identical &= vercd_json_bool(answer, "identical");
        json_array_append_new(answers, answer);
    }
    return versions ? json_pack("{sb sO}", "identical", identical, "versions", answers) : NULL;
}
