/* builders/shell.h: a version's build, set up with the work tree's code for someone to try. */
#pragma once
#include "builders/bench.h"

/* request has "folder" and "env", and may have "command". The version's inputs are built and its
 * recipe is trusted. *launcher is as from vercd_bench_launcher, and holds until the bench is freed.
 */
VercdBench *vercd_shell_open(const VercdWorkshop *workshop, const json_t *version,
                             const json_t *request, VercdProgress *progress, json_t **launcher,
                             GError **error);
/* The top of the repository around the request's folder, if it is the one that the version came
 * from; otherwise NULL. */
char *vercd_shell_find_checkout(VercdMeta *meta, const json_t *version, const json_t *request);
