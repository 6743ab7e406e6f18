/* cli/junit.h: the results of a command as JUnit XML, which CI servers read. */
#pragma once
#include "cli/cli.h"

#define JUNIT_OPTION \
    { \
        "junit", 0, OPTION_TEXT, "FILE", "Also write the results as JUnit XML" \
    }

/* Empties the file that --junit names, if it is given: a wrong path then shows before the work, and
 * an earlier run's results cannot pass for this one's. */
bool cli_junit_begin(const Cli *cli, GError **error);
/* Writes the file, if --junit is given, and then fails with *problem if the command had one.
 * reports, which may be NULL, is [{"ref", "steps": [{"name", "passed", "skipped", "detail",
 * "output", "seconds"}]}]. A problem that no step accounts for becomes a case of its own. */
bool cli_junit_end(const Cli *cli, const json_t *reports, GError **problem, GError **error);
