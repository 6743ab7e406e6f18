/* builders/output.h: what a recipe left in its output folder, as a tree. */
#pragma once
#include "builders/bench.h"
#include "meta/node.h"

/* Reads and seals the bench's output. A link into an input becomes what it names.
 * VERCD_ERROR_INVALID means that the recipe is at fault. */
VercdNode *vercd_output_read(const VercdBench *bench, VercdProgress *progress, GError **error);
/* Fails with VERCD_ERROR_INVALID unless the output of one run has each of the recipe's outputs. */
bool vercd_output_check(VercdNode *top, const json_t *recipe, GError **error);
/* The same for a stored version; with `each`, for every item's folder in it. */
bool vercd_output_check_stored(VercdTree *tree, const json_t *recipe, GError **error);
