#include "api/validating.h"

#include "builders/baseline.h"
#include "builders/remeasure.h"
#include "meta/ref.h"

/* A version to validate, as the catalog now has it. */
typedef struct {
    json_t *version, *recipe, *bindings;
} Candidate;

static void clear_candidate(Candidate *self)
{
    json_decref(self->version);
    json_decref(self->recipe);
    json_decref(self->bindings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Candidate, clear_candidate)

static bool load_candidate(VercdMeta *meta, const char *ref, Candidate *self, GError **error)
{
    self->version = vercd_version_get(meta, ref, error);
    if (self->version == NULL || !vercd_version_check_kept(self->version, error))
        return false;
    if (vercd_is_release(ref))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s is a release, which passed before it was made; to judge its model "
                          "again, run 'vercd validate %s'",
                          ref, vercd_json_text(self->version, "model"));
    self->recipe = vercd_version_recipe(meta, self->version, VERCD_FETCH, error);
    self->bindings = json_array();
    size_t index = 0;
    json_t *check = NULL;
    json_array_foreach (json_object_get(self->recipe, "checks"), index, check)
        if (json_array_append_new(self->bindings,
                                  vercd_baseline_bind(meta, self->version, check, error)) != 0)
            return false;
    return self->recipe != NULL;
}

/* Registers the metrics that the candidate's baselines lack. */
static bool remeasure(const VercdCall *call, const Candidate *candidate, GError **error)
{
    size_t index = 0;
    json_t *binding = NULL;
    json_array_foreach (candidate->bindings, index, binding) {
        const json_t *wanted = json_object_get(binding, "remeasure");
        if (wanted == NULL)
            continue;
        g_autofree char *ref = vercd_remeasure(
            &call->daemon->workshop, vercd_json_text(binding, "version"),
            vercd_json_text(wanted, "alias"), vercd_json_text(wanted, "model"), error);
        if (ref == NULL) {
            g_prefix_error(error,
                           "cannot measure the baseline %s: ", vercd_json_text(wanted, "model"));
            return false;
        }
        vercd_json_set_string(binding, "baseline_version", ref);
        json_object_del(binding, "remeasure");
    }
    return true;
}

/* Adds to a set the unbuilt versions that hold the numbers for the candidate's checks. */
static void add_holders(VercdMeta *meta, const Candidate *candidate, json_t *set)
{
    size_t index = 0;
    json_t *binding = NULL;
    json_array_foreach (candidate->bindings, index, binding) {
        for (const char *const *key = VERCD_KEYS("version", "baseline_version"); *key; key++) {
            const char *ref = vercd_json_string(binding, *key);
            g_autoptr(json_t) holder = ref ? vercd_version_get(meta, ref, NULL) : NULL;
            if (holder && !vercd_version_is_built(holder) && vercd_version_is_kept(holder))
                json_object_set_new(set, ref, json_true());
        }
    }
}

json_t *vercd_call_list_validation_needs(const VercdCall *call, const char *const *refs,
                                         GError **error)
{
    VercdMeta *meta = call->daemon->workshop.meta;
    g_autoptr(json_t) needs = json_object();
    for (; *refs; refs++) {
        g_auto(Candidate) candidate = {0};
        if (!load_candidate(meta, *refs, &candidate, error))
            return NULL;
        if (!vercd_version_is_built(candidate.version) ||
            json_object_get(candidate.recipe, "validate"))
            json_object_set_new(needs, *refs, json_true());
        add_holders(meta, &candidate, needs);
    }
    return vercd_json_keys(needs);
}

/* Registers what its checks need, which runs nothing, so that one question can cover it all. */
static bool prepare(const VercdCall *call, const char *ref, GError **error)
{
    g_auto(Candidate) candidate = {0};
    return load_candidate(call->daemon->workshop.meta, ref, &candidate, error) &&
           remeasure(call, &candidate, error);
}

static bool permit(const VercdCall *call, const char *ref, GError **error)
{
    g_auto(Candidate) candidate = {0};
    g_autoptr(GError) problem = NULL;
    if (!load_candidate(call->daemon->workshop.meta, ref, &candidate, error))
        return false;
    if (json_object_get(candidate.recipe, "validate") == NULL ||
        vercd_call_permit(call, candidate.version, candidate.recipe, &problem))
        return true;
    return problem->code != VERCD_ERROR_UNTRUSTED
               ? vercd_propagate(error, &problem)
               : vercd_fail(error, problem->code,
                            "the recipe of %s (from %s) has not been accepted on this machine; run "
                            "'vercd validate %s' to see and accept it",
                            ref, vercd_json_text(candidate.version, "by"), ref);
}

/* A recipe that fails is left for the steps to find. *failure, if given, then gets the reason. */
static bool build(const VercdCall *call, const char *const *refs, char **failure, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (vercd_call_build(call, refs, &problem))
        return true;
    if (!vercd_error_is(problem, VERCD_ERROR_BUILD_FAILED))
        return vercd_propagate(error, &problem);
    if (failure != NULL)
        *failure = g_strdup(problem->message);
    return true;
}

static bool build_holders(const VercdCall *call, const Candidate *candidate, GError **error)
{
    g_autoptr(json_t) holders = json_object();
    add_holders(call->daemon->workshop.meta, candidate, holders);
    const char *ref = NULL;
    json_t *unused = NULL;
    json_object_foreach (holders, ref, unused)
        if (!build(call, VERCD_KEYS(ref), NULL, error))
            return false;
    return true;
}

/* Baselines are bound only now, since the verdicts before this one can move them. */
static json_t *validate(const VercdCall *call, const char *ref, GError **error)
{
    VercdDaemon *daemon = call->daemon;
    g_autofree char *failure = NULL;
    g_auto(Candidate) candidate = {0};
    if (!build(call, VERCD_KEYS(ref), &failure, error) ||
        !vercd_meta_catch_up(daemon->workshop.meta, error) ||
        !load_candidate(daemon->workshop.meta, ref, &candidate, error) ||
        (failure == NULL &&
         !(remeasure(call, &candidate, error) && build_holders(call, &candidate, error))))
        return NULL;
    if (vercd_json_is(candidate.version, "state", "aborted")) {
        vercd_version_fail_ended(candidate.version, error);
        return NULL;
    }
    VercdValidation validation = {&daemon->workshop,
                                  candidate.version,
                                  candidate.recipe,
                                  candidate.bindings,
                                  failure,
                                  json_object_get(call->arguments, "env"),
                                  vercd_scheduler_slots(daemon->scheduler),
                                  call->progress};
    return vercd_validator_run(daemon->validator, &validation, error);
}

json_t *vercd_call_validate(const VercdCall *call, const char *const *refs, GError **error)
{
    g_autoptr(json_t) arguments = json_copy((json_t *)call->arguments);
    json_object_del(arguments, "detach");
    VercdCall waiting = {call->daemon, arguments, call->progress};
    if (!vercd_meta_prepare_to_write(call->daemon->workshop.meta, error))
        return NULL;
    for (const char *const *ref = refs; *ref; ref++)
        if (!prepare(call, *ref, error))
            return NULL;
    for (const char *const *ref = refs; *ref; ref++)
        if (!permit(&waiting, *ref, error))
            return NULL;
    /* All at once, so that the builds of a sweep run side by side. */
    g_autoptr(json_t) needs = vercd_call_list_validation_needs(call, refs, error),
                      reports = json_array();
    g_autofree const char **needed = vercd_json_strings(needs);
    if (needs == NULL || !build(&waiting, needed, NULL, error))
        return NULL;
    json_object_del(arguments, "retry");
    bool passed = true;
    for (; *refs; refs++) {
        json_t *report = validate(&waiting, *refs, error);
        if (report == NULL) {
            g_prefix_error(error, "%s got no verdict: ", *refs);
            return NULL;
        }
        passed &= vercd_json_bool(report, "passed");
        vercd_json_set_string(report, "ref", *refs);
        json_array_append_new(reports, report);
    }
    return json_pack("{sb sO}", "passed", passed, "versions", reports);
}
