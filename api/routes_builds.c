/* Building, aborting, logs and shells.
 *
 * A build takes "env" and "folder" (the caller's), and may have "who", "retry", "detach",
 * "trust_store", and the recipes to accept: "accept" (their keys) or "yes" (all). */
#include "api/routes.h"
#include "api/watch.h"
#include "builders/logs.h"
#include "builders/plan.h"
#include "builders/shell.h"
#include "meta/describe.h"

#define SHOWN_LINES 12

static VercdAsker asker_of(const VercdCall *call, json_t *env)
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
    gsize size = 0;
    const char *text = log ? g_bytes_get_data(log, &size) : NULL;
    gsize start = size;
    for (int lines = 0;
         start > 0 && size - start < 4096 && (text[start - 1] != '\n' || ++lines <= SHOWN_LINES);)
        start--;
    g_autofree char *tail = size > 0 ? g_strndup(text + start, size - start) : NULL;
    if (tail != NULL)
        vercd_progress_note(call->progress, "the log of %s ends:\n%s", ref, g_strchomp(tail));
}

static bool build_versions(const VercdCall *call, const VercdAsker *asker, const char *const *refs,
                           GError **error)
{
    VercdDaemon *daemon = call->daemon;
    g_autoptr(GPtrArray) steps = vercd_scheduler_plan(daemon->scheduler, refs, asker, error);
    g_autoptr(GPtrArray) jobs = steps && accept_steps(call, asker, steps, error)
                                    ? vercd_scheduler_start(daemon->scheduler, steps, asker, error)
                                    : NULL;
    const char *failed = NULL;
    if (jobs == NULL || vercd_json_bool(call->arguments, "detach") ||
        vercd_watch_jobs(daemon->workshop.meta, jobs, call->progress, &failed, error))
        return jobs != NULL;
    if (failed != NULL)
        show_end_of_log(call, failed);
    return false;
}

static json_t *summarize(const VercdCall *call, const char *const *refs, GError **error)
{
    g_autoptr(json_t) list = json_array();
    for (; *refs; refs++) {
        g_autoptr(json_t) version = vercd_version_get(call->daemon->workshop.meta, *refs, error);
        if (version == NULL)
            return NULL;
        json_array_append_new(list, vercd_version_summarize(call->daemon->workshop.meta, version));
    }
    return json_pack("{sO}", "versions", list);
}

static json_t *build(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error), env = json_object();
    g_autofree const char **refs = vercd_call_refs(versions);
    VercdAsker asker = asker_of(call, env);
    return versions && build_versions(call, &asker, refs, error) ? summarize(call, refs, error)
                                                                 : NULL;
}

static json_t *plan(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error), env = json_object();
    g_autofree const char **refs = vercd_call_refs(versions);
    VercdAsker asker = asker_of(call, env);
    asker.retry = true;
    asker.with_built = vercd_json_bool(call->arguments, "shell");
    g_autoptr(GPtrArray) steps =
        versions ? vercd_scheduler_plan(call->daemon->scheduler, refs, &asker, error) : NULL;
    return steps ? json_pack("{so}", "steps",
                             vercd_plan_describe(&call->daemon->workshop, steps, &asker))
                 : NULL;
}

static json_t *abort_builds(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error);
    g_autofree const char **refs = vercd_call_refs(versions);
    for (const char **ref = refs; *ref; ref++)
        if (!vercd_scheduler_abort(call->daemon->scheduler, *ref, error))
            return NULL;
    return versions ? summarize(call, refs, error) : NULL;
}

static json_t *send_log(const VercdCall *call, GError **error)
{
    VercdDaemon *daemon = call->daemon;
    g_autoptr(json_t) version = vercd_call_version(call, error);
    if (version == NULL ||
        !vercd_logs_send(&daemon->workshop, daemon->scheduler, version,
                         json_object_get(call->arguments, "follow") != NULL, call->progress, error))
        return NULL;
    g_autoptr(json_t) now =
        vercd_version_get(daemon->workshop.meta, vercd_json_text(version, "ref"), error);
    return now ? vercd_version_summarize(daemon->workshop.meta, now) : NULL;
}

/* The recipe's variables are as able to run a program as its command is, so it must be trusted. */
static bool prepare_shell(const VercdCall *call, const json_t *version, GError **error)
{
    const VercdWorkshop *workshop = &call->daemon->workshop;
    if (json_object_get(version, "code") == NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s is data that was added, and has no build to open",
                          vercd_json_text(version, "ref"));
    g_autoptr(json_t) env = json_object(), inputs = json_array(),
                      recipe = vercd_version_recipe(workshop->meta, version, VERCD_FETCH, error);
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (json_object_get(version, "inputs"), alias, input)
        json_array_append(inputs, input);
    g_autofree const char **refs = vercd_json_strings(inputs);
    VercdAsker asker = asker_of(call, env);
    return recipe &&
           (vercd_trust_has(workshop->trust, vercd_trust_key(version)) ||
            accept_recipe(call, &asker, version, recipe, error)) &&
           vercd_plan_permit(workshop, version, recipe, &asker, error) &&
           build_versions(call, &asker, refs, error);
}

/* Sends the launcher as an event, and keeps the bench until the client leaves. */
static json_t *open_shell(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error), launcher = NULL;
    g_autoptr(VercdBench) bench =
        version && prepare_shell(call, version, error)
            ? vercd_shell_open(&call->daemon->workshop, version, call->arguments, call->progress,
                               &launcher, error)
            : NULL;
    if (bench == NULL)
        return NULL;
    vercd_progress_begin(call->progress, 0, "", "%s", "");
    g_autoptr(GBytes) encoded = vercd_json_encode(launcher);
    vercd_progress_output(call->progress, g_bytes_get_data(encoded, NULL),
                          g_bytes_get_size(encoded));
    while (vercd_progress_add(call->progress, 0, error))
        vercd_sleep(0.1);
    return NULL;
}

const VercdRoute VERCD_BUILD_ROUTES[] = {
    {"POST", "/v1/build", build},        {"POST", "/v1/plan", plan},
    {"POST", "/v1/abort", abort_builds}, {"GET", "/v1/{ref}/log", send_log},
    {"POST", "/v1/shell", open_shell},   {0},
};
