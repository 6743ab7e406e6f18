/* api/schedule.h: one schedule's record, how it is made, and where a home keeps it.
 *
 *   schedule  {name, cron, timezone, url, repository (the same, fit to show), branch, checkout,
 *              folder (within it), refs, reproduce, on_failure, start (the folder that runs in),
 *              tools, withheld (tool variables that a pass_env names), store,
 *              due, resume, runs (how many), good {number, commit, inputs}}
 *   run       {schedule, number, trigger, started, ended, state, step, error, commit, versions,
 *              inputs, changes, on_failure}
 *
 * A trigger is "time", "catch-up", "resumed" or "command". A state is "running", "passed", "failed"
 * or "interrupted". */
#pragma once
#include "api/routes.h"
#include "base/cron.h"

#define VERCD_RUNS_KEPT 1000

/* The record for a call's "name", "cron", "folder" and "env", and perhaps "refs", "repo", "branch",
 * "timezone", "reproduce" and "on_failure". It makes the clone, and reads vercd.yaml there. */
json_t *vercd_schedule_define(const VercdCall *call, GError **error);
VercdCron *vercd_schedule_cron(const json_t *schedule, GError **error);
/* What its commands run with: the daemon's variables, then given, but its own tool variables. */
json_t *vercd_schedule_environment(const json_t *schedule, const json_t *given);
/* Brings its clone up to date, and returns the request that registers from there. */
json_t *vercd_schedule_fetch(const VercdDaemon *daemon, const json_t *schedule, const json_t *env,
                             VercdProgress *progress, GError **error);
/* A path in the folder of a schedule's files that can be made again. */
char *vercd_schedule_scratch(const VercdSettings *settings, const char *name, const char *file);

/* The names of the home's schedules. */
GPtrArray *vercd_schedule_names(const VercdSettings *settings);
json_t *vercd_schedule_load(const VercdSettings *settings, const char *name, GError **error);
bool vercd_schedule_save(const VercdSettings *settings, const json_t *schedule, GError **error);
/* With its runs and its clone. */
bool vercd_schedule_erase(const VercdSettings *settings, const char *name, GError **error);
/* NULL if that run is not on record. */
json_t *vercd_schedule_load_run(const VercdSettings *settings, const char *name, int64_t number);
/* Also forgets the run that is VERCD_RUNS_KEPT older. */
bool vercd_schedule_save_run(const VercdSettings *settings, const json_t *run, GError **error);
