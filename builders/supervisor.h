/* builders/supervisor.h: the processes that stand between the daemon and a command. Each adopts
 * whatever its command orphans, and ends it all when the command exits or the daemon says so. */
#pragma once
#include "base/error.h"
#include "builders/family.h"

/* A supervisor's descriptors after the first three. The lifeline is a pipe that the daemon never
 * writes to: its closing, on purpose or by the daemon's death, ends the command. */
enum {
    VERCD_SCRIPT_FD = 3,
    VERCD_STARTED_FD,
    VERCD_REPORT_FD,
    VERCD_LIFELINE_FD,
    VERCD_ARGUMENTS_FD,
    VERCD_SUPERVISOR_FDS
};

/* What a supervisor writes as it exits, once no descendant is alive. */
typedef struct {
    int status;
    VercdUsage usage;
} VercdReport;

/* A small copy of this process from which supervisors are forked, since to load the program anew
 * takes longer than a short build. Make it before any thread starts. Thread-safe. */
typedef struct VercdNursery VercdNursery;

VercdNursery *vercd_nursery_new(GError **error);
void vercd_nursery_free(VercdNursery *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdNursery, vercd_nursery_free)
/* Starts a supervisor with copies of fds. Its arguments are a file of strings that end with NUL. */
bool vercd_nursery_start(VercdNursery *self, const int fds[VERCD_SUPERVISOR_FDS], GError **error);
