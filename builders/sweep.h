/* builders/sweep.h: the experiments that --set asks for. */
#pragma once
#include "builders/draft.h"

#define VERCD_SWEEP_LIMIT 1000

/* Reads the request's "set", each as KIND/NAME:PARAM=VALUE. Returns an array with one object,
 * {ARTIFACT: {PARAM: VALUE}}, for each combination; with no --set, one that is empty. */
json_t *vercd_sweep_expand(const VercdProject *project, GError **error);
