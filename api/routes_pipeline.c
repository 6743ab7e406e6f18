/* Keeping a graph fresh: what is behind, schedules, and what has happened. */
#include "api/schedules.h"
#include "builders/follow.h"
#include "meta/history.h"

#define USUAL_LIMIT 50

static json_t *find_stale(const VercdCall *call, GError **error)
{
    return vercd_call_catch_up(call, error)
               ? vercd_find_stale(call->daemon->workshop.meta, call->progress, error)
               : NULL;
}

static json_t *list_schedules(const VercdCall *call, GError **error)
{
    json_t *schedules = vercd_schedules_list(call->daemon->schedules);
    /* Such a command often holds the secret address of a webhook. */
    for (size_t i = 0; call->is_read_only && i < json_array_size(schedules); i++)
        json_object_del(json_array_get(schedules, i), "on_failure");
    return json_pack("{so}", "schedules", schedules);
}

static json_t *add_schedule(const VercdCall *call, GError **error)
{
    if (!g_path_is_absolute(vercd_json_text(call->arguments, "folder")))
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "give the working folder as an absolute path");
    g_autofree const char **refs = vercd_json_strings(json_object_get(call->arguments, "refs"));
    return vercd_call_check_refs(refs, error)
               ? vercd_schedules_add(call->daemon->schedules, call, error)
               : NULL;
}

static json_t *remove_schedule(const VercdCall *call, GError **error)
{
    return vercd_schedules_remove(call->daemon->schedules, call, error)
               ? json_pack("{ss}", "removed", vercd_json_text(call->arguments, "name"))
               : NULL;
}

static json_t *run_schedule(const VercdCall *call, GError **error)
{
    return vercd_schedules_run(call->daemon->schedules, call, error);
}

static bool read_limit(const VercdCall *call, size_t *limit, GError **error)
{
    const json_t *given = json_object_get(call->arguments, "limit");
    json_int_t number = given ? json_integer_value(given) : USUAL_LIMIT;
    if (number < 0 || (given != NULL && !json_is_integer(given)))
        return vercd_fail(error, VERCD_ERROR_USAGE, "give the limit as a number, or 0 for none");
    *limit = number > 0 ? (size_t)number : SIZE_MAX;
    return true;
}

/* Leaves the newest `limit` of the two together. */
static json_t *newest(const json_t *events, const json_t *runs, size_t limit)
{
    size_t event = json_array_size(events), run = json_array_size(runs);
    for (; limit > 0 && event + run > 0; limit--) {
        if (run > 0 &&
            (event == 0 || vercd_json_int(json_array_get(runs, run - 1), "started") >
                               vercd_json_int(json_array_get(events, event - 1), "time")))
            run--;
        else
            event--;
    }
    json_t *result = json_pack("{s[] s[]}", "events", "runs");
    for (; event < json_array_size(events); event++)
        json_array_append(json_object_get(result, "events"), json_array_get(events, event));
    for (; run < json_array_size(runs); run++)
        json_array_append(json_object_get(result, "runs"), json_array_get(runs, run));
    return result;
}

static json_t *get_history(const VercdCall *call, GError **error)
{
    const char *of = vercd_json_string(call->arguments, "of"),
               *schedule = vercd_json_string(call->arguments, "schedule");
    size_t limit = 0;
    if (of != NULL && schedule != NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "name an artifact or a schedule, not both");
    if (!read_limit(call, &limit, error) || !vercd_call_check_refs(VERCD_KEYS(of), error) ||
        (schedule == NULL && !vercd_call_catch_up(call, error)))
        return NULL;
    g_autoptr(json_t) events =
        schedule ? json_array() : vercd_history(call->daemon->workshop.meta, of, limit, error);
    g_autoptr(json_t) runs =
        of || !events ? json_array()
                      : vercd_schedules_runs(call->daemon->schedules, schedule, limit, error);
    return events && runs ? newest(events, runs, limit) : NULL;
}

const VercdRoute VERCD_PIPELINE_ROUTES[] = {
    {"GET", "/v1/stale", find_stale},
    {"GET", "/v1/schedules", list_schedules},
    {"POST", "/v1/schedules", add_schedule},
    {"DELETE", "/v1/schedules", remove_schedule},
    {"POST", "/v1/schedules/run", run_schedule},
    {"GET", "/v1/history", get_history},
    {0},
};
