/* api/worker.h: what a cluster job runs: a daemon with a home of its own, for one ticket. */
#pragma once
#include "base/json.h"

/* Does what a ticket of builders/executor.h says. Call it before any thread starts. It fails with
 * VERCD_ERROR_CANCELLED after a signal, or on a further node at the end of standard input, and with
 * VERCD_ERROR_BUILD_FAILED if the recipe did. */
bool vercd_worker_run(const json_t *ticket, GError **error);
