/* split/split.h: `vercd split`, from its options to its folder. It needs no daemon and no store. */
#pragma once
#include "base/json.h"

/* options are as split/request.h reads them. Nothing is written until all input has been accepted.
 * The result has what stats.json has (logs, share, ratios_met), and:
 * - kept: how many logs have their part from the previous split
 * - bridges: for each log that was left out, its "id", and "tied", a log's id for each part
 * - notes: what the user should know, as sentences */
json_t *vercd_split(const json_t *options, GError **error);
