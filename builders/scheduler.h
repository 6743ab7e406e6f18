/* builders/scheduler.h: the jobs of one daemon, one for each version that someone here waits for.
 * Thread-safe. */
#pragma once
#include "builders/job.h"
#include "builders/slots.h"

typedef struct VercdScheduler VercdScheduler;

VercdScheduler *vercd_scheduler_new(const VercdWorkshop *workshop, unsigned jobs);
/* Ends every job, which hands back its claim, and starts no more. It does not wait for them. */
void vercd_scheduler_stop(VercdScheduler *self);
/* Whether all jobs have ended, after waiting at most `seconds`. */
bool vercd_scheduler_wait(VercdScheduler *self, double seconds);
void vercd_scheduler_free(VercdScheduler *self);
VercdSlots *vercd_scheduler_slots(VercdScheduler *self);

/* As vercd_plan_make. */
GPtrArray *vercd_scheduler_plan(VercdScheduler *self, const char *const *refs,
                                const VercdAsker *asker, GError **error);
/* Starts or joins a job for each step of a plan, and returns the jobs in the same order. */
GPtrArray *vercd_scheduler_start(VercdScheduler *self, const GPtrArray *steps,
                                 const VercdAsker *asker, GError **error);
/* The two together, for a reader of one version. *job is NULL if the version is built. */
bool vercd_scheduler_want(VercdScheduler *self, const char *ref, const VercdAsker *asker,
                          VercdJob **job, GError **error);

/* The job under way for a version, or NULL. */
VercdJob *vercd_scheduler_find(VercdScheduler *self, const char *ref);
/* All that are under way. */
GPtrArray *vercd_scheduler_jobs(VercdScheduler *self);
/* Aborts a version's build, on whichever machine, and waits for it to end if it is this one. */
bool vercd_scheduler_abort(VercdScheduler *self, const char *ref, GError **error);

/* After a fault of this machine, reads of that version fail at once for a few seconds, so that they
 * cause no storm of attempts. This ends that. */
void vercd_scheduler_forget_faults(VercdScheduler *self);
/* Call every few seconds. Hands back claims that an earlier run left, and removes old files. */
void vercd_scheduler_tidy(VercdScheduler *self);

/* Calls ended, which must be quick, whenever a job has ended. */
void vercd_scheduler_listen(VercdScheduler *self, void (*ended)(void *), void *data);
void vercd_scheduler_stop_listening(VercdScheduler *self, void *data);
