/* builders/errand.h: a shell script that the daemon runs for its user, outside any sandbox, with no
 * terminal and no input. It dies with the daemon. Thread-safe. */
#pragma once
#include "builders/workshop.h"

typedef struct {
    const char *what;   /* for messages */
    const char *script; /* for `sh -e`. Whatever it needs of users' text is in env */
    const json_t *env;
    /* A file that stays locked until the script's last process has gone. It is waited for, since
     * those of a daemon that was killed take a moment to go. */
    const char *lock;
    double timeout;
    VercdProgress *progress;
} VercdErrand;

/* Adds the start of what it prints to output. Another status than 0 is VERCD_ERROR_FAILED. */
bool vercd_errand_run(const VercdWorkshop *workshop, const VercdErrand *errand, GString *output,
                      GError **error);
