/* builders/supervise.h: running a command so that none of its descendants outlives it, or the
 * daemon. */
#pragma once
#include "base/progress.h"
#include "builders/supervisor.h"

typedef struct {
    const char *const *argv;
    const char *script; /* argv reads this on descriptor 3, and writes to 4 once it is set up */
    double timeout;     /* seconds; 0 for none */
    /* Gets standard output as it comes, and standard error too unless errors_apart is set. */
    void (*output)(const char *text, size_t size, void *data);
    void *data;
    bool errors_apart;
    uint64_t output_limit; /* past this many bytes, errors included, it counts as timed out; or 0 */
    VercdProgress *progress; /* cancels it */
} VercdCommand;

typedef struct {
    int status; /* as a shell gives it */
    double cpu_seconds;
    uint64_t peak_memory; /* of its largest process */
    bool started, timed_out;
    char complaint[1024]; /* the start of standard error */
} VercdEnding;

/* Returns once no descendant is alive. Fails only if it was cancelled or could not be run. */
bool vercd_supervise(VercdNursery *nursery, const VercdCommand *command, VercdEnding *ending,
                     GError **error);
