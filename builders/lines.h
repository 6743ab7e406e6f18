/* builders/lines.h: the lines that differ between two texts. Thread-safe, after vercd_git_init. */
#pragma once
#include "base/error.h"

/* The hunks of a unified diff, with no header. */
char *vercd_lines_compare(const char *before, const char *after, GError **error);
