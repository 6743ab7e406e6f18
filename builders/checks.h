/* builders/checks.h: holding a version's numbers to the bounds in its recipe. Thread-safe. */
#pragma once
#include "meta/version.h"

/* Judges one check, with the binding that vercd_baseline_bind gave, once it has nothing to
 * remeasure. Returns a step of a validation's report: {"name", "passed", "detail", "check"} and the
 * binding's versions. Numbers that are absent or malformed fail the step; an error is a fault of
 * the machine or of the store.
 */
json_t *vercd_check_judge(VercdMeta *meta, const json_t *check, const json_t *binding,
                          GError **error);
