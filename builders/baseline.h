/* builders/baseline.h: the versions whose numbers one of a recipe's checks looks at. Thread-safe.
 */
#pragma once
#include "meta/version.h"

/* Binds a check of version to what the catalog now has. The versions need not be built. Returns:
 *   version           holds the numbers: the version itself, or the metrics made from it
 *   baseline          what the check's baseline means now; absent if it needs none or has none yet
 *   baseline_version  holds the baseline's numbers
 *   remeasure         in its place, if the metrics have yet to be registered for the baseline:
 *                     {"alias", "model"}, for builders/remeasure.h
 *   note              what people should know about the baseline
 *   problem           why the check cannot pass; any of the others may then be absent */
json_t *vercd_baseline_bind(VercdMeta *meta, const json_t *version, const json_t *check,
                            GError **error);
