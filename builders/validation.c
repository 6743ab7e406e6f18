#include "builders/validation.h"

#include "base/sync.h"
#include "base/text.h"
#include "builders/bench.h"
#include "builders/checks.h"
#include "builders/dispatch.h"
#include "builders/output.h"
#include "meta/verify.h"
#include "meta/version.h"

#define NO_FILES "it has no files; a command must write them into $VERCD_OUT"
#define SHOWN_FINDINGS 10

typedef struct {
    const VercdValidation *asked;
    VercdMeta *meta;
    VercdProgress *progress;
    VercdJournal *journal;
    const char *ref;
    json_t *steps;
    bool passed;
    double since; /* when the last step ended */
} Judge;

/* Takes step. */
static void add_step(Judge *self, json_t *step)
{
    bool passed = vercd_json_bool(step, "passed");
    vercd_journal_say(self->journal, "%s %s: %s", passed ? "ok" : "FAILED",
                      vercd_json_text(step, "name"), vercd_json_text(step, "detail"));
    json_object_set_new(step, "seconds", json_real(vercd_now() - self->since));
    json_array_append_new(self->steps, step);
    self->passed &= passed;
    self->since = vercd_now();
}

static json_t *new_step(const char *name, bool passed, const char *detail)
{
    return json_pack("{ss sb so}", "name", name, "passed", passed, "detail",
                     vercd_json_message(detail));
}

/* A step that passes, saying `fine`, unless there are findings (of meta/verify.h). */
static void add_findings(Judge *self, const char *name, const json_t *findings, const char *fine)
{
    size_t count = json_array_size(findings);
    g_autoptr(GString) detail = g_string_new(count == 0 ? fine : "");
    for (size_t i = 0; i < MIN(count, SHOWN_FINDINGS); i++) {
        const json_t *finding = json_array_get(findings, i);
        g_string_append_printf(
            detail, "%s%s%s%s: %s", i > 0 ? "\n" : "", vercd_json_text(finding, "ref"),
            json_object_get(finding, "path") ? "/" : "", vercd_json_text(finding, "path"),
            vercd_json_text(finding, "reason"));
    }
    if (count > SHOWN_FINDINGS)
        g_string_append_printf(detail, "\nand %zu more", count - SHOWN_FINDINGS);
    add_step(self, new_step(name, count == 0, detail->str));
}

static void add_finding(json_t *findings, const char *ref, const char *reason)
{
    json_array_append_new(findings,
                          json_pack("{ss so}", "ref", ref, "reason", vercd_json_message(reason)));
}

static bool judge_outputs(Judge *self, GError **error)
{
    g_autoptr(json_t) versions = json_pack("[O]", self->asked->version),
                      result = vercd_verify(self->meta, versions, self->progress, error);
    if (result == NULL)
        return false;
    json_t *findings = json_object_get(result, "damaged");
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdTree) tree =
        json_array_size(findings) == 0
            ? vercd_version_tree(self->meta, self->asked->version, VERCD_FETCH, &problem)
            : NULL;
    if (tree != NULL)
        vercd_output_check_stored(tree, self->asked->recipe, &problem);
    if (problem != NULL && problem->code == VERCD_ERROR_INVALID)
        add_finding(findings, self->ref, problem->message);
    else if (problem != NULL)
        return vercd_propagate(error, &problem);
    uint64_t files = tree ? vercd_tree_info(tree)->files : 0;
    /* A selection may well be empty, but such a model must not be released for good. */
    if (tree != NULL && files == 0 && g_str_has_prefix(self->ref, "models/"))
        add_finding(findings, self->ref, NO_FILES);
    g_autofree char *fine =
        files > 0 ? g_strdup_printf("%s verified", vercd_format_count(files, "file").text)
                  : g_strdup(NO_FILES);
    add_findings(self, "outputs", findings, fine);
    return true;
}

/* Each version once. */
typedef struct {
    json_t *queue, *seen, *findings;
} Walk;

static void enqueue(Walk *walk, json_t *ref)
{
    if (json_is_string(ref) && json_object_get(walk->seen, json_string_value(ref)) == NULL) {
        json_object_set_new(walk->seen, json_string_value(ref), json_true());
        json_array_append(walk->queue, ref);
    }
}

/* A version that takes its own predecessor each night would otherwise answer for all the sources
 * there ever were. Only an experiment can hide uncommitted code. */
static bool is_predecessor(Judge *self, const json_t *version, const char *input)
{
    g_autoptr(json_t) earlier = vercd_version_get(self->meta, input, NULL);
    return vercd_json_is(earlier, "artifact", vercd_json_text(version, "artifact")) &&
           !vercd_json_bool(earlier, "experiment");
}

static bool visit(Judge *self, Walk *walk, const char *ref, GError **error)
{
    g_autoptr(json_t) version = vercd_version_get(self->meta, ref, error),
                      recipe = version
                                   ? vercd_version_recipe(self->meta, version, VERCD_FETCH, error)
                                   : NULL;
    if (recipe == NULL)
        return false;
    if (vercd_json_bool(recipe, "dirty"))
        add_finding(walk->findings, ref,
                    "its code was not committed (--dirty); commit it, and register again");
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (json_object_get(version, "inputs"), alias, input)
        if (!is_predecessor(self, version, json_string_value(input)))
            enqueue(walk, input);
    /* Pins enter through sources; the version's own were verified with its outputs. */
    if (json_object_get(recipe, "tree") == NULL || strcmp(ref, self->ref) == 0 ||
        !vercd_version_is_kept(version))
        return true;
    g_autoptr(json_t) altered = vercd_verify_pins(self->meta, version, self->progress, error);
    return json_array_extend(walk->findings, altered) == 0;
}

/* The metrics that vouch for the version count as upstream of its verdict. */
static bool judge_upstream(Judge *self, GError **error)
{
    g_autoptr(json_t) queue = json_array(), seen = json_object(), findings = json_array();
    Walk walk = {queue, seen, findings};
    enqueue(&walk, json_object_get(self->asked->version, "ref"));
    for (size_t i = 0; i < json_array_size(self->asked->bindings); i++)
        enqueue(&walk, json_object_get(json_array_get(self->asked->bindings, i), "version"));
    for (size_t i = 0; i < json_array_size(queue); i++)
        if (!visit(self, &walk, json_string_value(json_array_get(queue, i)), error))
            return false;
    g_autofree char *fine = g_strdup_printf(
        "%s recorded and unchanged", vercd_format_count(json_array_size(queue), "version").text);
    add_findings(self, "upstream", findings, fine);
    return true;
}

static void write_output(const char *text, size_t size, void *journal)
{
    vercd_journal_write(journal, text, size);
}

static bool run_here(const VercdValidation *asked, json_t *terms, VercdJournal *journal,
                     char **verdict, GError **error)
{
    VercdProgress *progress = asked->progress;
    const char *ref = vercd_json_text(asked->version, "ref");
    g_autoptr(VercdSlot) slot =
        vercd_slots_await(asked->slots, asked->recipe, terms, progress, error);
    g_autoptr(VercdBench) bench =
        slot ? vercd_bench_new(asked->workshop, asked->recipe, terms, error) : NULL;
    if (bench == NULL || !vercd_bench_check_fingerprint(bench, progress, error) ||
        !vercd_bench_load_code(bench, error) || !vercd_bench_open_inputs(bench, progress, error) ||
        !vercd_bench_open_built(bench, ref, progress, error))
        return false;
    vercd_progress_begin(progress, 0, "", "Validating %s", ref);
    VercdEnding ending = {0};
    bool ran = vercd_bench_run_recipe(bench, write_output, journal, progress, &ending, error);
    vercd_journal_flush(journal);
    if (!ran || !vercd_bench_close_inputs(bench, error))
        return false;
    g_autoptr(GError) problem = NULL;
    if (!vercd_bench_judge(bench, &ending, &problem) && problem->code != VERCD_ERROR_INVALID)
        return vercd_propagate(error, &problem);
    *verdict = g_strdup(problem ? problem->message : "");
    return true;
}

bool vercd_validation_run_command(const VercdValidation *asked, VercdJournal *journal,
                                  char **verdict, GError **error)
{
    g_autoptr(json_t) terms = vercd_trust_terms(
        asked->workshop->trust, vercd_trust_key(asked->version), asked->recipe, asked->env, error);
    g_autoptr(json_t) on_one_node = json_deep_copy(asked->recipe);
    json_object_del(json_object_get(on_one_node, "resources"), "nodes");
    g_autoptr(VercdExecutor) executor =
        terms ? vercd_executor_open(asked->workshop, on_one_node, error) : NULL;
    if (executor == NULL)
        return false;
    vercd_journal_hide(journal, json_object_get(terms, "secrets"));
    if (vercd_executor_is_local(executor))
        return run_here(asked, terms, journal, verdict, error);
    vercd_progress_begin(asked->progress, 0, "", "Validating %s",
                         vercd_json_text(asked->version, "ref"));
    return vercd_dispatch_run(g_steal_pointer(&executor), "validate", asked->version, on_one_node,
                              terms, journal, asked->progress, verdict, error);
}

static bool judge_command(Judge *self, GError **error)
{
    if (json_object_get(self->asked->recipe, "validate") == NULL)
        return true;
    uint64_t start = 0, end = 0;
    g_bytes_unref(vercd_journal_tail(self->journal, 1, &start));
    g_autofree char *verdict = NULL;
    if (!vercd_validation_run_command(self->asked, self->journal, &verdict, error))
        return false;
    g_bytes_unref(vercd_journal_tail(self->journal, 1, &end));
    g_autoptr(GBytes) printed =
        vercd_journal_tail(self->journal, MIN(end - start, VERCD_LAST_LINES_LIMIT), &end);
    g_autofree char *output = vercd_last_lines(printed);
    json_t *step =
        new_step("validate", *verdict == '\0', *verdict ? verdict : "its command succeeded");
    vercd_json_set_string(step, "output", output);
    add_step(self, step);
    return true;
}

/* Once a step has failed, a fault cannot change the verdict, and may well stem from that failure.
 */
static bool settle(Judge *self, const char *name, GError **fault, GError **error)
{
    if (self->passed || vercd_error_is(*fault, VERCD_ERROR_CANCELLED))
        return vercd_propagate(error, fault);
    g_autofree char *detail = g_strconcat("it could not be judged: ", (*fault)->message, NULL),
                    *masked = vercd_journal_mask(self->journal, detail);
    add_step(self, new_step(name, false, masked));
    return true;
}

static bool judge_built(Judge *self, GError **error)
{
    static const struct {
        const char *name;
        bool (*judge)(Judge *self, GError **error);
    } STEPS[] = {
        {"outputs", judge_outputs}, {"upstream", judge_upstream}, {"validate", judge_command}};
    for (size_t i = 0; i < G_N_ELEMENTS(STEPS); i++) {
        g_autoptr(GError) fault = NULL;
        if (!STEPS[i].judge(self, &fault) && !settle(self, STEPS[i].name, &fault, error))
            return false;
    }
    size_t index = 0;
    json_t *check = NULL;
    json_array_foreach (json_object_get(self->asked->recipe, "checks"), index, check) {
        g_autoptr(GError) fault = NULL;
        json_t *step = vercd_check_judge(self->meta, check,
                                         json_array_get(self->asked->bindings, index), &fault);
        if (step != NULL)
            add_step(self, step);
        else if (!settle(self, "check", &fault, error))
            return false;
    }
    return true;
}

json_t *vercd_validation_judge(const VercdValidation *validation, VercdJournal *journal,
                               GError **error)
{
    g_autoptr(json_t) steps = json_array(), baselines = json_object();
    Judge self = {validation,
                  validation->workshop->meta,
                  validation->progress,
                  journal,
                  vercd_json_text(validation->version, "ref"),
                  steps,
                  true,
                  vercd_now()};
    add_step(&self, new_step("build", validation->failure == NULL,
                             validation->failure ? validation->failure : "it is built"));
    if (self.passed && !judge_built(&self, error))
        return NULL;
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (vercd_json_string(json_array_get(steps, i), "baseline") != NULL)
            json_object_set_new(baselines, vercd_json_text(json_array_get(steps, i), "baseline"),
                                json_true());
    return json_pack("{sb so sO}", "passed", self.passed, "baselines", vercd_json_keys(baselines),
                     "steps", steps);
}
