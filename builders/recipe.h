/* builders/recipe.h: a resolved recipe, the record from which a version is built. docs/format.md
 * lists its fields. */
#pragma once
#include "meta/meta.h"
#include "meta/node.h"

/* Equal for recipes of one artifact between which registering sees no difference. */
VercdHex vercd_recipe_identity(const json_t *recipe, const char *artifact);

/* The key under which builds share a result. Fails unless every input is built. */
bool vercd_recipe_build_key(VercdMeta *meta, const json_t *recipe, VercdHex *key, GError **error);

#define VERCD_NODE_LIMIT 256
/* How many nodes run its command together. */
int vercd_recipe_nodes(const json_t *recipe);
/* The files of one of its inputs. */
VercdTree *vercd_recipe_input(VercdMeta *meta, const json_t *recipe, const char *alias,
                              GError **error);

/* How recipe differs from an earlier one, as an array of short phrases. tree is recipe's code, or
 * its files if it has no command. */
json_t *vercd_recipe_differences(VercdMeta *meta, const json_t *earlier, const json_t *recipe,
                                 const VercdNode *tree);
