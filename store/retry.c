#include "store/retry.h"

#include "base/hash.h"
#include "base/sync.h"

/* In seconds. PATIENCE and one cleanup of BRIEF_PATIENCE fit in the 12 s that users are promised.
 */
#define PATIENCE 10.0
#define BRIEF_PATIENCE 1.5
#define REFUSED_PATIENCE 2.0
#define FIRST_SILENCE 4.0 /* a dead connection or server is left in time to try another */
#define DOWN_TIME 5.0
#define FIRST_PAUSE 0.02
#define LONGEST_PAUSE 1.0
#define LONGEST_GAP 0.5 /* between two pieces of a transfer that is still moving */
#define NAP 0.05

double vercd_retry_time_left(const VercdRetry *self)
{
    return self->progress_at + (self->is_brief ? BRIEF_PATIENCE : PATIENCE) - vercd_now();
}

void vercd_retry_start_request(VercdRetry *self)
{
    self->moved_at = vercd_now();
}

void vercd_retry_moved(VercdRetry *self, uint64_t position)
{
    double now = vercd_now();
    if (position > self->furthest) {
        self->furthest = position;
        self->progress_at = now;
        self->failures = 0;
    } else if (now - self->moved_at < LONGEST_GAP) {
        /* Going over old ground stops the clock, or no slow upload could ever be repeated. */
        self->progress_at += now - self->moved_at;
    }
    self->moved_at = now;
}

void vercd_retry_excuse(VercdRetry *self, double seconds)
{
    self->progress_at += seconds;
    self->moved_at += seconds;
}

static bool check_open(const VercdRetry *self, GError **error)
{
    return !*self->health->closed || self->is_cleanup ||
           vercd_fail(error, VERCD_ERROR_CANCELLED, "the store is being closed");
}

bool vercd_retry_keep_waiting(VercdRetry *self, bool brings_data, GError **error)
{
    if (!check_open(self, error))
        return false;
    double silence = vercd_now() - self->moved_at;
    bool is_stalled = !self->has_stalled && !brings_data && silence > FIRST_SILENCE;
    if (!is_stalled && vercd_retry_time_left(self) > 0)
        return true;
    self->has_stalled = true;
    return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "no answer in time");
}

/* Waits before another attempt. Returns false if there should be none. */
static bool pause_for_another(VercdRetry *self)
{
    double now = vercd_now();
    double left = vercd_retry_time_left(self) - LONGEST_GAP;
    if (self->has_connected || self->has_stalled) {
        self->refused_at = 0;
    } else {
        if (self->refused_at == 0)
            self->refused_at = now;
        left = MIN(left, self->refused_at + REFUSED_PATIENCE - now);
    }
    if (self->is_brief || left <= 0)
        return false;

    uint8_t jitter;
    vercd_random(&jitter, sizeof jitter);
    double longest = MIN(FIRST_PAUSE * (1 << MIN(self->failures, 16)), LONGEST_PAUSE);
    double pause = longest * (0.5 + jitter / 512.0);
    self->failures++;
    double end = vercd_now() + MIN(pause, left);
    while (vercd_now() < end && !*self->health->closed)
        vercd_sleep(CLAMP(end - vercd_now(), 0, NAP));
    return true;
}

bool vercd_retry(VercdHealth *health, VercdAttempt attempt, void *data, GError **error)
{
    double now = vercd_now();
    VercdRetry self = {.health = health, .progress_at = now, .is_brief = now < health->down_until};
    while (check_open(&self, error)) {
        g_autoptr(GError) problem = NULL;
        self.has_connected = false;
        if (attempt(&self, data, &problem) || !vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE)) {
            health->down_until = 0;
            return problem == NULL || vercd_propagate(error, &problem);
        }
        if (!pause_for_another(&self)) {
            /* Short attempts do not prolong this, or a slow server would never get its chance. */
            if (!self.is_brief)
                health->down_until = vercd_now() + DOWN_TIME;
            return vercd_propagate(error, &problem);
        }
    }
    return false;
}

void vercd_retry_cleanup(VercdHealth *health, VercdAttempt attempt, void *data)
{
    VercdRetry self = {
        .health = health, .progress_at = vercd_now(), .is_brief = true, .is_cleanup = true};
    g_autoptr(GError) ignored = NULL;
    attempt(&self, data, &ignored);
}
