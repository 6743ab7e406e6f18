#include "api/worker.h"

#include "api/daemon.h"
#include "api/home.h"
#include "builders/executor.h"
#include "builders/heartbeat.h"
#include "builders/nodes.h"
#include "builders/reproduce.h"
#include "builders/validation.h"
#include "meta/version.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define LOOK_SECONDS 0.1

/* The daemon blocks these signals in every thread. */
static bool is_wanted(const json_t *event, void *ticket)
{
    sigset_t pending;
    sigpending(&pending);
    return !sigismember(&pending, SIGTERM) && !sigismember(&pending, SIGINT) &&
           !sigismember(&pending, SIGHUP) &&
           !(vercd_json_is(ticket, "task", "assist") &&
             poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0);
}

/* The asker's tools, unless the job has an image; the devices are those that the engine gave. */
static json_t *compose_environment(const json_t *ticket)
{
    g_autoptr(json_t) own = vercd_environment_own();
    const json_t *tools = json_object_get(ticket, "tools");
    json_t *env = json_deep_copy(tools ? tools : own);
    json_object_del(env, "CUDA_VISIBLE_DEVICES");
    vercd_json_copy(env, own, VERCD_KEYS("CUDA_VISIBLE_DEVICES"));
    json_object_update(env, json_object_get(ticket, "secrets"));
    return env;
}

static bool build(VercdDaemon *daemon, const json_t *version, const json_t *env,
                  VercdProgress *progress, GError **error)
{
    const json_t *ticket = daemon->workshop.ticket;
    VercdAsker asker = {vercd_json_text(ticket, "who"), env,
                        .retry =
                            vercd_json_int(version, "ended") == vercd_json_int(ticket, "retry")};
    g_autoptr(VercdJob) job = NULL;
    if (!vercd_scheduler_want(daemon->scheduler, vercd_json_text(version, "ref"), &asker, &job,
                              error))
        return false;
    while (job != NULL && !vercd_job_wait(job, LOOK_SECONDS))
        if (!vercd_progress_add(progress, 0, error))
            return false;
    g_autoptr(GError) problem = NULL;
    /* NOT_YET: its share of the items is done, and the last to finish builds the version. */
    return job == NULL || vercd_job_check(job, &problem) ||
           vercd_error_is(problem, VERCD_ERROR_NOT_YET) || vercd_propagate(error, &problem);
}

static bool assist(const VercdWorkshop *workshop, json_t *recipe, json_t *terms,
                   VercdProgress *progress, GError **error)
{
    g_autoptr(VercdBench) bench = vercd_bench_new(workshop, recipe, terms, error);
    if (bench != NULL && vercd_nodes_assist(bench, progress, error))
        return true;
    if (vercd_error_is(*error, VERCD_ERROR_INVALID))
        (*error)->code = VERCD_ERROR_BUILD_FAILED;
    return false;
}

static bool validate(const VercdValidation *asked, GError **error)
{
    const VercdWorkshop *workshop = asked->workshop;
    g_autofree char *path = vercd_journal_path(workshop, asked->version), *verdict = NULL;
    VercdJournal *journal = vercd_journal_new(path);
    VercdHeartbeat *heartbeat =
        vercd_heartbeat_start(workshop, vercd_ticket_beat(workshop->ticket, 0).text, journal);
    if (vercd_validation_run_command(asked, journal, &verdict, error))
        vercd_heartbeat_conclude(heartbeat, verdict);
    vercd_heartbeat_free(heartbeat);
    vercd_journal_free(journal);
    return verdict != NULL;
}

/* The answer is in the log. The heartbeat tells an asker whose engine has forgotten the job. */
static void say_reproduced(const VercdWorkshop *workshop, const json_t *version)
{
    g_autofree char *path = vercd_journal_path(workshop, version);
    VercdJournal *journal = vercd_journal_new(path);
    VercdHeartbeat *heartbeat =
        vercd_heartbeat_start(workshop, vercd_ticket_beat(workshop->ticket, 0).text, journal);
    vercd_heartbeat_conclude(heartbeat, "");
    vercd_heartbeat_free(heartbeat);
    vercd_journal_free(journal);
}

static bool work(VercdDaemon *daemon, GError **error)
{
    const VercdWorkshop *workshop = &daemon->workshop;
    const json_t *ticket = workshop->ticket;
    const char *key = vercd_json_text(ticket, "recipe");
    g_autoptr(json_t) version =
        vercd_meta_catch_up(workshop->meta, error)
            ? vercd_version_get(workshop->meta, vercd_json_text(ticket, "ref"), error)
            : NULL;
    if (version != NULL && strcmp(vercd_trust_key(version), key) != 0)
        return vercd_fail(error, VERCD_ERROR_UNTRUSTED,
                          "the store has another recipe for %s than the one that was accepted",
                          vercd_json_text(ticket, "ref"));
    g_autoptr(json_t) env = compose_environment(ticket);
    g_autoptr(json_t) recipe =
        version ? vercd_version_recipe(workshop->meta, version, VERCD_FETCH, error) : NULL;
    g_autoptr(json_t) terms =
        recipe && vercd_trust_grant(workshop->trust, key, recipe, env,
                                    vercd_json_string(ticket, "checkout"), error)
            ? vercd_trust_terms(workshop->trust, key, recipe, env, error)
            : NULL;
    if (terms == NULL)
        return false;
    g_autoptr(VercdProgress) progress = vercd_progress_new(is_wanted, (void *)ticket);
    if (vercd_json_is(ticket, "task", "build"))
        return build(daemon, version, env, progress, error);
    if (vercd_json_is(ticket, "task", "assist"))
        return assist(workshop, recipe, terms, progress, error);
    VercdSlots *slots = vercd_scheduler_slots(daemon->scheduler);
    if (vercd_json_is(ticket, "task", "validate"))
        return validate(&(VercdValidation){workshop, version, recipe, .env = env, slots, progress},
                        error);
    g_autoptr(json_t) answer =
        vercd_reproduce(workshop, slots, version, recipe, terms, progress, error);
    if (answer != NULL)
        say_reproduced(workshop, version);
    return answer != NULL;
}

/* A new home would create a store where it finds none. */
static bool check_store(const json_t *ticket, GError **error)
{
    const char *url = vercd_json_text(ticket, "store");
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdStore) store = vercd_store_open(url, &problem);
    VercdTip start = {0};
    return (store != NULL && vercd_log_read_header(store, &start, &problem) &&
            vercd_json_is(ticket, "store_id", start.store.text)) ||
           vercd_fail(
               error, VERCD_ERROR_FAILED,
               "%s does not see the store at %s (%s). A cluster's nodes must reach it at that "
               "URL or path, with keys of their own or from the executor's pass-env",
               g_get_host_name(), url, problem ? problem->message : "another one is there");
}

static bool furnish_home(const VercdSettings *settings, const json_t *ticket, GError **error)
{
    const char *clusters = vercd_json_text(ticket, "clusters"),
               *state = vercd_json_string(ticket, "state");
    g_autofree char *list = g_build_filename(settings->config_folder, "clusters", NULL),
                    *work_folder = vercd_home_work_folder(settings),
                    *link = g_build_filename(work_folder, "state", NULL);
    return vercd_make_folder(settings->config_folder, 0700, error) &&
           vercd_make_folder(settings->index_folder, 0700, error) &&
           vercd_make_folder(work_folder, 0700, error) &&
           vercd_replace_file(list, clusters, strlen(clusters), error) &&
           (state == NULL ||
            (vercd_make_folder(state, 0700, error) &&
             (symlink(state, link) == 0 || vercd_fail_errno(error, "cannot create %s", link))));
}

bool vercd_worker_run(const json_t *ticket, GError **error)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(ticket, "access"), name, value)
        g_setenv(name, json_is_string(value) ? json_string_value(value) : "", TRUE);
    if (!check_store(ticket, error))
        return false;
    g_autofree char *home = g_build_filename(g_get_tmp_dir(), "vercd-job-XXXXXX", NULL);
    if (g_mkdtemp(home) == NULL)
        return vercd_fail_errno(error, "cannot create a folder in %s", g_get_tmp_dir());
    g_setenv("VERCD_HOME", home, TRUE);
    g_autoptr(VercdSettings) settings = vercd_settings_defaults();
    g_free(settings->store);
    settings->store = g_strdup(vercd_json_text(ticket, "store"));
    settings->claim_timeout = MAX(vercd_json_number(ticket, "claim_timeout"), 1);
    settings->no_sandbox = vercd_json_bool(ticket, "no_sandbox");
    /* The engine gave this job the resources of one run. */
    settings->jobs = 1;
    bool done = furnish_home(settings, ticket, error) &&
                vercd_daemon_run_once(settings, ticket, work, error);
    vercd_remove_tree(home, NULL);
    return done;
}
