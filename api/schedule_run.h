/* api/schedule_run.h: what one run of a schedule does. api/schedule.h has the records. */
#pragma once
#include "api/schedule.h"

/* Fetches, registers, builds, validates and perhaps reproduces, and fills in run. After a failure
 * it runs the schedule's command for that. Cancelling progress interrupts it. */
void vercd_schedule_perform(VercdDaemon *daemon, const json_t *schedule, const json_t *env,
                            json_t *run, VercdProgress *progress);
/* What changed between the last good run and a failed one, a line for each. */
char *vercd_schedule_describe_changes(const json_t *run);
