/* Building, aborting, logs and shells. api/building.h lists the arguments of a build. */
#include "api/reproducing.h"
#include "api/validating.h"
#include "builders/logs.h"
#include "builders/plan.h"
#include "builders/reproduce.h"
#include "builders/shell.h"
#include "meta/describe.h"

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
    g_autoptr(json_t) versions = vercd_call_versions(call, error);
    g_autofree const char **refs = vercd_call_refs(versions);
    return versions && vercd_call_build(call, refs, error) ? summarize(call, refs, error) : NULL;
}

/* With "validate", for all that validating them would run. */
static json_t *plan(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error), env = json_object();
    g_autofree const char **refs = vercd_call_refs(versions);
    bool validates = vercd_json_bool(call->arguments, "validate");
    g_autoptr(json_t) needs =
        versions && validates ? vercd_call_list_validation_needs(call, refs, error) : NULL;
    if (versions == NULL || (validates && needs == NULL))
        return NULL;
    g_autofree const char **needed = vercd_json_strings(needs);
    VercdAsker asker = vercd_call_asker(call, env);
    asker.retry = true;
    asker.with_built = validates || vercd_json_bool(call->arguments, "with_built");
    g_autoptr(GPtrArray) steps =
        vercd_scheduler_plan(call->daemon->scheduler, validates ? needed : refs, &asker, error);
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
    if (version == NULL)
        return NULL;
    const char *ref = vercd_json_text(version, "ref");
    bool follow = vercd_json_bool(call->arguments, "follow");
    if (vercd_json_bool(call->arguments, "validation")
            ? !vercd_validator_send_log(daemon->validator, ref, follow, call->progress, error)
            : !vercd_logs_send(&daemon->workshop, daemon->scheduler, version, follow,
                               call->progress, error))
        return NULL;
    g_autoptr(json_t) now = vercd_version_get(daemon->workshop.meta, ref, error);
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
    g_autoptr(json_t) inputs = json_array(),
                      recipe = vercd_version_recipe(workshop->meta, version, VERCD_FETCH, error);
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (json_object_get(version, "inputs"), alias, input)
        json_array_append(inputs, input);
    g_autofree const char **refs = vercd_json_strings(inputs);
    return recipe && vercd_call_permit(call, version, recipe, error) &&
           vercd_call_build(call, refs, error);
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

static json_t *reproduce(const VercdCall *call, GError **error)
{
    VercdMeta *meta = call->daemon->workshop.meta;
    bool upstream = vercd_json_bool(call->arguments, "upstream");
    g_autoptr(json_t) version = vercd_call_version(call, error);
    if (version == NULL || !vercd_json_bool(call->arguments, "dry_run"))
        return version ? vercd_call_reproduce(call, version, upstream, error) : NULL;
    g_autoptr(json_t) versions = vercd_reproduce_list(meta, version, upstream, error),
                      refs = json_array();
    size_t index = 0;
    json_t *next = NULL;
    json_array_foreach (versions, index, next)
        if (vercd_version_is_kept(next))
            json_array_append(refs, json_object_get(next, "ref"));
    return versions ? json_pack("{ss sO}", "ref", vercd_json_text(version, "ref"), "refs", refs)
                    : NULL;
}

const VercdRoute VERCD_BUILD_ROUTES[] = {
    {"POST", "/v1/{ref}/reproduce", reproduce},
    {"POST", "/v1/build", build},
    {"POST", "/v1/plan", plan},
    {"POST", "/v1/abort", abort_builds},
    {"GET", "/v1/{ref}/log", send_log},
    {"POST", "/v1/shell", open_shell},
    {0},
};
