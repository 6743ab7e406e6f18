#include "api/building.h"

#include "api/watch.h"
#include "base/text.h"
#include "builders/logs.h"
#include "builders/plan.h"
#include "builders/shell.h"
#include "meta/version.h"

VercdAsker vercd_call_asker(const VercdCall *call, json_t *env)
{
    json_object_update(env, json_object_get(call->arguments, "env"));
    const char *who = vercd_json_string(call->arguments, "who");
    return (VercdAsker){who ? who : "a request", env, false,
                        call->daemon->settings->trust_store ||
                            vercd_json_bool(call->arguments, "trust_store"),
                        vercd_json_bool(call->arguments, "retry")};
}

static bool is_accepted(const VercdCall *call, const char *key)
{
    return vercd_trust_has(call->daemon->workshop.trust, key) ||
           vercd_json_bool(call->arguments, "yes") ||
           vercd_json_contains(json_object_get(call->arguments, "accept"), key);
}

/* Records an acceptance, and for later reads the tools of this command. */
static bool accept_recipe(const VercdCall *call, const VercdAsker *asker, const json_t *version,
                          const json_t *recipe, GError **error)
{
    const VercdWorkshop *workshop = &call->daemon->workshop;
    const char *key = vercd_trust_key(version);
    if (!is_accepted(call, key))
        return true;
    g_autofree char *checkout =
        vercd_trust_has(workshop->trust, key)
            ? NULL
            : vercd_shell_find_checkout(workshop->meta, version, call->arguments);
    return vercd_trust_grant(workshop->trust, key, recipe, asker->env, checkout, error);
}

bool vercd_call_permit(const VercdCall *call, const json_t *version, const json_t *recipe,
                       GError **error)
{
    const VercdWorkshop *workshop = &call->daemon->workshop;
    g_autoptr(json_t) env = json_object();
    VercdAsker asker = vercd_call_asker(call, env);
    return (vercd_trust_has(workshop->trust, vercd_trust_key(version)) ||
            accept_recipe(call, &asker, version, recipe, error)) &&
           vercd_plan_permit(workshop, version, recipe, &asker, error);
}

static bool accept_steps(const VercdCall *call, const VercdAsker *asker, const GPtrArray *steps,
                         GError **error)
{
    for (guint i = 0; i < steps->len; i++) {
        const VercdPlanStep *step = steps->pdata[i];
        /* To wait for another machine's build runs nothing here. */
        if (!accept_recipe(call, asker, step->version, step->recipe, error) ||
            (!vercd_json_is(step->version, "state", "building") &&
             !vercd_plan_permit(&call->daemon->workshop, step->version, step->recipe, asker,
                                error)))
            return false;
    }
    return true;
}

static void show_end_of_log(const VercdCall *call, const char *ref)
{
    g_autoptr(json_t) version = vercd_version_get(call->daemon->workshop.meta, ref, NULL);
    g_autoptr(GBytes) log =
        vercd_json_is(version, "state", "failed")
            ? vercd_logs_read(&call->daemon->workshop, version, VERCD_FETCH, NULL)
            : NULL;
    g_autofree char *tail = log ? vercd_last_lines(log) : NULL;
    /* The error that follows says this too. */
    g_autofree char *cause =
        g_strconcat("vercd: ", vercd_json_text(json_object_get(version, "build"), "error"), NULL);
    if (tail != NULL && g_str_has_suffix(tail, cause))
        tail[strlen(tail) - strlen(cause)] = '\0';
    if (tail != NULL && *g_strchomp(tail) != '\0')
        vercd_progress_note(call->progress, "the log of %s ends:\n%s", ref, tail);
}

bool vercd_call_build(const VercdCall *call, const char *const *refs, GError **error)
{
    g_autoptr(json_t) env = json_object();
    VercdAsker asker = vercd_call_asker(call, env);
    VercdDaemon *daemon = call->daemon;
    g_autoptr(GPtrArray) steps = vercd_scheduler_plan(daemon->scheduler, refs, &asker, error);
    g_autoptr(GPtrArray) jobs = steps && accept_steps(call, &asker, steps, error)
                                    ? vercd_scheduler_start(daemon->scheduler, steps, &asker, error)
                                    : NULL;
    const char *failed = NULL;
    if (jobs == NULL || vercd_json_bool(call->arguments, "detach") ||
        vercd_watch_jobs(daemon->workshop.meta, jobs, call->progress, &failed, error))
        return jobs != NULL;
    if (failed != NULL)
        show_end_of_log(call, failed);
    return false;
}
