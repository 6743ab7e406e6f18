#include "builders/build.h"

#include "base/sync.h"
#include "base/text.h"
#include "builders/bench.h"
#include "builders/heartbeat.h"
#include "builders/output.h"
#include "builders/shelf.h"
#include "meta/publish.h"
#include "meta/version.h"

#include <inttypes.h>
#include <sys/statvfs.h>

/* With less than this free, a command is taken to have run out of disk, whatever its status. */
#define FULL_DISK VERCD_MIB

typedef struct {
    const VercdBuild *build;
    VercdMeta *meta;
    VercdProgress *progress;
    VercdJournal *journal;
    const char *ref;
    VercdHex claim;
    VercdBench *bench;
    json_t *report;
    bool has_output;   /* the bench holds the work of a command that succeeded */
    VercdNode *output; /* that work, once it has been read */
} Run;

static void clear_run(Run *run)
{
    g_clear_pointer(&run->output, vercd_node_free);
    g_clear_pointer(&run->bench, vercd_bench_free);
    json_decref(run->report);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, clear_run)

static json_t *new_report(const VercdBuild *build)
{
    g_autofree char *host = vercd_log_writer();
    return json_pack("{ss ss sf si}", "asked_by", vercd_json_text(build->mandate, "who"), "host",
                     host, "started", vercd_wall_time(), "attempts", 0);
}

static void finish_report(json_t *report)
{
    double now = vercd_wall_time();
    json_object_set_new(report, "finished", json_real(now));
    json_object_set_new(report, "seconds",
                        json_real(MAX(now - vercd_json_number(report, "started"), 0)));
}

static json_t *new_op(const VercdBuild *build, const char *name)
{
    return json_pack("{ss ss ss sI}", "op", name, "version", vercd_job_version(build->job), "key",
                     build->key, "retry", (json_int_t)vercd_json_int(build->mandate, "retry"));
}

bool vercd_build_reuse(const VercdBuild *build, const json_t *result, GError **error)
{
    VercdMeta *meta = build->workshop->meta;
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdTree) tree =
        json_object_get(build->recipe, "outputs")
            ? vercd_meta_open_tree(meta, vercd_json_text(result, "tree"), VERCD_FETCH, &problem)
            : NULL;
    if (tree != NULL)
        vercd_output_check_stored(tree, build->recipe, &problem);
    if (problem != NULL && !vercd_error_is(problem, VERCD_ERROR_INVALID))
        return vercd_propagate(error, &problem);
    json_t *op = new_op(build, "reuse"), *report = new_report(build);
    finish_report(report);
    vercd_json_set_string(report, "error", problem ? problem->message : NULL);
    json_object_set_new(op, "build", report);
    return vercd_meta_commit(meta, json_pack("[o]", op), error);
}

bool vercd_build_release(VercdMeta *meta, const char *key, const char *claim, GError **error)
{
    return vercd_meta_commit(
        meta, json_pack("[{ss ss ss}]", "op", "release", "key", key, "claim", claim), error);
}

/* The first line that one text has and the other lacks, to show what differs. */
static char *first_extra_line(const char *text, const char *other)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1), others = g_strsplit(other, "\n", -1);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = others; *line; line++)
        g_hash_table_add(known, *line);
    for (char **line = lines; *line; line++)
        if (!g_hash_table_contains(known, *line))
            return g_strdup_printf("'%.200s'", *line);
    return g_strdup("no other line");
}

static bool check_fingerprint(Run *run, GError **error)
{
    const json_t *fingerprint = json_object_get(run->build->recipe, "fingerprint");
    if (fingerprint == NULL)
        return true;
    vercd_job_set_phase(run->build->job, "building", "checking the fingerprint");
    const char *command = vercd_json_text(fingerprint, "command"),
               *recorded = vercd_json_text(fingerprint, "output");
    g_autofree char *output =
        vercd_bench_load_code(run->bench, error)
            ? vercd_bench_fingerprint(run->bench, command, run->progress, error)
            : NULL;
    if (output == NULL || strcmp(output, recorded) == 0)
        return output != NULL;
    g_autofree char *now = first_extra_line(output, recorded),
                    *then = first_extra_line(recorded, output);
    return vercd_fail(
        error, VERCD_ERROR_FAILED,
        "its fingerprint '%s' prints %s here, where it printed %s when registered; restore that "
        "environment, or run 'vercd register' to make a version for this one",
        command, now, then);
}

static void write_output(const char *text, size_t size, void *journal)
{
    vercd_journal_write(journal, text, size);
}

static void add_ending(json_t *report, const VercdEnding *ending)
{
    vercd_json_set_int(report, "exit_status", ending->status);
    json_object_set_new(report, "cpu_seconds",
                        json_real(vercd_json_number(report, "cpu_seconds") + ending->cpu_seconds));
    vercd_json_set_int(report, "peak_memory",
                       MAX(vercd_json_int(report, "peak_memory"), (int64_t)ending->peak_memory));
}

/* VERCD_ERROR_INVALID if the recipe is at fault. */
static bool judge_ending(Run *run, const VercdEnding *ending, GError **error)
{
    struct statvfs disk;
    if (statvfs(run->bench->folder, &disk) == 0 &&
        (uint64_t)disk.f_bavail * disk.f_frsize < FULL_DISK)
        return vercd_fail(error, VERCD_ERROR_NO_SPACE,
                          "the disk that holds %s filled up; free some space, and build it again",
                          run->build->workshop->folder);
    if (ending->status == 0 && !ending->timed_out)
        return true;
    if (ending->timed_out)
        return vercd_fail(
            error, VERCD_ERROR_INVALID, "its command ran past its timeout of %s",
            vercd_format_duration(vercd_json_number(run->build->recipe, "timeout")).text);
    const char *signal = ending->status > 128 ? sigabbrev_np(ending->status - 128) : NULL;
    return vercd_fail(error, VERCD_ERROR_INVALID, "its command exited with status %d%s%s",
                      ending->status, signal ? ", which means killed by SIG" : "",
                      signal ? signal : "");
}

static bool read_output(Run *run, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_clear_pointer(&run->output, vercd_node_free);
    run->output = vercd_output_read(run->meta, run->build->recipe, run->bench->out,
                                    run->bench->paths, run->progress, &problem);
    run->has_output = !vercd_error_is(problem, VERCD_ERROR_INVALID);
    return problem == NULL || vercd_propagate(error, &problem);
}

static bool attempt(Run *run, GError **error)
{
    VercdBench *bench = run->bench;
    const json_t *recipe = run->build->recipe;
    vercd_job_set_phase(run->build->job, "building", "preparing");
    if (!vercd_bench_load_code(bench, error) ||
        !vercd_bench_open_inputs(bench, run->progress, error))
        return false;
    vercd_json_set_int(run->report, "attempts", vercd_json_int(run->report, "attempts") + 1);
    vercd_job_set_phase(run->build->job, "building", "running");
    VercdCommand command = {.timeout = vercd_json_number(recipe, "timeout"),
                            .output = write_output,
                            .data = run->journal,
                            .progress = run->progress};
    VercdEnding ending = {0};
    bool ran = vercd_bench_run(bench, vercd_json_text(recipe, "run"), command, &ending, error);
    vercd_journal_flush(run->journal);
    if (ending.started)
        add_ending(run->report, &ending);
    return ran && vercd_bench_close_inputs(bench, error) && judge_ending(run, &ending, error) &&
           read_output(run, error);
}

/* Leaves either the output, or the recipe's failure in the report. */
static bool produce(Run *run, GError **error)
{
    if (vercd_shelf_take(run->bench, run->build->key, run->report, run->journal)) {
        g_autoptr(GError) problem = NULL;
        if (read_output(run, &problem) || run->has_output)
            return problem == NULL || vercd_propagate(error, &problem);
    }
    int64_t attempts = CLAMP(vercd_json_int(run->build->recipe, "retries"), 0, 100) + 1;
    for (int64_t number = 1;; number++) {
        g_autoptr(GError) problem = NULL;
        if (attempt(run, &problem))
            return true;
        if (!vercd_error_is(problem, VERCD_ERROR_INVALID))
            return vercd_propagate(error, &problem);
        if (number == attempts) {
            g_autofree char *masked = vercd_journal_mask(run->journal, problem->message);
            vercd_journal_say(run->journal, "%s", problem->message);
            vercd_json_set_string(run->report, "error", masked);
            return true;
        }
        vercd_journal_say(run->journal, "%s; starting attempt %" PRId64 " of %" PRId64,
                          problem->message, number + 1, attempts);
    }
}

/* The trees that the output most likely shares content with: its predecessor and its inputs. */
static json_t *list_kin(Run *run)
{
    json_t *kin = json_array(), *ref = NULL;
    g_autofree char *artifact = g_path_get_dirname(run->ref),
                    *ready = g_strconcat(artifact, "/ready", NULL);
    g_autoptr(json_t) predecessor = vercd_version_resolve(run->meta, ready, NULL);
    json_array_append(kin, json_object_get(predecessor, "tree"));
    const char *alias = NULL;
    json_object_foreach (json_object_get(run->build->recipe, "inputs"), alias, ref) {
        g_autoptr(json_t) input = vercd_version_get(run->meta, json_string_value(ref), NULL);
        json_array_append(kin, json_object_get(input, "tree"));
    }
    return kin;
}

/* An operation that ends the claim, with the report and the stored log. */
static json_t *new_ending_op(Run *run, const char *name, GError **error)
{
    g_autoptr(GBytes) log = vercd_journal_digest(run->journal);
    g_autoptr(json_t) references =
        vercd_publish_records(run->meta, &log, g_bytes_get_size(log) > 0, error);
    if (references == NULL)
        return NULL;
    finish_report(run->report);
    return json_pack("{ss ss ss ss sO sO*}", "op", name, "version", run->ref, "key",
                     run->build->key, "claim", run->claim.text, "build", run->report, "log",
                     json_array_get(references, 0));
}

static bool publish(Run *run, GError **error)
{
    g_autoptr(VercdPublisher) publisher = vercd_publisher_new(run->meta, run->progress);
    g_autoptr(json_t) kin = list_kin(run);
    if (run->output != NULL &&
        !vercd_publisher_add(publisher, run->output, kin, "the output", error))
        return false;
    g_autoptr(json_t) ops = vercd_publisher_finish(publisher, error);
    json_t *op = ops ? new_ending_op(run, "outcome", error) : NULL;
    if (op == NULL)
        return false;
    vercd_json_set_string(op, "tree", run->output ? vercd_hash_hex(run->output->id).text : NULL);
    json_array_append_new(ops, op);
    return vercd_meta_commit(run->meta, g_steal_pointer(&ops), error);
}

/* Keeps trying through an outage, for as long as other machines would wait before taking over. */
static bool publish_patiently(Run *run, GError **error)
{
    int uploads = 0;
    for (double deadline = 0;;) {
        g_autoptr(GError) problem = NULL;
        if (publish(run, &problem))
            return true;
        if (vercd_error_is(problem, VERCD_ERROR_COLLECTED) && ++uploads < VERCD_UPLOAD_ATTEMPTS) {
            if (run->has_output && !read_output(run, error))
                return false;
            continue;
        }
        if (deadline == 0)
            deadline = vercd_now() + run->build->workshop->claim_timeout;
        if (!vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE) || vercd_now() > deadline ||
            !vercd_progress_add(run->progress, 0, NULL))
            return vercd_propagate(error, &problem);
        vercd_job_set_phase(run->build->job, "building", "waiting for the store");
        /* The nodes refer to packs that may never have arrived, and to read them again is costly.
         */
        do
            vercd_job_sleep(run->build->job, 1);
        while (vercd_now() < deadline && vercd_progress_add(run->progress, 0, NULL) &&
               !vercd_meta_catch_up(run->meta, NULL));
        if (run->has_output && !read_output(run, error))
            return false;
    }
}

/* After a fault, a stop or an abort: hands the claim back, or adds the log to the abort. */
static void withdraw(Run *run, const GError *cause)
{
    g_autoptr(json_t) version = vercd_version_get(run->meta, run->ref, NULL);
    if (vercd_json_is(version, "state", "aborted")) {
        vercd_journal_say(run->journal, "aborted");
        json_t *op = new_ending_op(run, "report", NULL);
        if (op != NULL)
            vercd_meta_commit(run->meta, json_pack("[o]", op), NULL);
        return;
    }
    if (run->has_output && !vercd_version_is_built(version)) {
        vercd_journal_say(run->journal, "its output was not published: %s", cause->message);
        vercd_shelf_put(run->bench, run->build->key, run->report, run->journal);
    }
    vercd_build_release(run->meta, run->build->key, run->claim.text, NULL);
}

static bool run_claimed(Run *run, GError **error)
{
    json_t *op = new_op(run->build, "claim");
    vercd_json_set_string(op, "claim", run->claim.text);
    vercd_json_set_string(op, "home", vercd_meta_home(run->meta));
    if (!vercd_meta_commit(run->meta, json_pack("[o]", op), error))
        return false;
    G_GNUC_UNUSED g_autoptr(VercdHeartbeat) heartbeat =
        vercd_heartbeat_start(run->build->workshop, run->claim.text, run->journal);
    g_autoptr(GError) problem = NULL;
    if (!produce(run, &problem) || !publish_patiently(run, &problem)) {
        withdraw(run, problem);
        return vercd_propagate(error, &problem);
    }
    if (run->output != NULL)
        vercd_remove_tree(run->bench->state, NULL);
    return true;
}

bool vercd_build_run(const VercdBuild *build, GError **error)
{
    g_auto(Run) run = {build,
                       build->workshop->meta,
                       vercd_job_progress(build->job),
                       vercd_job_journal(build->job),
                       vercd_job_version(build->job),
                       vercd_random_hex(),
                       vercd_bench_new(build->workshop, build->recipe, build->terms, error),
                       new_report(build)};
    if (run.bench == NULL || !check_fingerprint(&run, error))
        return false;
    run.bench->state = g_build_filename(build->workshop->folder, "state", build->key, NULL);
    vercd_journal_hide(run.journal, json_object_get(build->terms, "secrets"));
    vercd_job_set(build->job, "claim", run.claim.text);
    vercd_job_set(build->job, "live", run.bench->out);
    bool done = run_claimed(&run, error);
    vercd_job_set(build->job, "live", NULL);
    vercd_job_set(build->job, "claim", NULL);
    return done;
}
