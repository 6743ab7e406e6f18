/* builders/nodes.h: one command on all the nodes of a Slurm job. The first node builds as usual,
 * and starts `vercd work` on each of the others. */
#pragma once
#include "builders/bench.h"

/* The exit status of `vercd work` on a further node where the recipe's command failed. */
#define VERCD_NODE_FAILED 3

/* On the first node: as vercd_bench_run for the recipe's command. It ends on all nodes when it
 * fails on one, and if that is another, this fails: with VERCD_ERROR_INVALID if the recipe is at
 * fault. The output of all goes to journal. key is the run's, or NULL. */
bool vercd_nodes_run(VercdBench *bench, const char *key, VercdJournal *journal,
                     VercdProgress *progress, VercdEnding *ending, GError **error);
/* On a further node: runs the command once, prints its output, and discards its files. Errors are
 * as above. */
bool vercd_nodes_assist(VercdBench *bench, VercdProgress *progress, GError **error);
