/* api/schedules.h: a home's schedules, each run on a thread of its own when it is due, and never
 * twice at once. api/schedule.h has the records. Thread-safe. */
#pragma once
#include "api/routes.h"

/* Loads them, and starts the clock. A run that an earlier daemon left counts as interrupted. */
VercdSchedules *vercd_schedules_new(VercdDaemon *daemon);
/* Interrupts the runs, and starts no more. It does not wait for them. */
void vercd_schedules_stop(VercdSchedules *self);
void vercd_schedules_free(VercdSchedules *self);

/* These three take the call's "name". Values of its "env" are kept in memory for later runs. */
/* Returns the schedule as vercd_schedules_list shows it. */
json_t *vercd_schedules_add(VercdSchedules *self, const VercdCall *call, GError **error);
/* Interrupts a run that is under way. */
bool vercd_schedules_remove(VercdSchedules *self, const VercdCall *call, GError **error);
/* Returns the run once it has ended, or with "detach" begun. It goes on if the caller leaves. */
json_t *vercd_schedules_run(VercdSchedules *self, const VercdCall *call, GError **error);

/* [{name, cron, timezone, repository, branch, checkout, folder, refs, reproduce, on_failure, due,
 * next (for people), last (run), problem (why it cannot run)}], by name. */
json_t *vercd_schedules_list(VercdSchedules *self);
/* The last `limit` runs of a schedule, or with NULL of each, by when they started. */
json_t *vercd_schedules_runs(VercdSchedules *self, const char *name, size_t limit, GError **error);
