/* builders/dispatch.h: the cluster jobs that work on one ticket, as their asker sees them. Their
 * names follow from what they are for, so a second asker joins them. One thread at a time. */
#pragma once
#include "builders/executor.h"
#include "builders/journal.h"

typedef struct VercdDispatch VercdDispatch;

/* Takes executor and ticket. purpose is equal for those who are to share jobs. The items of a build
 * are dealt out among several. journal, which may be NULL, is told what becomes of them. */
VercdDispatch *vercd_dispatch_new(VercdExecutor *executor, json_t *ticket, json_t *recipe,
                                  const char *purpose, VercdJournal *journal, GError **error);
/* Leaves the jobs as they are. */
void vercd_dispatch_free(VercdDispatch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdDispatch, vercd_dispatch_free)

typedef struct {
    bool is_running;    /* and not just pending */
    bool is_over;       /* all have ended well */
    const char *detail; /* for people; it lasts until the next step */
} VercdDispatchState;

/* Catches up, and when it is time asks the engine, first submitting what it lacks. Call it about
 * twice a second. Fails if a job has failed or was removed; the catalog then has all that it did.
 */
bool vercd_dispatch_step(VercdDispatch *self, VercdDispatchState *state, GError **error);
/* Copies the new output of the jobs that share items. Returns false if the work is not shared. */
bool vercd_dispatch_copy_logs(VercdDispatch *self);
/* Removes the jobs that are pending, or all that are under way. */
void vercd_dispatch_withdraw(VercdDispatch *self, bool all);

/* Has one job do a task for a built version, and waits for it; if progress is cancelled, the job is
 * removed. It takes executor. journal and verdict, if given, get what the job's heartbeat says. */
bool vercd_dispatch_run(VercdExecutor *executor, const char *task, const json_t *version,
                        json_t *recipe, const json_t *terms, VercdJournal *journal,
                        VercdProgress *progress, char **verdict, GError **error);
