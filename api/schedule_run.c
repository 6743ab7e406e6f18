#include "api/schedule_run.h"

#include "api/building.h"
#include "api/reproducing.h"
#include "api/validating.h"
#include "base/io.h"
#include "builders/clone.h"
#include "builders/code.h"
#include "builders/draft.h"
#include "builders/errand.h"
#include "builders/register.h"
#include "meta/ref.h"
#include "meta/version.h"

#include <inttypes.h>

#define COMMITS_LISTED 50
#define ON_FAILURE_SECONDS 600
/* Well below what the kernel lets one variable hold. */
#define FACT_LIMIT 30000

typedef struct {
    VercdCall call; /* its arguments are request */
    const json_t *schedule, *env;
    json_t *run, *request;
    VercdGit *git;
} Run;

static void clear_run(Run *self)
{
    json_decref(self->request);
    g_clear_pointer(&self->git, vercd_git_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, clear_run)

static bool fetch(Run *self, GError **error)
{
    self->call.arguments = self->request = vercd_schedule_fetch(
        self->call.daemon, self->schedule, self->env, self->call.progress, error);
    if (self->request == NULL)
        return false;
    json_object_set_new(self->request, "who",
                        json_sprintf("the schedule %s", vercd_json_text(self->schedule, "name")));
    json_object_set_new(self->request, "retry", json_true());
    self->git =
        vercd_project_open_git(self->request, vercd_json_text(self->request, "folder"), error);
    if (self->git != NULL)
        vercd_json_set_string(self->run, "commit", vercd_git_commit(self->git));
    return self->git != NULL;
}

/* The records of the versions that were registered, as they now stand. */
static json_t *load_versions(const Run *self, GError **error)
{
    g_autoptr(json_t) versions = json_array();
    size_t index = 0;
    json_t *outcome = NULL;
    json_array_foreach (json_object_get(self->run, "versions"), index, outcome)
        if (json_array_append_new(versions,
                                  vercd_version_get(self->call.daemon->workshop.meta,
                                                    vercd_json_text(outcome, "ref"), error)) != 0)
            return NULL;
    return g_steal_pointer(&versions);
}

/* What came from outside git: each source, and each input that vercd.yaml does not make. */
static json_t *outside_inputs(const json_t *versions)
{
    g_autoptr(json_t) made = json_object();
    json_t *inputs = json_object(), *version = NULL, *input = NULL;
    size_t index = 0;
    json_array_foreach (versions, index, version)
        json_object_set_new(made, vercd_json_text(version, "artifact"), json_true());
    json_array_foreach (versions, index, version) {
        const char *artifact = vercd_json_text(version, "artifact"), *alias = NULL;
        if (json_object_get(version, "code") == NULL)
            json_object_set(inputs, artifact, json_object_get(version, "ref"));
        json_object_foreach (json_object_get(version, "inputs"), alias, input) {
            g_autofree char *of = g_path_get_dirname(json_string_value(input)),
                            *name = g_strconcat(alias, " of ", artifact, NULL);
            if (json_object_get(made, of) == NULL)
                json_object_set(inputs, name, input);
        }
    }
    return inputs;
}

static bool register_versions(Run *self, GError **error)
{
    VercdDaemon *daemon = self->call.daemon;
    g_autoptr(json_t) result =
        vercd_register(&daemon->workshop, self->request, self->call.progress, error);
    vercd_scheduler_forget_faults(daemon->scheduler);
    vercd_json_copy(self->run, result, VERCD_KEYS("versions"));
    size_t index = 0;
    json_t *outcome = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, outcome)
        json_object_del(outcome, "state");
    g_autoptr(json_t) versions = result ? load_versions(self, error) : NULL;
    if (versions != NULL)
        json_object_set_new(self->run, "inputs", outside_inputs(versions));
    return versions != NULL;
}

static bool build(Run *self, GError **error)
{
    g_autofree const char **refs = vercd_call_refs(json_object_get(self->run, "versions"));
    return refs[0] == NULL || vercd_call_build(&self->call, refs, error);
}

/* Names the first step that failed, and counts the other versions. */
static bool check_verdicts(const json_t *result, GError **error)
{
    g_autoptr(GString) message = g_string_new(NULL);
    size_t index = 0, inner = 0, others = 0;
    json_t *version = NULL, *step = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, version) {
        if (vercd_json_bool(version, "passed") || (message->len > 0 && ++others > 0))
            continue;
        g_string_printf(message, "%s failed validation", vercd_json_text(version, "ref"));
        json_array_foreach (json_object_get(version, "steps"), inner, step)
            if (json_is_false(json_object_get(step, "passed")))
                g_string_append_printf(message, "; %s: %s", vercd_json_text(step, "name"),
                                       vercd_json_text(step, "detail"));
    }
    if (others > 0)
        g_string_append_printf(message, "; and so did %zu more", others);
    return message->len == 0 || vercd_fail(error, VERCD_ERROR_FAILED, "%s", message->str);
}

/* The set of models that metrics not yet validated are built on: their checks may name those. */
static json_t *newly_measured(const json_t *versions)
{
    json_t *models = json_object(), *version = NULL, *input = NULL;
    size_t index = 0;
    const char *alias = NULL;
    json_array_foreach (versions, index, version) {
        if (!vercd_path_below(vercd_json_text(version, "ref"), "metrics") ||
            vercd_json_is(version, "validation", "passed"))
            continue;
        json_object_foreach (json_object_get(version, "inputs"), alias, input)
            if (vercd_path_below(json_string_value(input), "models"))
                json_object_set_new(models, json_string_value(input), json_true());
    }
    return models;
}

/* What has passed before is not validated again, so that a run costs only what changed. */
static bool validate(Run *self, GError **error)
{
    g_autoptr(json_t) versions = load_versions(self, error), wanted = json_array(),
                      measured = newly_measured(versions);
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (versions, index, version)
        if (json_object_get(version, "code") &&
            (!vercd_json_is(version, "validation", "passed") ||
             json_object_get(measured, vercd_json_text(version, "ref"))))
            json_array_append(wanted, version);
    g_autofree const char **refs = vercd_call_refs(wanted);
    if (refs[0] == NULL)
        return versions != NULL;
    g_autoptr(json_t) result = vercd_call_validate(&self->call, refs, error);
    return result != NULL && check_verdicts(result, error);
}

static bool reproduce(Run *self, GError **error)
{
    if (!vercd_json_bool(self->schedule, "reproduce"))
        return true;
    g_autoptr(json_t) versions = load_versions(self, error);
    g_autoptr(GPtrArray) different = g_ptr_array_new();
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (versions, index, version) {
        if (json_object_get(version, "code") == NULL)
            continue;
        g_autoptr(json_t) answer = vercd_call_reproduce(&self->call, version, false, error);
        if (answer == NULL)
            return false;
        if (!vercd_json_bool(answer, "identical"))
            g_ptr_array_add(different, (char *)vercd_json_text(version, "ref"));
    }
    g_autofree char *names = vercd_code_name_some(different);
    return versions != NULL &&
           (different->len == 0 ||
            vercd_fail(error, VERCD_ERROR_FAILED,
                       "these did not come out the same again: %s; 'vercd show' says how", names));
}

static json_t *changed_inputs(json_t *before, json_t *after)
{
    json_t *changed = json_array(), *unused = NULL;
    g_autoptr(json_t) names = json_copy(after);
    json_object_update_missing(names, before);
    const char *name = NULL;
    json_object_foreach (names, name, unused)
        if (!json_equal(json_object_get(before, name), json_object_get(after, name)))
            json_array_append_new(changed, json_pack("{ss sO? sO?}", "name", name, "from",
                                                     json_object_get(before, name), "to",
                                                     json_object_get(after, name)));
    return changed;
}

/* It has "commits" and "inputs" as far as the run came to know them. */
static json_t *changes_since(const Run *self, const json_t *good)
{
    json_t *changes = json_pack("{sI}", "since", (json_int_t)vercd_json_int(good, "number"));
    g_autoptr(GError) problem = NULL;
    json_t *commits = self->git
                          ? vercd_clone_commits_since(self->git, vercd_json_text(good, "commit"),
                                                      COMMITS_LISTED + 1, &problem)
                          : NULL;
    if (json_array_remove(commits, COMMITS_LISTED) == 0)
        vercd_json_set_string(changes, "note", "there are more commits");
    if (problem != NULL)
        vercd_json_set_string(changes, "note", problem->message);
    json_object_set_new(changes, "commits", commits);
    if (json_object_get(self->run, "inputs") != NULL)
        json_object_set_new(
            changes, "inputs",
            changed_inputs(json_object_get(good, "inputs"), json_object_get(self->run, "inputs")));
    return changes;
}

char *vercd_schedule_describe_changes(const json_t *run)
{
    const json_t *changes = json_object_get(run, "changes");
    if (changes == NULL)
        return g_strdup("no run has passed before it");
    GString *text = g_string_new(NULL);
    size_t index = 0;
    json_t *each = NULL;
    json_array_foreach (json_object_get(changes, "commits"), index, each)
        g_string_append_printf(text, "\n  %s %.12s %s (%s)",
                               vercd_json_bool(each, "dropped") ? "dropped commit" : "commit",
                               vercd_json_text(each, "commit"), vercd_json_text(each, "subject"),
                               vercd_json_text(each, "author"));
    if (vercd_json_string(changes, "note") != NULL)
        g_string_append_printf(text, "\n  %s", vercd_json_text(changes, "note"));
    json_array_foreach (json_object_get(changes, "inputs"), index, each)
        g_string_append_printf(
            text, "\n  input %s: %s -> %s", vercd_json_text(each, "name"),
            vercd_json_string(each, "from") ? vercd_json_text(each, "from") : "none",
            vercd_json_string(each, "to") ? vercd_json_text(each, "to") : "none");
    g_autofree char *title = g_strdup_printf(
        "since run %" PRId64 ", the last that passed:%s", vercd_json_int(changes, "since"),
        text->len > 0                         ? ""
        : json_object_get(changes, "inputs")  ? " no commit or input changed"
        : json_object_get(changes, "commits") ? " no commit changed"
                                              : " changes are not known");
    return g_string_free(g_string_prepend(text, title), FALSE);
}

/* What it prints is shown and not kept, since it has the secrets too. */
static void raise_alarm(Run *self)
{
    const VercdDaemon *daemon = self->call.daemon;
    const char *name = vercd_json_text(self->schedule, "name");
    g_autofree char *changes = vercd_schedule_describe_changes(self->run),
                    *number = g_strdup_printf("%" PRId64, vercd_json_int(self->run, "number")),
                    *lock = vercd_schedule_scratch(daemon->settings, name, "clone.lock");
    const char *const facts[][2] = {
        {"VERCD_SCHEDULE", name},
        {"VERCD_RUN", number},
        {"VERCD_RUN_STEP", vercd_json_text(self->run, "step")},
        {"VERCD_RUN_ERROR", vercd_json_text(self->run, "error")},
        {"VERCD_RUN_COMMIT", vercd_json_text(self->run, "commit")},
        {"VERCD_RUN_CHANGES", changes},
    };
    g_autoptr(json_t) env = json_copy((json_t *)self->env);
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        g_autofree char *start = g_strndup(facts[i][1], FACT_LIMIT);
        vercd_json_set_string(env, facts[i][0], start);
    }
    g_autofree char *folder = g_shell_quote(vercd_json_text(self->schedule, "start")),
                    *command = g_shell_quote(vercd_json_text(self->schedule, "on_failure"));
    g_autofree char *script =
        g_strdup_printf("cd %s || cd /\nexec bash -eo pipefail -c %s\n", folder, command);
    g_autoptr(GString) said = g_string_new(NULL);
    g_autoptr(GError) problem = NULL;
    vercd_progress_begin(self->call.progress, 0, "", "Running the command for a failure");
    vercd_errand_run(
        &daemon->workshop,
        &(VercdErrand){"it", script, env, lock, ON_FAILURE_SECONDS, self->call.progress}, said,
        &problem);
    if (said->len > 0)
        vercd_progress_note(self->call.progress, "%s", g_strchomp(said->str));
    vercd_json_set_string(self->run, "on_failure", problem ? problem->message : "it ran");
}

void vercd_schedule_perform(VercdDaemon *daemon, const json_t *schedule, const json_t *env,
                            json_t *run, VercdProgress *progress)
{
    static const struct {
        const char *name;
        bool (*take)(Run *self, GError **error);
    } STEPS[] = {{"fetch", fetch},
                 {"register", register_versions},
                 {"build", build},
                 {"validate", validate},
                 {"reproduce", reproduce}};
    g_auto(Run) self = {{daemon, NULL, progress}, schedule, env, run};
    g_autoptr(GError) problem = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(STEPS) && problem == NULL; i++) {
        vercd_json_set_string(run, "step", STEPS[i].name);
        vercd_schedule_save_run(daemon->settings, run, NULL);
        STEPS[i].take(&self, &problem);
    }
    bool failed = problem != NULL && vercd_progress_add(progress, 0, NULL);
    vercd_json_set_int(run, "ended", (int64_t)vercd_wall_time());
    vercd_json_set_string(run, "state", failed ? "failed" : problem ? "interrupted" : "passed");
    if (problem == NULL)
        json_object_del(run, "step");
    if (!failed)
        return;
    vercd_json_set_string(run, "error", problem->message);
    if (json_object_get(schedule, "good") != NULL)
        json_object_set_new(run, "changes",
                            changes_since(&self, json_object_get(schedule, "good")));
    /* The command may well ask for the history. */
    vercd_schedule_save_run(daemon->settings, run, NULL);
    if (vercd_json_string(schedule, "on_failure") != NULL)
        raise_alarm(&self);
}
