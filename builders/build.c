#include "builders/build.h"

#include "base/sync.h"
#include "builders/each.h"
#include "builders/executor.h"
#include "builders/output.h"
#include "meta/publish.h"
#include "meta/version.h"

typedef struct {
    const VercdBuild *build;
    VercdMeta *meta;
    const char *ref;
    VercdHex claim;
    VercdRun run;
} Claimed;

static void clear_claimed(Claimed *self)
{
    vercd_run_clear(&self->run);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Claimed, clear_claimed)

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

/* Puts a failure of the recipe in the report, and passes any other problem on. */
static bool note_failure(Claimed *self, GError **problem, GError **error)
{
    if (!vercd_error_is(*problem, VERCD_ERROR_INVALID))
        return vercd_propagate(error, problem);
    g_autofree char *masked = vercd_journal_mask(self->run.journal, (*problem)->message);
    vercd_json_set_string(self->run.report, "error", masked);
    return true;
}

/* Leaves either the output, or the recipe's failure in the report. */
static bool produce(Claimed *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    return json_object_get(self->run.report, "error") != NULL ||
           vercd_each_produce(&self->run, self->build->slots, &problem) ||
           note_failure(self, &problem, error);
}

/* A cluster job with a share of the items goes on to claim the build only if one of them failed, or
 * if it is the last to finish. It then adds the others' logs to its own. */
static bool run_share(Claimed *self, const json_t *ticket, GError **error)
{
    int64_t share = vercd_json_int(ticket, "share"), shares = vercd_json_int(ticket, "shares");
    g_autoptr(VercdHeartbeat) heartbeat = vercd_heartbeat_start(
        self->build->workshop, vercd_ticket_beat(ticket, share).text, self->run.journal);
    g_autoptr(GError) problem = NULL;
    bool is_last = false;
    vercd_each_run_share(&self->run, self->build->slots, share, shares, heartbeat, &is_last,
                         &problem);
    vercd_heartbeat_keep(heartbeat);
    g_clear_pointer(&heartbeat, vercd_heartbeat_free);
    if (problem != NULL)
        return note_failure(self, &problem, error);
    for (int64_t other = 0; is_last && other < shares; other++) {
        g_auto(VercdBeat) beat = {0};
        if (other != share &&
            vercd_heartbeat_read(self->meta, vercd_ticket_beat(ticket, other).text, &beat, NULL))
            vercd_beat_copy_log(&beat, &(uint64_t){0}, self->run.journal);
    }
    return is_last || vercd_fail(error, VERCD_ERROR_NOT_YET, "other jobs have items to run");
}

/* An operation that ends the claim, with the report and the stored log. */
static json_t *new_ending_op(Claimed *self, const char *name, GError **error)
{
    g_autoptr(GBytes) log = vercd_journal_digest(self->run.journal);
    g_autoptr(json_t) references =
        vercd_publish_records(self->meta, &log, g_bytes_get_size(log) > 0, error);
    if (references == NULL)
        return NULL;
    finish_report(self->run.report);
    return json_pack("{ss ss ss ss sO sO*}", "op", name, "version", self->ref, "key",
                     self->build->key, "claim", self->claim.text, "build", self->run.report, "log",
                     json_array_get(references, 0));
}

static bool publish(void *data, GError **error)
{
    Claimed *self = data;
    VercdNode *output = self->run.output;
    g_autoptr(VercdPublisher) publisher = vercd_publisher_new(self->meta, self->run.progress);
    g_autoptr(json_t) kin = vercd_run_kin(&self->run);
    if (output != NULL && !vercd_publisher_add(publisher, output, kin, "the output", error))
        return false;
    g_autoptr(json_t) ops = vercd_publisher_finish(publisher, error);
    json_t *op = ops ? new_ending_op(self, "outcome", error) : NULL;
    if (op == NULL)
        return false;
    vercd_json_set_string(op, "tree", output ? vercd_hash_hex(output->id).text : NULL);
    json_array_append_new(ops, op);
    return vercd_meta_commit(self->meta, g_steal_pointer(&ops), error);
}

static bool renew(void *data, GError **error)
{
    Claimed *self = data;
    if (self->run.has_output)
        return vercd_run_read_output(&self->run, error);
    /* What was put together from items is so again, from those that the store still has. */
    return self->run.output == NULL || produce(self, error);
}

/* After a fault, a stop or an abort: hands the claim back, or adds the log to the abort. */
static void withdraw(Claimed *self, const GError *cause)
{
    g_autoptr(json_t) version = vercd_version_get(self->meta, self->ref, NULL);
    if (vercd_json_is(version, "state", "aborted")) {
        vercd_journal_say(self->run.journal, "aborted");
        json_t *op = new_ending_op(self, "report", NULL);
        if (op != NULL)
            vercd_meta_commit(self->meta, json_pack("[o]", op), NULL);
        return;
    }
    if (!vercd_version_is_built(version))
        vercd_run_shelve(&self->run, cause);
    vercd_build_release(self->meta, self->build->key, self->claim.text, NULL);
}

static bool run_claimed(Claimed *self, GError **error)
{
    json_t *op = new_op(self->build, "claim");
    vercd_json_set_string(op, "claim", self->claim.text);
    vercd_json_set_string(op, "home", vercd_meta_home(self->meta));
    if (!vercd_meta_commit(self->meta, json_pack("[o]", op), error))
        return false;
    G_GNUC_UNUSED g_autoptr(VercdHeartbeat) heartbeat =
        vercd_heartbeat_start(self->build->workshop, self->claim.text, self->run.journal);
    g_autoptr(GError) problem = NULL;
    if (!produce(self, &problem) ||
        !vercd_run_persist(&self->run, publish, renew, self, &problem)) {
        withdraw(self, problem);
        return vercd_propagate(error, &problem);
    }
    if (self->run.has_output)
        vercd_remove_tree(self->run.bench->state, NULL);
    return true;
}

bool vercd_build_run(const VercdBuild *build, GError **error)
{
    g_auto(Claimed) self = {build,
                            build->workshop->meta,
                            vercd_job_version(build->job),
                            vercd_random_hex(),
                            {vercd_bench_new(build->workshop, build->recipe, build->terms, error),
                             new_report(build), vercd_job_journal(build->job),
                             vercd_job_progress(build->job), build->key, build->job}};
    if (json_object_get(build->recipe, "fingerprint") != NULL)
        vercd_run_show(&self.run, "checking the fingerprint");
    if (self.run.bench == NULL ||
        !vercd_bench_check_fingerprint(self.run.bench, self.run.progress, error))
        return false;
    vercd_journal_hide(self.run.journal, json_object_get(build->terms, "secrets"));
    const json_t *ticket = build->workshop->ticket;
    if (vercd_json_int(ticket, "shares") > 0 && !run_share(&self, ticket, error))
        return false;
    vercd_job_set(build->job, "claim", self.claim.text);
    vercd_job_set(build->job, "live", self.run.bench->out);
    bool done = run_claimed(&self, error);
    vercd_job_set(build->job, "live", NULL);
    vercd_job_set(build->job, "claim", NULL);
    return done;
}
