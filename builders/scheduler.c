#include "builders/scheduler.h"

#include "base/sync.h"
#include "builders/build.h"
#include "builders/heartbeat.h"
#include "builders/plan.h"
#include "builders/pursue.h"
#include "meta/version.h"

#include <sys/stat.h>

/* Each job has a thread and an open log. */
#define JOB_LIMIT 10000
#define FAULT_SECONDS 10
#define SWEEP_SECONDS 600
#define KEPT_LOG_SECONDS 3600
#define KEPT_STATE_SECONDS (30 * 86400)

typedef struct {
    GError *error;
    double until;
} Fault;

struct VercdScheduler {
    const VercdWorkshop *workshop;
    VercdSlots *slots;
    double next_sweep;    /* the thread that tidies */
    pthread_mutex_t lock; /* taken before any job's */
    pthread_cond_t idle;
    GHashTable *jobs;      /* lock; by version */
    GHashTable *faults;    /* lock; by version */
    GHashTable *listeners; /* lock; data to function */
    bool stopping;         /* lock */
};

static void free_fault(void *data)
{
    g_error_free(((Fault *)data)->error);
    g_free(data);
}

VercdJob *vercd_scheduler_find(VercdScheduler *self, const char *ref)
{
    VERCD_LOCK(&self->lock);
    VercdJob *job = g_hash_table_lookup(self->jobs, ref);
    return job ? vercd_job_ref(job) : NULL;
}

/* A job whose claim was taken from it must stop what it runs. */
static void on_change(const json_t *versions, void *data)
{
    const VercdScheduler *self = data;
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (versions, index, version) {
        g_autoptr(VercdJob) job = vercd_scheduler_find(data, vercd_json_text(version, "ref"));
        g_autoptr(json_t) status = job ? vercd_job_status(job) : NULL;
        bool has_lost = vercd_json_is(version, "claim", vercd_json_string(status, "claim")) &&
                        (vercd_json_is(version, "state", "registered") ||
                         vercd_json_is(version, "state", "aborted"));
        /* A share of a build's items runs with no claim. */
        g_autoptr(json_t) mandate = job ? vercd_job_mandate(job) : NULL;
        has_lost |= self->workshop->ticket != NULL && json_object_get(status, "claim") == NULL &&
                    (vercd_version_is_built(version) ||
                     vercd_json_int(version, "ended") > vercd_json_int(mandate, "retry"));
        if (job != NULL && has_lost)
            vercd_job_interrupt(job);
        else if (job != NULL)
            vercd_job_poke(job);
    }
}

VercdScheduler *vercd_scheduler_new(const VercdWorkshop *workshop, unsigned jobs)
{
    VercdScheduler *self = g_new(VercdScheduler, 1);
    *self = (VercdScheduler){
        workshop,
        vercd_slots_new(jobs),
        0,
        PTHREAD_MUTEX_INITIALIZER,
        PTHREAD_COND_INITIALIZER,
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)vercd_job_unref),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_fault),
        g_hash_table_new(NULL, NULL)};
    g_autofree char *benches = g_build_filename(workshop->folder, "benches", NULL);
    vercd_remove_tree(benches, NULL);
    vercd_meta_listen(workshop->meta, on_change, self);
    return self;
}

GPtrArray *vercd_scheduler_jobs(VercdScheduler *self)
{
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)vercd_job_unref);
    VERCD_LOCK(&self->lock);
    void *job = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->jobs);
    while (g_hash_table_iter_next(&iter, NULL, &job))
        g_ptr_array_add(jobs, vercd_job_ref(job));
    return jobs;
}

void vercd_scheduler_stop(VercdScheduler *self)
{
    {
        VERCD_LOCK(&self->lock);
        self->stopping = true;
    }
    g_autoptr(GPtrArray) jobs = vercd_scheduler_jobs(self);
    for (guint i = 0; i < jobs->len; i++)
        vercd_job_cancel(jobs->pdata[i]);
}

bool vercd_scheduler_wait(VercdScheduler *self, double seconds)
{
    VERCD_LOCK(&self->lock);
    double deadline = vercd_now() + seconds;
    while (g_hash_table_size(self->jobs) > 0 &&
           vercd_wait_until(&self->idle, &self->lock, deadline))
        continue;
    return g_hash_table_size(self->jobs) == 0;
}

void vercd_scheduler_free(VercdScheduler *self)
{
    vercd_scheduler_stop(self);
    while (!vercd_scheduler_wait(self, 60))
        continue;
    vercd_meta_stop_listening(self->workshop->meta, self);
    g_hash_table_unref(self->jobs);
    g_hash_table_unref(self->faults);
    g_hash_table_unref(self->listeners);
    vercd_slots_free(self->slots);
    g_free(self);
}

VercdSlots *vercd_scheduler_slots(VercdScheduler *self)
{
    return self->slots;
}

static bool is_held(void *data, const json_t *claim)
{
    g_autoptr(VercdJob) job = vercd_scheduler_find(data, vercd_json_text(claim, "version"));
    g_autoptr(json_t) status = job ? vercd_job_status(job) : NULL;
    return vercd_json_is(status, "claim", vercd_json_text(claim, "claim"));
}

static bool is_fault(const GError *error)
{
    return error != NULL && !vercd_error_is(error, VERCD_ERROR_BUILD_FAILED) &&
           !vercd_error_is(error, VERCD_ERROR_REFUSED) &&
           !vercd_error_is(error, VERCD_ERROR_UNTRUSTED) &&
           !vercd_error_is(error, VERCD_ERROR_UNAVAILABLE);
}

/* Call with the lock held. Takes error. */
static void end_job(VercdScheduler *self, VercdJob *job, GError *error)
{
    if (is_fault(error))
        g_hash_table_insert(
            self->faults, g_strdup(vercd_job_version(job)),
            g_memdup2(&(Fault){g_error_copy(error), vercd_now() + FAULT_SECONDS}, sizeof(Fault)));
    vercd_job_end(job, error);
    g_hash_table_remove(self->jobs, vercd_job_version(job));
    void *data = NULL, *ended = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->listeners);
    while (g_hash_table_iter_next(&iter, &data, &ended))
        ((void (*)(void *))ended)(data);
    pthread_cond_broadcast(&self->idle);
}

/* What leaves a version registered is in no record, and its asker may not have waited to hear. */
static void log_fault(const VercdPursuit *pursuit, const GError *error)
{
    g_autoptr(json_t) version =
        vercd_version_get(pursuit->workshop->meta, vercd_job_version(pursuit->job), NULL);
    if (!vercd_version_has_ended(version))
        vercd_journal_say(vercd_job_journal(pursuit->job), "%s", error->message);
}

static void *run_job(void *data)
{
    g_autofree VercdPursuit *pursuit = data;
    VercdScheduler *self = pursuit->data;
    GError *error = NULL;
    if (!vercd_pursue(pursuit, &error))
        log_fault(pursuit, error);
    VERCD_LOCK(&self->lock);
    end_job(self, pursuit->job, error);
    return NULL;
}

static VercdJob *find_job(void *self, const char *ref)
{
    return vercd_scheduler_find(self, ref);
}

GPtrArray *vercd_scheduler_plan(VercdScheduler *self, const char *const *refs,
                                const VercdAsker *asker, GError **error)
{
    return vercd_plan_make(self->workshop, refs, asker, find_job, self, error);
}

/* Call with the lock held. */
static bool check_room(VercdScheduler *self, const GPtrArray *steps, const VercdAsker *asker,
                       GError **error)
{
    if (self->stopping)
        return vercd_fail(error, VERCD_ERROR_CANCELLED, "the daemon is stopping");
    guint count = g_hash_table_size(self->jobs);
    for (guint i = 0; i < steps->len; i++) {
        const VercdPlanStep *step = steps->pdata[i];
        const char *ref = vercd_json_text(step->version, "ref");
        const Fault *fault = g_hash_table_lookup(self->faults, ref);
        if (fault != NULL && asker->env == NULL && step->recipe != NULL &&
            vercd_now() < fault->until)
            return vercd_check_kept(fault->error, error);
        count += !g_hash_table_contains(self->jobs, ref);
    }
    return count <= JOB_LIMIT ||
           vercd_fail(
               error, VERCD_ERROR_INVALID,
               "at most %d versions can be under way on one machine; ask for fewer at a time",
               JOB_LIMIT);
}

/* Call with the lock held. started has the jobs of the earlier steps, by version. */
static VercdJob *start_step(VercdScheduler *self, const VercdPlanStep *step,
                            const VercdAsker *asker, GHashTable *started)
{
    const char *ref = vercd_json_text(step->version, "ref"), *alias = NULL;
    VercdJob *job = g_hash_table_lookup(self->jobs, ref);
    /* A read was planned as joining this job, and its inputs were not looked at. */
    if (job == NULL && step->recipe == NULL)
        job = step->job;
    if (job != NULL) {
        vercd_job_add_asker(job, asker, step->version);
        return vercd_job_ref(job);
    }
    job = vercd_job_new(self->workshop, step->version);
    vercd_job_add_asker(job, asker, step->version);
    json_t *input = NULL;
    json_object_foreach (json_object_get(step->version, "inputs"), alias, input)
        if (g_hash_table_contains(started, json_string_value(input)))
            vercd_job_add_input(job, g_hash_table_lookup(started, json_string_value(input)));
    g_hash_table_insert(self->jobs, (char *)vercd_job_version(job), vercd_job_ref(job));
    g_hash_table_remove(self->faults, ref);

    VercdPursuit *pursuit = g_memdup2(
        &(VercdPursuit){self->workshop, self->slots, job, is_held, self}, sizeof *pursuit);
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run_job, pursuit);
    if (problem == 0) {
        pthread_detach(thread);
    } else {
        g_free(pursuit);
        end_job(self, job,
                g_error_new(VERCD_ERROR, VERCD_ERROR_FAILED,
                            "%s was not built: no thread can be started: %s", ref,
                            g_strerror(problem)));
    }
    return job;
}

GPtrArray *vercd_scheduler_start(VercdScheduler *self, const GPtrArray *steps,
                                 const VercdAsker *asker, GError **error)
{
    VERCD_LOCK(&self->lock);
    if (!check_room(self, steps, asker, error))
        return NULL;
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)vercd_job_unref);
    g_autoptr(GHashTable) started = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < steps->len; i++) {
        VercdJob *job = start_step(self, steps->pdata[i], asker, started);
        g_hash_table_insert(started, (char *)vercd_job_version(job), job);
        g_ptr_array_add(jobs, job);
    }
    return jobs;
}

bool vercd_scheduler_want(VercdScheduler *self, const char *ref, const VercdAsker *asker,
                          VercdJob **job, GError **error)
{
    g_autoptr(GPtrArray) steps =
        vercd_scheduler_plan(self, (const char *[]){ref, NULL}, asker, error);
    g_autoptr(GPtrArray) jobs = steps ? vercd_scheduler_start(self, steps, asker, error) : NULL;
    *job = jobs && jobs->len > 0 ? vercd_job_ref(jobs->pdata[jobs->len - 1]) : NULL;
    return jobs != NULL;
}

/* A cluster job that has not claimed it yet is in no record. */
static bool may_be_queued(VercdMeta *meta, const json_t *version)
{
    g_autoptr(json_t) recipe = vercd_version_is_built(version)
                                   ? NULL
                                   : vercd_version_recipe(meta, version, VERCD_FETCH, NULL);
    return json_object_get(recipe, "executor") != NULL;
}

bool vercd_scheduler_abort(VercdScheduler *self, const char *ref, GError **error)
{
    VercdMeta *meta = self->workshop->meta;
    g_autoptr(VercdJob) job = vercd_scheduler_find(self, ref);
    g_autoptr(json_t) version = vercd_version_get(meta, ref, error);
    if (version == NULL)
        return false;
    if (job == NULL && !vercd_json_is(version, "state", "building") &&
        !may_be_queued(meta, version))
        return vercd_fail(
            error, VERCD_ERROR_CONFLICT,
            "%s is %s, so there is no build to abort; 'vercd status' lists those under way", ref,
            vercd_json_text(version, "state"));
    g_autoptr(GError) problem = NULL;
    bool recorded =
        vercd_meta_commit(meta, json_pack("[{ss ss}]", "op", "abort", "version", ref), &problem);
    /* The command is stopped even if the store cannot be told. */
    if (job != NULL && !vercd_error_is(problem, VERCD_ERROR_CONFLICT)) {
        vercd_job_cancel(job);
        while (!vercd_job_wait(job, 60))
            continue;
        g_prefix_error(&problem, "the build here was stopped, but the store was not told: ");
    }
    return recorded || vercd_propagate(error, &problem);
}

void vercd_scheduler_forget_faults(VercdScheduler *self)
{
    VERCD_LOCK(&self->lock);
    g_hash_table_remove_all(self->faults);
}

static void remove_older(VercdScheduler *self, const char *name, double seconds)
{
    g_autofree char *folder = g_build_filename(self->workshop->folder, name, NULL);
    g_autoptr(GPtrArray) names = vercd_list_folder(folder, NULL);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        struct stat status;
        VERCD_LOCK(&self->lock);
        if (g_hash_table_size(self->jobs) == 0 && lstat(path, &status) == 0 &&
            vercd_wall_time() - (double)status.st_mtime > seconds)
            vercd_remove_tree(path, NULL);
    }
}

void vercd_scheduler_tidy(VercdScheduler *self)
{
    VercdMeta *meta = self->workshop->meta;
    g_autoptr(json_t) claims =
        vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_CLAIMS, "", NULL);
    size_t index = 0;
    json_t *claim = NULL;
    json_array_foreach (claims, index, claim)
        if (vercd_meta_made_claim(meta, claim) && !is_held(self, claim) &&
            vercd_build_release(meta, vercd_json_text(claim, "key"),
                                vercd_json_text(claim, "claim"), NULL))
            vercd_heartbeat_remove(meta, vercd_json_text(claim, "claim"));
    if (vercd_now() < self->next_sweep || self->workshop->ticket != NULL)
        return;
    self->next_sweep = vercd_now() + SWEEP_SECONDS;
    remove_older(self, "logs", KEPT_LOG_SECONDS);
    remove_older(self, "state", KEPT_STATE_SECONDS);
    remove_older(self, "shelf", KEPT_STATE_SECONDS);
    remove_older(self, "jobs", KEPT_STATE_SECONDS);
}

void vercd_scheduler_listen(VercdScheduler *self, void (*ended)(void *), void *data)
{
    VERCD_LOCK(&self->lock);
    g_hash_table_insert(self->listeners, data, (void *)ended);
}

void vercd_scheduler_stop_listening(VercdScheduler *self, void *data)
{
    VERCD_LOCK(&self->lock);
    g_hash_table_remove(self->listeners, data);
}
