#include "api/schedule.h"

#include "base/io.h"
#include "builders/clone.h"
#include "builders/draft.h"
#include "builders/owner.h"
#include "meta/ref.h"

#include <inttypes.h>
#include <unistd.h>

#define RECORD_LIMIT (64 * VERCD_MIB)
#define MACHINE_ZONE "/etc/localtime"

VercdCron *vercd_schedule_cron(const json_t *schedule, GError **error)
{
    return vercd_cron_parse(vercd_json_text(schedule, "cron"),
                            vercd_json_text(schedule, "timezone"), error);
}

json_t *vercd_schedule_environment(const json_t *schedule, const json_t *given)
{
    json_t *env = vercd_environment_own(), *value = NULL;
    const char *name = NULL;
    /* The daemon's own lead back to it from any folder. */
    json_object_foreach ((json_t *)given, name, value)
        if (!g_str_has_prefix(name, "VERCD_"))
            json_object_set(env, name, value);
    g_autoptr(json_t) tools = vercd_environment_tools(NULL, env);
    json_object_foreach (tools, name, value)
        if (!vercd_json_contains(json_object_get(schedule, "withheld"), name))
            json_object_del(env, name);
    json_object_update(env, json_object_get(schedule, "tools"));
    return env;
}

char *vercd_schedule_scratch(const VercdSettings *settings, const char *name, const char *file)
{
    return g_build_filename(settings->cache_folder, "schedules", name, file, NULL);
}

json_t *vercd_schedule_fetch(const VercdDaemon *daemon, const json_t *schedule, const json_t *env,
                             VercdProgress *progress, GError **error)
{
    g_autofree char *clone =
        vercd_schedule_scratch(daemon->settings, vercd_json_text(schedule, "name"), "clone");
    g_autofree char *parent = g_path_get_dirname(clone),
                    *folder = g_build_filename(clone, vercd_json_text(schedule, "folder"), NULL);
    if (!vercd_make_folder(parent, 0700, error) ||
        !vercd_clone_update(&daemon->workshop, clone, schedule, env, progress, error))
        return NULL;
    json_t *request =
        json_pack("{so sO so sn}", "folder", vercd_json_message(folder), "env", env, "rev",
                  json_sprintf("refs/heads/%s", vercd_json_text(schedule, "branch")), "checkout");
    vercd_json_copy(request, schedule, VERCD_KEYS("refs", "checkout"));
    return request;
}

static const char *choose_zone(const json_t *arguments)
{
    const char *zone = vercd_json_text(json_object_get(arguments, "env"), "TZ");
    if (vercd_json_string(arguments, "timezone") != NULL)
        return vercd_json_text(arguments, "timezone");
    if (*zone != '\0')
        return zone + (*zone == ':');
    return access(MACHINE_ZONE, R_OK) == 0 ? MACHINE_ZONE : "UTC";
}

/* Sets where the schedule fetches from. *owner stands for the checkout, if there is one. */
static bool locate(json_t *schedule, const json_t *arguments, json_t **owner, GError **error)
{
    const char *repo = vercd_json_string(arguments, "repo"),
               *start = vercd_json_text(arguments, "folder");
    g_autofree char *expanded = vercd_path_expand_home(repo ? repo : "."),
                    *path = g_canonicalize_filename(expanded, start);
    bool is_path = repo != NULL && g_file_test(path, G_FILE_TEST_EXISTS);
    g_autofree char *place = vercd_path_real(is_path ? path : start);
    g_autoptr(VercdGit) git = vercd_project_open_git(arguments, place, repo ? NULL : error);
    if (git == NULL && repo == NULL)
        return false;
    g_autofree char *url = repo == NULL ? vercd_clone_upstream(git)
                           : !is_path   ? g_strdup(repo)
                                        : g_strdup(git ? vercd_git_top(git) : path);
    vercd_json_set_string(schedule, "url", url);
    if (git == NULL && is_path) {
        g_free(place);
        place = vercd_path_real(start);
        git = vercd_project_open_git(arguments, place, NULL);
    }
    if (git != NULL) {
        *owner = vercd_owner_of(git);
        vercd_json_set_string(schedule, "checkout", vercd_git_top(git));
        vercd_json_set_string(schedule, "folder", vercd_path_below(place, vercd_git_top(git)));
        vercd_json_set_string(schedule, "branch", vercd_git_branch(git));
    }
    vercd_json_copy(schedule, arguments, VERCD_KEYS("branch"));
    return *vercd_json_text(schedule, "branch") != '\0' ||
           vercd_fail(error, VERCD_ERROR_USAGE,
                      "no branch is checked out here; give --branch, as in '--branch main'");
}

/* A pass_env may name a tool variable, which is then a secret too. */
static void keep_tools(json_t *schedule, const VercdSpec *spec, const json_t *env)
{
    json_t *tools = vercd_environment_tools(NULL, env), *withheld = json_array();
    for (guint i = 0; i < spec->items->len; i++) {
        const VercdSpecItem *item = spec->items->pdata[i];
        g_autofree const char **names =
            vercd_json_strings(json_object_get(item->fields, "pass_env"));
        for (const char **name = names; *name; name++)
            if (json_object_del(tools, *name) == 0)
                json_array_append_new(withheld, json_string(*name));
    }
    json_object_set_new(schedule, "tools", tools);
    json_object_set_new(schedule, "withheld", withheld);
}

/* What is wrong with the repository is better found now than at night. */
static bool try_out(const VercdCall *call, json_t *schedule, const json_t *owner, GError **error)
{
    json_t *given = json_object_get(call->arguments, "env");
    g_autoptr(json_t) env =
        vercd_environment_names_tools(given) ? json_object() : vercd_environment_own();
    json_object_update(env, given);
    g_autoptr(json_t) request =
        vercd_schedule_fetch(call->daemon, schedule, env, call->progress, error);
    g_autofree char *clone =
        vercd_schedule_scratch(call->daemon->settings, vercd_json_text(schedule, "name"), "clone");
    g_autoptr(VercdGit) git = request ? vercd_project_open_git(request, clone, error) : NULL;
    if (git == NULL)
        return false;
    if (owner != NULL && !vercd_owner_is(owner, git)) {
        json_object_del(schedule, "checkout");
        json_object_del(schedule, "folder");
        vercd_json_set_string(request, "folder", clone);
    }
    g_autofree char *origin = vercd_git_origin(git);
    const char *url = vercd_json_text(schedule, "url");
    vercd_json_set_string(schedule, "repository", *url == '/' ? url : origin);
    g_autoptr(VercdProject) project =
        vercd_project_check(&call->daemon->workshop, request, call->progress, error);
    if (project == NULL) {
        g_prefix_error(error, "on the branch '%s' of %s: ", vercd_json_text(schedule, "branch"),
                       vercd_json_text(schedule, "repository"));
        return false;
    }
    vercd_json_set_string(schedule, "folder", project->folder);
    keep_tools(schedule, project->spec, env);
    return true;
}

json_t *vercd_schedule_define(const VercdCall *call, GError **error)
{
    const json_t *arguments = call->arguments;
    g_autoptr(json_t) schedule = json_object(), owner = NULL;
    vercd_json_copy(schedule, arguments,
                    VERCD_KEYS("name", "cron", "refs", "reproduce", "on_failure"));
    vercd_json_set_string(schedule, "timezone", choose_zone(arguments));
    vercd_json_set_string(schedule, "start", vercd_json_text(arguments, "folder"));
    vercd_json_set_string(schedule, "store", call->daemon->settings->store);
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdCron) cron = vercd_schedule_cron(schedule, &problem);
    if (cron == NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "%s", problem->message);
    if (!locate(schedule, arguments, &owner, error) || !try_out(call, schedule, owner, error))
        return NULL;
    vercd_json_set_int(schedule, "due", vercd_cron_next(cron, (int64_t)vercd_wall_time()));
    return json_deep_copy(schedule);
}

static char *path_of(const VercdSettings *settings, const char *name, const char *file)
{
    return g_build_filename(settings->config_folder, "schedules", name, file, NULL);
}

static char *path_of_run(const VercdSettings *settings, const char *name, int64_t number)
{
    g_autofree char *file = g_strdup_printf("runs/%" PRId64 ".json", number);
    return path_of(settings, name, file);
}

static json_t *read_record(const char *path, GError **error)
{
    g_autoptr(GBytes) data = vercd_read_file(path, RECORD_LIMIT, error);
    return data ? vercd_json_decode(data, path, error) : NULL;
}

/* Synced, since a schedule must outlast a power cut. */
static bool write_record(const char *path, const json_t *record, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path), *text = vercd_json_pretty(record);
    g_autoptr(GError) problem = NULL;
    return vercd_make_folder(folder, 0700, error) &&
           (g_file_set_contents_full(path, text, -1,
                                     G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                     0600, &problem) ||
            vercd_fail(error, VERCD_ERROR_FAILED, "%s", problem->message));
}

GPtrArray *vercd_schedule_names(const VercdSettings *settings)
{
    g_autofree char *folder = path_of(settings, NULL, NULL);
    GPtrArray *names = vercd_list_folder(folder, NULL);
    return names ? names : g_ptr_array_new();
}

json_t *vercd_schedule_load(const VercdSettings *settings, const char *name, GError **error)
{
    g_autofree char *path = path_of(settings, name, "schedule.json");
    json_t *schedule = read_record(path, error);
    vercd_json_set_string(schedule, "name", name);
    return schedule;
}

bool vercd_schedule_save(const VercdSettings *settings, const json_t *schedule, GError **error)
{
    g_autofree char *path = path_of(settings, vercd_json_text(schedule, "name"), "schedule.json");
    return write_record(path, schedule, error);
}

bool vercd_schedule_erase(const VercdSettings *settings, const char *name, GError **error)
{
    g_autofree char *kept = path_of(settings, name, NULL),
                    *scratch = vercd_schedule_scratch(settings, name, NULL);
    return vercd_remove_tree(scratch, error) && vercd_remove_tree(kept, error);
}

json_t *vercd_schedule_load_run(const VercdSettings *settings, const char *name, int64_t number)
{
    g_autofree char *path = path_of_run(settings, name, number);
    return read_record(path, NULL);
}

bool vercd_schedule_save_run(const VercdSettings *settings, const json_t *run, GError **error)
{
    const char *name = vercd_json_text(run, "schedule");
    int64_t number = vercd_json_int(run, "number");
    g_autofree char *path = path_of_run(settings, name, number),
                    *old = path_of_run(settings, name, number - VERCD_RUNS_KEPT);
    unlink(old);
    return write_record(path, run, error);
}
