/* builders/output.h: what a recipe left in its output folder, as a tree. */
#pragma once
#include "builders/workshop.h"
#include "meta/node.h"

/* Reads and seals folder. paths is the bench's record of how the recipe saw things. A link into an
 * input becomes what it names. VERCD_ERROR_INVALID means that the recipe is at fault. */
VercdNode *vercd_output_read(VercdMeta *meta, const json_t *recipe, const char *folder,
                             const json_t *paths, VercdProgress *progress, GError **error);
/* Fails with VERCD_ERROR_INVALID unless a stored tree has each of the recipe's outputs. */
bool vercd_output_check_stored(VercdTree *tree, const json_t *recipe, GError **error);
