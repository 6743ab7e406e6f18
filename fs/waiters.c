#include "fs/waiters.h"

#include "base/sync.h"
#include "fs/walkers.h"
#include "meta/version.h"

/* The kernel sends INTERRUPT once, at the first signal. A later one can only be found by looking.
 */
#define SIGNAL_SECONDS 0.05
/* A wait that ends sooner is not worth a line on the terminal. */
#define QUIET_SECONDS 0.2

typedef struct {
    Request request;
    pid_t thread;
    VercdJob *job;
    Handler then;
    double since;
    bool told;
} Waiter;

struct VercdWaiters {
    VercdScheduler *scheduler;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    GPtrArray *arrived; /* lock; not yet seen by the thread */
    bool poked, closed; /* lock */
    _Atomic unsigned count;
};

static void poke(void *data)
{
    VercdWaiters *self = data;
    VERCD_LOCK(&self->lock);
    self->poked = true;
    pthread_cond_signal(&self->wake);
}

static void on_interrupt(fuse_req_t req, void *self)
{
    poke(self);
}

static void tell_of_wait(const Waiter *waiter, GHashTable *told)
{
    VercdReader reader = vercd_reader_of(waiter->thread);
    const char *ref = vercd_job_version(waiter->job);
    g_autoptr(json_t) status = vercd_job_status(waiter->job);
    /* One line serves the workers of one program. */
    if (!g_hash_table_add(told, g_strdup_printf("%d %s %s", reader.parent, reader.name, ref)))
        return;
    g_autofree char *line =
        g_strdup_printf("waiting for %s to be built (%s); 'vercd log -f %s' follows it, and Ctrl-C "
                        "ends the wait but not the build",
                        ref, vercd_json_text(status, "detail"), ref);
    vercd_reader_tell(&reader, line);
}

/* Returns true once the waiter has been answered. */
static bool attend(Waiter *waiter, bool closed, GHashTable *told)
{
    const Request *request = &waiter->request;
    g_autoptr(GError) problem = NULL;
    if (closed)
        vercd_error_set(&problem, VERCD_ERROR_CANCELLED, "the mount was closed before %s was built",
                        vercd_job_version(waiter->job));
    if (closed || vercd_job_wait(waiter->job, 0)) {
        if (closed || !vercd_job_check(waiter->job, &problem) || !waiter->then(request, &problem))
            vercd_fs_reply_error(request, problem);
        return true;
    }
    if (fuse_req_interrupted(request->req) && vercd_reader_must_stop(waiter->thread)) {
        fuse_reply_err(request->req, EINTR);
        return true;
    }
    if (!waiter->told && vercd_now() - waiter->since >= QUIET_SECONDS) {
        waiter->told = true;
        tell_of_wait(waiter, told);
    }
    return false;
}

/* Sleeps until there is something to do, and takes over those who have arrived. */
static bool await_work(VercdWaiters *self, GPtrArray *waiting, bool must_look)
{
    VERCD_LOCK(&self->lock);
    double deadline = vercd_now() + (must_look ? SIGNAL_SECONDS : 3600);
    while (!self->poked && !self->closed && vercd_wait_until(&self->wake, &self->lock, deadline))
        continue;
    self->poked = false;
    g_ptr_array_extend(waiting, self->arrived, NULL, NULL);
    g_ptr_array_set_size(self->arrived, 0);
    return self->closed;
}

static void *run_waiters(void *data)
{
    VercdWaiters *self = data;
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (bool closed = false, must_look = false; !closed;) {
        closed = await_work(self, waiting, must_look);
        must_look = false;
        for (guint i = waiting->len; i-- > 0;) {
            Waiter *waiter = waiting->pdata[i];
            if (attend(waiter, closed, told)) {
                vercd_job_unref(waiter->job);
                g_free(g_ptr_array_steal_index_fast(waiting, i));
                self->count--;
            } else {
                must_look |= !waiter->told || fuse_req_interrupted(waiter->request.req);
            }
        }
        if (waiting->len == 0)
            g_hash_table_remove_all(told);
    }
    return NULL;
}

VercdWaiters *vercd_waiters_new(VercdScheduler *scheduler)
{
    VercdWaiters *self = g_new(VercdWaiters, 1);
    *self = (VercdWaiters){scheduler, .lock = PTHREAD_MUTEX_INITIALIZER,
                           .wake = PTHREAD_COND_INITIALIZER, .arrived = g_ptr_array_new()};
    self->thread = vercd_thread_start("waiters", run_waiters, self);
    vercd_scheduler_listen(scheduler, poke, self);
    return self;
}

void vercd_waiters_close(VercdWaiters *self)
{
    vercd_scheduler_stop_listening(self->scheduler, self);
    {
        VERCD_LOCK(&self->lock);
        self->closed = true;
        pthread_cond_signal(&self->wake);
    }
    pthread_join(self->thread, NULL);
}

void vercd_waiters_free(VercdWaiters *self)
{
    g_ptr_array_unref(self->arrived);
    g_free(self);
}

unsigned vercd_waiters_count(VercdWaiters *self)
{
    return self->count;
}

bool vercd_waiters_park(const Request *request, VercdJob *job, Handler then, GError **error)
{
    VercdWaiters *self = request->fs->waiters;
    fuse_req_interrupt_func(request->req, on_interrupt, self);
    VERCD_LOCK(&self->lock);
    if (self->closed)
        return vercd_fail(error, VERCD_ERROR_CANCELLED, "the mount is closing");
    Waiter waiter = {*request, fuse_req_ctx(request->req)->pid, vercd_job_ref(job), then,
                     vercd_now()};
    g_ptr_array_add(self->arrived, g_memdup2(&waiter, sizeof waiter));
    self->count++;
    self->poked = true;
    pthread_cond_signal(&self->wake);
    return true;
}

static bool admit_reader(const Request *request, const VercdReader *reader, const json_t *version,
                         GError **error)
{
    const VercdFs *fs = request->fs;
    const char *ref = vercd_json_text(version, "ref");
    if (vercd_walkers_is_probe(reader, request->name))
        return vercd_fail(error, VERCD_ERROR_NOT_YET, "%s is not built", ref);
    /* It would wait for itself, or for the room that it takes up. */
    if (fs->options.is_private || vercd_reader_is_build(reader))
        return vercd_fail(error, VERCD_ERROR_REFUSED,
                          "a build tried to read %s, which is not built; a recipe reads only what "
                          "it lists under 'inputs'",
                          ref);
    if (vercd_walkers_catch(fs->walkers, reader, fs->folder, version))
        return vercd_fail(error, VERCD_ERROR_REFUSED,
                          "%s is not built, and a walk from above builds nothing; give its own "
                          "path, or run 'vercd build %s'",
                          ref, ref);
    return true;
}

bool vercd_waiters_want(const Request *request, const json_t *version, VercdJob **job,
                        GError **error)
{
    const VercdFsOptions *options = &request->fs->options;
    if (request->wait == VERCD_LOCAL_ONLY)
        return vercd_fail(error, VERCD_ERROR_WOULD_FETCH, "it is not built");
    VercdReader reader = vercd_reader_of(fuse_req_ctx(request->req)->pid);
    if (!admit_reader(request, &reader, version, error))
        return false;
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(VercdJob) under_way = vercd_scheduler_find(options->scheduler, ref);
    g_autofree char *who = vercd_reader_describe(&reader);
    /* Another machine may just have built it, or started to. */
    return (under_way != NULL || vercd_meta_catch_up(request->fs->meta, error)) &&
           vercd_scheduler_want(options->scheduler, ref,
                                &(VercdAsker){who, NULL, options->no_build, options->trust_store},
                                job, error);
}
