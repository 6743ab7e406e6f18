#include "builders/run.h"

#include "base/sync.h"
#include "builders/nodes.h"
#include "builders/output.h"
#include "builders/recipe.h"
#include "builders/shelf.h"
#include "meta/publish.h"
#include "meta/version.h"

#include <inttypes.h>

/* A line that grows longer than this is echoed without waiting for its end. */
#define LINE_LIMIT (16 * VERCD_KIB)

void vercd_run_clear(VercdRun *self)
{
    g_clear_pointer(&self->output, vercd_node_free);
    g_clear_pointer(&self->bench, vercd_bench_free);
    g_clear_pointer(&self->report, json_decref);
}

void vercd_run_show(VercdRun *self, const char *detail)
{
    if (self->job != NULL)
        vercd_job_set_phase(self->job, "building", "%s", detail);
    else
        vercd_progress_detail(self->progress, detail);
}

void vercd_run_echo(VercdJournal *from, uint64_t *offset, const char *label, bool is_last,
                    VercdJournal *to)
{
    uint64_t size = 0;
    g_bytes_unref(vercd_journal_tail(from, 0, &size));
    g_autoptr(GBytes) fresh = vercd_journal_tail(from, size - *offset, &size);
    gsize count = 0, start = 0;
    const char *text = g_bytes_get_data(fresh, &count);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (gsize at = 0; at < count; at++) {
        if (text[at] != '\n' && at - start < LINE_LIMIT && !(is_last && at + 1 == count))
            continue;
        g_string_append_printf(lines, "[%s] ", label);
        g_string_append_len(lines, text + start, (gssize)(at - start + (text[at] != '\n')));
        g_string_append_c(lines, '\n');
        start = at + 1;
    }
    *offset += start;
    vercd_journal_write(to, lines->str, lines->len);
}

static void write_output(const char *text, size_t size, void *data)
{
    VercdRun *self = data;
    vercd_journal_write(self->journal, text, size);
    if (self->wrote != NULL)
        self->wrote(self);
}

static void add_ending(json_t *report, const VercdEnding *ending)
{
    vercd_json_set_int(report, "exit_status", ending->status);
    json_object_set_new(report, "cpu_seconds",
                        json_real(vercd_json_number(report, "cpu_seconds") + ending->cpu_seconds));
    vercd_json_set_int(report, "peak_memory",
                       MAX(vercd_json_int(report, "peak_memory"), (int64_t)ending->peak_memory));
}

bool vercd_run_read_output(VercdRun *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_clear_pointer(&self->output, vercd_node_free);
    self->output = vercd_output_read(self->bench, self->progress, &problem);
    self->has_output = !vercd_error_is(problem, VERCD_ERROR_INVALID);
    return problem == NULL || vercd_propagate(error, &problem);
}

static bool attempt_once(VercdRun *self, GError **error)
{
    VercdBench *bench = self->bench;
    vercd_run_show(self, "preparing");
    if (!vercd_bench_load_code(bench, error) ||
        !vercd_bench_open_inputs(bench, self->progress, error))
        return false;
    vercd_json_set_int(self->report, "attempts", vercd_json_int(self->report, "attempts") + 1);
    vercd_run_show(self, "running");
    VercdEnding ending = {0};
    bool ran =
        vercd_recipe_nodes(bench->recipe) > 1
            ? vercd_nodes_run(bench, self->key, self->journal, self->progress, &ending, error)
            : vercd_bench_run_recipe(bench, write_output, self, self->progress, &ending, error);
    vercd_journal_flush(self->journal);
    if (ending.started)
        add_ending(self->report, &ending);
    return ran && vercd_bench_close_inputs(bench, error) &&
           vercd_bench_judge(bench, &ending, error) && vercd_run_read_output(self, error);
}

/* New logs may well arrive in a source while it is read in place. Checkpoints may stem from them.
 */
static bool attempt(VercdRun *self, GError **error)
{
    VercdBench *bench = self->bench;
    for (;; bench->only_copies = true) {
        g_autoptr(GError) problem = NULL;
        if (attempt_once(self, &problem))
            return true;
        if (bench->staging == NULL || !vercd_error_is(problem, VERCD_ERROR_CHANGED) ||
            !vercd_remove_tree(bench->state, NULL) || bench->only_copies)
            return vercd_propagate(error, &problem);
        vercd_journal_say(self->journal, "%s; starting again, on copies of its inputs",
                          problem->message);
    }
}

bool vercd_run_produce(VercdRun *self, GError **error)
{
    VercdBench *bench = self->bench;
    vercd_bench_keep_state(bench, self->key);
    if (self->key != NULL && vercd_shelf_take(bench, self->key, self->report, self->journal)) {
        g_autoptr(GError) problem = NULL;
        if (vercd_run_read_output(self, &problem) || self->has_output)
            return problem == NULL || vercd_propagate(error, &problem);
    }
    int64_t attempts = CLAMP(vercd_json_int(bench->recipe, "retries"), 0, 100) + 1;
    for (int64_t number = 1;; number++) {
        g_autoptr(GError) problem = NULL;
        if (attempt(self, &problem))
            return true;
        if (!vercd_error_is(problem, VERCD_ERROR_INVALID))
            return vercd_propagate(error, &problem);
        if (number == attempts) {
            vercd_journal_say(self->journal, "%s", problem->message);
            return vercd_propagate(error, &problem);
        }
        vercd_journal_say(self->journal, "%s; starting attempt %" PRId64 " of %" PRId64,
                          problem->message, number + 1, attempts);
    }
}

void vercd_run_shelve(VercdRun *self, const GError *cause)
{
    if (!self->has_output || self->key == NULL)
        return;
    vercd_journal_say(self->journal, "its output was not published: %s", cause->message);
    vercd_shelf_put(self->bench, self->key, self->report, self->journal);
}

json_t *vercd_run_kin(const VercdRun *self)
{
    VercdMeta *meta = self->bench->workshop->meta;
    json_t *kin = json_array(), *ref = NULL;
    g_autofree char *artifact = g_path_get_dirname(vercd_json_text(self->bench->recipe, "ref")),
                    *ready = g_strconcat(artifact, "/ready", NULL);
    g_autoptr(json_t) predecessor = vercd_version_resolve(meta, ready, NULL);
    json_array_append(kin, json_object_get(predecessor, "tree"));
    const char *alias = NULL;
    json_object_foreach (json_object_get(self->bench->recipe, "inputs"), alias, ref) {
        g_autoptr(json_t) input = vercd_version_get(meta, json_string_value(ref), NULL);
        json_array_append(kin, json_object_get(input, "tree"));
    }
    return kin;
}

static void await_store(VercdRun *self, double deadline)
{
    vercd_run_show(self, "waiting for the store");
    do
        if (self->job != NULL)
            vercd_job_sleep(self->job, 1);
        else
            vercd_sleep(1);
    while (vercd_now() < deadline && vercd_progress_add(self->progress, 0, NULL) &&
           !vercd_meta_catch_up(self->bench->workshop->meta, NULL));
}

bool vercd_run_persist(VercdRun *self, VercdRunStep publish, VercdRunStep renew, void *data,
                       GError **error)
{
    int uploads = 0;
    for (double deadline = 0;;) {
        g_autoptr(GError) problem = NULL;
        if (publish(data, &problem))
            return true;
        if (!vercd_error_is(problem, VERCD_ERROR_COLLECTED) || ++uploads >= VERCD_UPLOAD_ATTEMPTS) {
            if (deadline == 0)
                deadline = vercd_now() + self->bench->workshop->claim_timeout;
            if (!vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE) || vercd_now() > deadline ||
                !vercd_progress_add(self->progress, 0, NULL))
                return vercd_propagate(error, &problem);
            await_store(self, deadline);
        }
        if (renew != NULL && !renew(data, error))
            return false;
    }
}
