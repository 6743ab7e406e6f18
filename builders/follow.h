/* builders/follow.h: inputs that follow a name. A recipe with inputs has "follows": for each alias
 * that was not fixed to a number, its REF as it was written. Recipes from before that field have
 * none, and all their inputs count as fixed. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"
#include "meta/ref.h"

/* The "follows" for inputs as vercd.yaml gives them. */
json_t *vercd_follows_of(const json_t *inputs);
/* What a recipe's alias follows; NULL if it is fixed. */
VercdRef *vercd_followed(const json_t *recipe, const char *alias);
/* Whether a name leads to its artifact's latest, as it does with no selector. */
bool vercd_follows_latest(const VercdRef *name);
/* Whether alias follows the `latest` or `ready` of the recipe's own artifact. Such an input may be
 * absent, and is never a reason for a new version: each would be the reason for the next. */
bool vercd_follows_itself(const json_t *recipe, const char *alias, const char *artifact);
/* Whether a recipe has inputs, and does not say which of them follow a name. */
bool vercd_follows_unknown(const json_t *recipe);

/* The latest versions that are behind the names they follow: {"stale": [{"ref", "reasons"}],
 * "unknown": [the same]}. The second has those whose recipes cannot tell. */
json_t *vercd_find_stale(VercdMeta *meta, VercdProgress *progress, GError **error);
