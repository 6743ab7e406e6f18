#include "builders/validator.h"

#include "base/sync.h"
#include "builders/heartbeat.h"
#include "meta/publish.h"
#include "meta/version.h"

#include <inttypes.h>
#include <unistd.h>

#define FOLLOW_SECONDS 0.5
#define PART (48 * VERCD_KIB)

struct VercdValidator {
    const VercdWorkshop *workshop;
    json_t *watched; /* the thread that tidies; by run of another machine: {"count", "since"} */
    pthread_mutex_t lock;
    pthread_cond_t ended;
    GHashTable *runs; /* lock; by name, each one's progress */
    bool stopping;    /* lock */
};

VercdValidator *vercd_validator_new(const VercdWorkshop *workshop)
{
    VercdValidator *self = g_new(VercdValidator, 1);
    *self = (VercdValidator){workshop, json_object(), PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_COND_INITIALIZER, g_hash_table_new(g_str_hash, g_str_equal)};
    return self;
}

void vercd_validator_free(VercdValidator *self)
{
    json_decref(self->watched);
    g_hash_table_unref(self->runs);
    g_free(self);
}

void vercd_validator_stop(VercdValidator *self, double seconds)
{
    VERCD_LOCK(&self->lock);
    self->stopping = true;
    void *progress = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->runs);
    while (g_hash_table_iter_next(&iter, NULL, &progress))
        vercd_progress_set_cancelled(progress, true);
    double deadline = vercd_now() + seconds;
    while (g_hash_table_size(self->runs) > 0 &&
           vercd_wait_until(&self->ended, &self->lock, deadline))
        continue;
}

static bool enter(VercdValidator *self, const char *run, VercdProgress *progress, GError **error)
{
    VERCD_LOCK(&self->lock);
    if (self->stopping)
        return vercd_fail(error, VERCD_ERROR_CANCELLED, "the daemon is stopping");
    return g_hash_table_insert(self->runs, (char *)run, progress);
}

static void leave(VercdValidator *self, const char *run)
{
    VERCD_LOCK(&self->lock);
    g_hash_table_remove(self->runs, run);
    pthread_cond_broadcast(&self->ended);
}

static bool is_held(VercdValidator *self, const char *run)
{
    VERCD_LOCK(&self->lock);
    return g_hash_table_contains(self->runs, run);
}

static json_t *find_run(VercdMeta *meta, const char *ref)
{
    return vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_VALIDATIONS, ref, NULL);
}

typedef struct {
    VercdMeta *meta;
    const char *ref, *name;
} Run;

static json_t *new_op(const Run *run, const char *status)
{
    return json_pack("{ss ss ss ss ss}", "op", "validation", "version", run->ref, "run", run->name,
                     "home", vercd_meta_home(run->meta), "status", status);
}

static json_t *plan_to_abandon(void *data, GError **error)
{
    const Run *run = data;
    g_autoptr(json_t) current = find_run(run->meta, run->ref);
    return vercd_json_is(current, "run", run->name) ? json_pack("[o]", new_op(run, "none"))
                                                    : json_array();
}

static bool abandon(Run *run)
{
    return vercd_meta_commit_plan(run->meta, plan_to_abandon, run, NULL);
}

static bool commit_verdict(const Run *run, const json_t *report, VercdJournal *journal,
                           GError **error)
{
    g_autoptr(GBytes) encoded = vercd_json_encode(report), log = vercd_journal_digest(journal);
    for (int attempt = 1;; attempt++) {
        g_autoptr(json_t) blobs = vercd_publish_records(run->meta, (GBytes *[]){encoded, log},
                                                        g_bytes_get_size(log) > 0 ? 2 : 1, error);
        if (blobs == NULL)
            return false;
        json_t *op = new_op(run, vercd_json_bool(report, "passed") ? "passed" : "failed");
        json_object_set(op, "report", json_array_get(blobs, 0));
        json_object_set(op, "log", json_array_get(blobs, 1));
        g_autoptr(GError) problem = NULL;
        if (vercd_meta_commit(run->meta, json_pack("[o]", op), &problem))
            return true;
        if (!vercd_error_is(problem, VERCD_ERROR_COLLECTED) || attempt == VERCD_UPLOAD_ATTEMPTS)
            return vercd_propagate(error, &problem);
    }
}

static json_t *judge(const Run *run, const VercdValidation *validation, VercdJournal *journal,
                     GError **error)
{
    if (!vercd_meta_commit(run->meta, json_pack("[o]", new_op(run, "running")), error))
        return NULL;
    G_GNUC_UNUSED g_autoptr(VercdHeartbeat) heartbeat =
        vercd_heartbeat_start(validation->workshop, run->name, journal);
    g_autoptr(json_t) report = vercd_validation_judge(validation, journal, error);
    return report && commit_verdict(run, report, journal, error) ? g_steal_pointer(&report) : NULL;
}

json_t *vercd_validator_run(VercdValidator *self, const VercdValidation *validation, GError **error)
{
    VercdHex name = vercd_random_hex();
    Run run = {self->workshop->meta, vercd_json_text(validation->version, "ref"), name.text};
    if (!enter(self, run.name, validation->progress, error))
        return NULL;
    g_autofree char *path = g_build_filename(self->workshop->folder, "logs", run.name, NULL);
    VercdJournal *journal = vercd_journal_new(path);
    unlink(path);
    json_t *report = judge(&run, validation, journal, error);
    if (report == NULL)
        abandon(&run);
    vercd_journal_free(journal);
    leave(self, run.name);
    return report;
}

/* Whether a run's heartbeat has stood still for the timeout, by this machine's clock. */
static bool has_stopped(VercdValidator *self, const char *run, json_t *watch)
{
    bool is_new = json_object_size(watch) == 0;
    if (!is_new && vercd_now() < vercd_json_number(watch, "since") + self->workshop->claim_timeout)
        return false;
    g_auto(VercdBeat) beat = {0};
    bool was_read = vercd_heartbeat_read(self->workshop->meta, run, &beat, NULL),
         is_same = !is_new && was_read && beat.count == vercd_json_int(watch, "count");
    vercd_json_set_int(watch, "count", was_read ? beat.count : -1);
    json_object_set_new(watch, "since", json_real(vercd_now()));
    return is_same;
}

void vercd_validator_tidy(VercdValidator *self)
{
    VercdMeta *meta = self->workshop->meta;
    g_autoptr(json_t) earlier = self->watched,
                      records = vercd_catalog_list(vercd_meta_catalog(meta),
                                                   VERCD_TABLE_VALIDATIONS, "", NULL);
    self->watched = json_object();
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach (records, index, record) {
        Run run = {meta, vercd_json_text(record, "version"), vercd_json_text(record, "run")};
        json_t *known = json_object_get(earlier, run.name),
               *watch = known ? json_incref(known) : json_object();
        json_object_set_new(self->watched, run.name, watch);
        if (!is_held(self, run.name) &&
            (vercd_meta_made_claim(meta, record) || has_stopped(self, run.name, watch)) &&
            abandon(&run))
            vercd_heartbeat_remove(meta, run.name);
    }
}

/* Sends what is new in end, the last bytes of a log of this size. */
static void send_end(GBytes *end, uint64_t size, uint64_t *sent, VercdProgress *progress)
{
    gsize length = 0;
    const char *text = g_bytes_get_data(end, &length);
    uint64_t start = size - length;
    if (start > *sent)
        vercd_progress_note(progress, "(%" PRIu64 " bytes are left out until the validation ends)",
                            start - *sent);
    for (uint64_t at = MAX(*sent, start); at < size; at += PART)
        vercd_progress_output(progress, text + (at - start), MIN(PART, size - at));
    *sent = MAX(*sent, size);
}

bool vercd_validator_send_log(VercdValidator *self, const char *ref, bool follow,
                              VercdProgress *progress, GError **error)
{
    VercdMeta *meta = self->workshop->meta;
    uint64_t sent = 0;
    g_autoptr(json_t) before = vercd_version_get(meta, ref, NULL);
    for (;;) {
        g_autoptr(json_t) run = find_run(meta, ref);
        if (run == NULL)
            break;
        g_auto(VercdBeat) beat = {0};
        if (!vercd_heartbeat_read(meta, vercd_json_text(run, "run"), &beat, error))
            return false;
        send_end(beat.log_tail, beat.log_size, &sent, progress);
        if (!follow)
            return true;
        vercd_sleep(FOLLOW_SECONDS);
        if (!vercd_progress_add(progress, 0, error) || !vercd_meta_catch_up(meta, error))
            return false;
    }
    g_autoptr(json_t) version = vercd_version_get(meta, ref, error);
    if (version == NULL)
        return false;
    if (json_object_get(version, "validation_log") == NULL ||
        (vercd_json_is(before, "validation", "running") &&
         json_equal(json_object_get(before, "report"), json_object_get(version, "report")))) {
        vercd_progress_note(progress, "no validation of %s has ended; 'vercd validate %s' runs one",
                            ref, ref);
        return true;
    }
    g_autoptr(GBytes) log = vercd_version_blob(meta, version, "validation_log", VERCD_FETCH, error);
    if (log != NULL)
        send_end(log, g_bytes_get_size(log), &sent, progress);
    return log != NULL;
}
