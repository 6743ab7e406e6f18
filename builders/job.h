/* builders/job.h: this machine's effort to get one version built, by running it or by waiting for
 * whoever does. This is the part that its thread shares with its waiters. Thread-safe. */
#pragma once
#include "builders/journal.h"

/* Who wants a version, and what they allow. */
typedef struct {
    const char *who; /* "vercd build", or "cat (pid 7)" */
    /* The variables of a command, which may run anything that is trusted; NULL for a read. */
    const json_t *env;
    bool no_build, trust_store;
    bool retry;      /* try failed and aborted versions again */
    bool with_built; /* plan the recipes that are asked for even if they are built */
} VercdAsker;

typedef struct VercdJob VercdJob;

VercdJob *vercd_job_new(const VercdWorkshop *workshop, const json_t *version);
VercdJob *vercd_job_ref(VercdJob *self);
void vercd_job_unref(VercdJob *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdJob, vercd_job_unref)

const char *vercd_job_version(const VercdJob *self);
const char *vercd_job_log_path(const VercdJob *self);
/* These two are for the job's own thread. The journal is closed when the job ends. */
VercdJournal *vercd_job_journal(VercdJob *self);
VercdProgress *vercd_job_progress(VercdJob *self);

/* Widens what the job may do by what asker allows. version is as asker saw it. */
void vercd_job_add_asker(VercdJob *self, const VercdAsker *asker, const json_t *version);
/* All askers as one: {"who", "env", "no_build", "trust_store", "retry"}. */
json_t *vercd_job_mandate(VercdJob *self);
/* The view of a mandate that vercd_plan_permit takes. It borrows from mandate. */
VercdAsker vercd_job_asker(const json_t *mandate);

/* Makes self wait for input. Call before self's thread starts. */
void vercd_job_add_input(VercdJob *self, VercdJob *input);
/* How many inputs are still under way. Fails if one of them has. */
bool vercd_job_check_inputs(VercdJob *self, unsigned *pending, GError **error);

/* The job's thread sleeps until it is poked, or for at most `seconds`. */
void vercd_job_sleep(VercdJob *self, double seconds);
void vercd_job_poke(VercdJob *self);
/* Stops what the job is doing through its progress, after which it looks at the catalog again. */
void vercd_job_interrupt(VercdJob *self);
/* The same, but for good. */
void vercd_job_cancel(VercdJob *self);
/* Readies the job for its next step. Returns false if it was cancelled. */
bool vercd_job_resume(VercdJob *self);

/* phase is "waiting", "queued", "following" or "building"; the rest says more, for people. */
void vercd_job_set_phase(VercdJob *self, const char *phase, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* Sets or, with NULL, clears "claim" (the one that it holds) or "live" (its output folder). */
void vercd_job_set(VercdJob *self, const char *key, const char *value);
/* {"ref", "phase", "detail", "asked_by", "seconds", "claim", "live", "output" (its last line)}. */
json_t *vercd_job_status(VercdJob *self);

/* Takes error, which is NULL if the version is now built. */
void vercd_job_end(VercdJob *self, GError *error);
/* Whether it has ended, after waiting at most `seconds` for that. */
bool vercd_job_wait(VercdJob *self, double seconds);
/* For a job that has ended: fails as it did. */
bool vercd_job_check(VercdJob *self, GError **error);
