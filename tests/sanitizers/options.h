/* What every sanitizer is told. It is compiled in, since vercd starts some of its processes with an
 * empty environment. A report goes to a file, where tests/sanitizers/reports.py finds it even if
 * nobody reads the process's output or status. */
#pragma once

#ifndef REPORT_FOLDER
#define REPORT_FOLDER "."
#endif
#define COMMON_OPTIONS "log_path='" REPORT_FOLDER "/report':handle_abort=1"
