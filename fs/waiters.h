/* fs/waiters.h: readers that wait for a build. Their requests are parked, and hold no thread.
 * Thread-safe. */
#pragma once
#include "fs/internal.h"

VercdWaiters *vercd_waiters_new(VercdScheduler *scheduler);
/* Answers all who wait with an error, and parks no more. */
void vercd_waiters_close(VercdWaiters *self);
void vercd_waiters_free(VercdWaiters *self);
unsigned vercd_waiters_count(VercdWaiters *self);

/* For a request that needs an unbuilt version: starts or joins its job, or fails as the read must.
 * *job is NULL if the version turns out to be built. */
bool vercd_waiters_want(const Request *request, const json_t *version, VercdJob **job,
                        GError **error);
/* Answers the request through `then` once job has built its version, or with the job's error, or
 * with EINTR when the reader is told to stop. `then` must not wait. Only OPENDIR, and requests on a
 * placeholder, may be parked: the kernel holds a folder's lock during a LOOKUP or READDIR. */
bool vercd_waiters_park(const Request *request, VercdJob *job, Handler then, GError **error);
