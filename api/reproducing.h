/* api/reproducing.h: reproducing versions for a call, with its consent as in api/building.h. */
#pragma once
#include "api/routes.h"

/* Gives {"identical": whether all are, "versions": [...]}: for each version the answer of
 * vercd_reproduce, or {"ref", "identical": false, "skipped": WHY} if files that it needs are gone.
 * Nothing runs unless every recipe may. */
json_t *vercd_call_reproduce(const VercdCall *call, const json_t *version, bool upstream,
                             GError **error);
