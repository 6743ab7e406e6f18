/* cli/runs.h: a schedule's run, as commands show it. */
#pragma once
#include "cli/cli.h"

/* "run 3 failed". */
char *cli_run_title(const json_t *run);
/* How it went; for a failure, in several lines, why, and what changed. */
char *cli_run_detail(const json_t *run);
