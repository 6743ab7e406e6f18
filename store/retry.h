/* store/retry.h: how long a remote call keeps trying. Private to store/.
 *
 * A call gives up 2 s after its connections began to be refused, and otherwise 10 s after it last
 * made progress. For a few seconds after that, calls on the same store make one short attempt. */
#pragma once
#include "base/error.h"

#include <stdint.h>

/* What the calls on one store share. */
typedef struct {
    const _Atomic bool *closed;
    _Atomic double down_until; /* on the clock of vercd_now() */
} VercdHealth;

/* One call, or one step of a long call, such as a page or a part. It belongs to one thread. */
typedef struct {
    VercdHealth *health;
    double progress_at; /* the deadline counts from here */
    double moved_at;    /* when this request started, or last moved a byte */
    double refused_at;  /* when the present run of refused attempts began, or 0 */
    uint64_t furthest;  /* the most of the payload that any attempt has moved */
    unsigned failures;  /* since the last progress */
    bool is_brief;      /* one short attempt */
    bool is_cleanup;    /* brief, and made even on an interrupted store */
    bool has_stalled;   /* a request was cut off for its silence */
    bool has_connected; /* in this attempt */
} VercdRetry;

typedef bool (*VercdAttempt)(VercdRetry *retry, void *data, GError **error);

/* Repeats attempt, with pauses, for as long as it fails with VERCD_ERROR_UNAVAILABLE and the
 * deadline allows. */
bool vercd_retry(VercdHealth *health, VercdAttempt attempt, void *data, GError **error);
/* One short attempt to tidy up after a failure. Its outcome is ignored. */
void vercd_retry_cleanup(VercdHealth *health, VercdAttempt attempt, void *data);

/* Seconds until the call must give up. */
double vercd_retry_time_left(const VercdRetry *self);
void vercd_retry_start_request(VercdRetry *self);
/* Notes that the payload has been moved up to position. Only new ground is progress. */
void vercd_retry_moved(VercdRetry *self, uint64_t position);
/* Leaves out of the deadline some time that was not spent waiting for the server. */
void vercd_retry_excuse(VercdRetry *self, double seconds);
/* Fails with VERCD_ERROR_UNAVAILABLE or _CANCELLED once the request under way should be cut off.
 * A server is given longer to answer a request that brings data. */
bool vercd_retry_keep_waiting(VercdRetry *self, bool brings_data, GError **error);
