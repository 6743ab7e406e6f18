#include "base/work.h"

#include "base/sync.h"

#include <stdatomic.h>

typedef struct {
    void (*run)(void *);
    void *data;
} Task;

struct VercdWork {
    const char *name;
    unsigned max_threads;
    pthread_mutex_t lock;
    pthread_cond_t arrived, finished;
    GQueue queue;        /* lock */
    GArray *threads;     /* lock */
    unsigned unfinished; /* lock */
    bool stopping;       /* lock */
};

static void *run_worker(void *data)
{
    VercdWork *self = data;
    VERCD_LOCK(&self->lock);
    while (!self->stopping) {
        g_autofree Task *task = g_queue_pop_head(&self->queue);
        if (task == NULL) {
            pthread_cond_wait(&self->arrived, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        task->run(task->data);
        pthread_mutex_lock(&self->lock);
        self->unfinished--;
        pthread_cond_broadcast(&self->finished);
    }
    return NULL;
}

VercdWork *vercd_work_new(const char *name, unsigned max_threads)
{
    VercdWork *self = g_new(VercdWork, 1);
    *self = (VercdWork){.name = name,
                        .max_threads = max_threads,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .arrived = PTHREAD_COND_INITIALIZER,
                        .finished = PTHREAD_COND_INITIALIZER,
                        .threads = g_array_new(FALSE, FALSE, sizeof(pthread_t))};
    return self;
}

void vercd_work_push(VercdWork *self, void (*task)(void *), void *data)
{
    VERCD_LOCK(&self->lock);
    g_queue_push_tail(&self->queue, g_memdup2(&(Task){task, data}, sizeof(Task)));
    self->unfinished++;
    if (self->threads->len < MIN(self->unfinished, self->max_threads)) {
        pthread_t thread = vercd_thread_start(self->name, run_worker, self);
        g_array_append_val(self->threads, thread);
    }
    pthread_cond_signal(&self->arrived);
}

void vercd_work_wait(VercdWork *self, unsigned unfinished)
{
    VERCD_LOCK(&self->lock);
    while (self->unfinished > unfinished)
        pthread_cond_wait(&self->finished, &self->lock);
}

void vercd_work_free(VercdWork *self)
{
    vercd_work_wait(self, 0);
    {
        VERCD_LOCK(&self->lock);
        self->stopping = true;
        pthread_cond_broadcast(&self->arrived);
    }
    for (guint i = 0; i < self->threads->len; i++)
        pthread_join(g_array_index(self->threads, pthread_t, i), NULL);
    g_array_unref(self->threads);
    g_free(self);
}

typedef struct {
    size_t count;
    VercdStep step;
    void *data;
    atomic_size_t next;
    atomic_bool failed;
    GError *error; /* written by whoever sets failed */
} Loop;

static void run_loop(void *data)
{
    Loop *loop = data;
    for (size_t index; !loop->failed && (index = loop->next++) < loop->count;) {
        g_autoptr(GError) problem = NULL;
        if (!loop->step(index, loop->data, &problem) && !atomic_exchange(&loop->failed, true))
            loop->error = g_steal_pointer(&problem);
    }
}

bool vercd_parallel(size_t count, unsigned threads, VercdStep step, void *data, GError **error)
{
    Loop loop = {.count = count, .step = step, .data = data};
    VercdWork *work = vercd_work_new("loop", threads);
    for (size_t i = 1; i < MIN(count, threads); i++)
        vercd_work_push(work, run_loop, &loop);
    run_loop(&loop);
    vercd_work_free(work);
    return !loop.failed || vercd_propagate(error, &loop.error);
}
