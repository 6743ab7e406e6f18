/* base/sync.h: pthread locks with scoped release, and waits on the monotonic clock. */
#pragma once
#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

static inline void vercd_unlock(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

static inline pthread_mutex_t *vercd_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

/* Holds mutex to the end of the enclosing block. */
#define VERCD_LOCK(mutex) \
    pthread_mutex_t *G_PASTE(held_, __LINE__) __attribute__((cleanup(vercd_unlock), unused)) = \
        vercd_lock(mutex)

/* Seconds on a clock that never jumps. */
double vercd_now(void);
/* Seconds since 1970. */
double vercd_wall_time(void);
void vercd_sleep(double seconds);
/* Waits for condition; returns false once vercd_now() has reached deadline. */
bool vercd_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline);
pthread_t vercd_thread_start(const char *name, void *(*run)(void *), void *data);

/* A thread that calls tick every so often, or sooner when poked. */
typedef struct VercdTicker VercdTicker;

VercdTicker *vercd_ticker_new(const char *name, double interval, void (*tick)(void *), void *data);
void vercd_ticker_poke(VercdTicker *self);
/* Waits for a tick that is under way. */
void vercd_ticker_free(VercdTicker *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdTicker, vercd_ticker_free)
