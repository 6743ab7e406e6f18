#include "base/sync.h"

#include <time.h>

double vercd_now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

double vercd_wall_time(void)
{
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

void vercd_sleep(double seconds)
{
    g_usleep((gulong)(seconds * G_USEC_PER_SEC));
}

bool vercd_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline)
{
    struct timespec when = {.tv_sec = (time_t)deadline};
    when.tv_nsec = (long)((deadline - (double)when.tv_sec) * 1e9);
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &when) == 0;
}

pthread_t vercd_thread_start(const char *name, void *(*run)(void *), void *data)
{
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run, data);
    if (problem != 0)
        g_error("cannot start the %s thread: %s", name, g_strerror(problem));
    pthread_setname_np(thread, name);
    return thread;
}

struct VercdTicker {
    double interval;
    void (*tick)(void *);
    void *data;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool poked, stopping; /* lock */
};

static bool await_tick(VercdTicker *self)
{
    VERCD_LOCK(&self->lock);
    double deadline = vercd_now() + self->interval;
    while (!self->poked && !self->stopping && vercd_wait_until(&self->wake, &self->lock, deadline))
        continue;
    self->poked = false;
    return !self->stopping;
}

static void *run_ticker(void *data)
{
    VercdTicker *self = data;
    while (await_tick(self))
        self->tick(self->data);
    return NULL;
}

VercdTicker *vercd_ticker_new(const char *name, double interval, void (*tick)(void *), void *data)
{
    VercdTicker *self = g_new(VercdTicker, 1);
    *self = (VercdTicker){.interval = interval,
                          .tick = tick,
                          .data = data,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .wake = PTHREAD_COND_INITIALIZER};
    self->thread = vercd_thread_start(name, run_ticker, self);
    return self;
}

static void wake_with(VercdTicker *self, bool *flag)
{
    VERCD_LOCK(&self->lock);
    *flag = true;
    pthread_cond_signal(&self->wake);
}

void vercd_ticker_poke(VercdTicker *self)
{
    wake_with(self, &self->poked);
}

void vercd_ticker_free(VercdTicker *self)
{
    wake_with(self, &self->stopping);
    pthread_join(self->thread, NULL);
    g_free(self);
}
