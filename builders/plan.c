#include "builders/plan.h"

#include "builders/recipe.h"
#include "meta/version.h"

typedef struct {
    const VercdWorkshop *workshop;
    const VercdAsker *asker;
    VercdJobFinder find;
    void *data;
    GHashTable *seen;
    GPtrArray *steps;
    char *culprit; /* the version whose step failed */
} Planning;

static void free_step(VercdPlanStep *step)
{
    json_decref(step->version);
    json_decref(step->recipe);
    g_clear_pointer(&step->job, vercd_job_unref);
    g_free(step);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdPlanStep, free_step)

bool vercd_plan_permit(const VercdWorkshop *workshop, const json_t *version, const json_t *recipe,
                       const VercdAsker *asker, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    if (vercd_meta_tip(workshop->meta).is_replica)
        return vercd_fail(error, VERCD_ERROR_REFUSED,
                          "%s is not built, and this store is a replica, which is read-only", ref);
    if (asker->env == NULL && asker->no_build)
        return vercd_fail(
            error, VERCD_ERROR_REFUSED,
            "%s is not built, and reads start no builds here (--no-build); run 'vercd build %s'",
            ref, ref);
    if (asker->env == NULL && json_is_false(json_object_get(recipe, "lazy")))
        return vercd_fail(
            error, VERCD_ERROR_REFUSED,
            "%s is not built, and its recipe says 'lazy: false'; run 'vercd build %s'", ref, ref);
    if (!asker->trust_store && !vercd_trust_has(workshop->trust, vercd_trust_key(version)))
        return vercd_fail(error, VERCD_ERROR_UNTRUSTED,
                          "%s is not built, and its recipe (from %s) has not been accepted on this "
                          "machine; run 'vercd build %s' to see and accept it",
                          ref, vercd_json_text(version, "by"), ref);
    return true;
}

static bool check_step(Planning *self, VercdPlanStep *step, GError **error)
{
    bool is_read = self->asker->env == NULL;
    if (is_read && (step->job != NULL || vercd_json_is(step->version, "state", "building")))
        return true;
    if (!self->asker->retry && step->job == NULL && vercd_version_has_ended(step->version))
        return vercd_version_fail_ended(step->version, error);
    step->recipe = vercd_version_recipe(self->workshop->meta, step->version, VERCD_FETCH, error);
    return step->recipe != NULL &&
           (!is_read ||
            vercd_plan_permit(self->workshop, step->version, step->recipe, self->asker, error));
}

/* The log's rules bound the depth of this recursion, and allow no cycle. */
static bool visit(Planning *self, const char *ref, const char *needed_by, GError **error)
{
    if (!g_hash_table_add(self->seen, g_strdup(ref)))
        return true;
    /* The job first: one that ends in between has then left its outcome in the catalog. */
    g_autoptr(VercdPlanStep) step = g_new0(VercdPlanStep, 1);
    step->job = self->find(self->data, ref);
    step->version = vercd_version_get(self->workshop->meta, ref, error);
    step->needed_by = needed_by;
    if (step->version != NULL && !vercd_version_check_kept(step->version, error)) {
        self->culprit = g_strdup(ref);
        return false;
    }
    if (vercd_version_is_built(step->version) && (needed_by != NULL || !self->asker->with_built))
        return true;
    if (step->version == NULL || !check_step(self, step, error)) {
        self->culprit = g_strdup(ref);
        return false;
    }
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (json_object_get(step->recipe, "inputs"), alias, input)
        if (!visit(self, json_string_value(input), vercd_json_text(step->version, "ref"), error))
            return false;
    g_ptr_array_add(self->steps, g_steal_pointer(&step));
    return true;
}

GPtrArray *vercd_plan_make(const VercdWorkshop *workshop, const char *const *refs,
                           const VercdAsker *asker, VercdJobFinder find, void *data, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func((GDestroyNotify)free_step);
    Planning self = {workshop, asker, find, data, seen, steps};
    for (; *refs; refs++) {
        if (visit(&self, *refs, NULL, error))
            continue;
        g_autofree char *culprit = self.culprit;
        if (strcmp(culprit, *refs) != 0)
            g_prefix_error(error, "%s needs an input that cannot be had: ", *refs);
        return NULL;
    }
    return g_steal_pointer(&steps);
}

static const char *choose_action(VercdMeta *meta, const VercdPlanStep *step, GString *why)
{
    VercdHex key;
    bool has_inputs = vercd_recipe_build_key(meta, step->recipe, &key, NULL);
    g_autoptr(json_t) result = has_inputs ? vercd_catalog_get(vercd_meta_catalog(meta),
                                                              VERCD_TABLE_RESULTS, key.text, NULL)
                                          : NULL;
    g_autoptr(json_t) claim =
        has_inputs ? vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_CLAIMS, key.text, NULL)
                   : NULL;
    if (result != NULL) {
        g_string_printf(why, "%s was built from the same code, settings and input content",
                        vercd_json_text(result, "version"));
        return "reuse";
    }
    if (claim != NULL) {
        g_string_printf(why, "%s is building %s", vercd_json_text(claim, "by"),
                        vercd_json_text(claim, "version"));
        return "wait";
    }
    if (vercd_version_has_ended(step->version))
        g_string_printf(why, "its last build %s",
                        vercd_json_is(step->version, "state", "failed") ? "failed" : "was aborted");
    else if (json_object_get(step->recipe, "fresh") != NULL)
        g_string_assign(why, "it was registered with --fresh");
    else
        g_string_assign(why, has_inputs
                                 ? "no build has had the same code, settings and input content"
                                 : "it is not built; it will reuse a result if its inputs come out "
                                   "as in an earlier build");
    return "run";
}

json_t *vercd_plan_describe(const VercdWorkshop *workshop, const GPtrArray *steps,
                            const VercdAsker *asker)
{
    json_t *lines = json_array();
    for (guint i = 0; i < steps->len; i++) {
        const VercdPlanStep *step = steps->pdata[i];
        g_autoptr(GString) why = g_string_new(NULL);
        const char *action = choose_action(workshop->meta, step, why),
                   *key = vercd_trust_key(step->version);
        json_t *line = json_pack("{ss ss sb ss sO}", "action", action, "why", why->str, "trusted",
                                 asker->trust_store || vercd_trust_has(workshop->trust, key), "key",
                                 key, "recipe", step->recipe);
        vercd_json_copy(line, step->version, VERCD_KEYS("ref", "by"));
        vercd_json_set_string(line, "needed_by", step->needed_by);
        json_array_append_new(lines, line);
    }
    return lines;
}
