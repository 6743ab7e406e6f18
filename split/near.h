/* split/near.h: which tracks come within a gap (see arc.h) of each other, anywhere along them.
 * Both functions take arrays of VercdLog, each with a track. Their cost grows with the count of
 * points, not with that of the pairs that are near. */
#pragma once
#include "split/log.h"

/* Unites the logs that are near each other. */
void vercd_near_unite(const GPtrArray *logs, double gap);
/* Sets tied[part] of each of logs that is near one of others, which are all in that part. It uses
 * the leaders of both as it likes. */
void vercd_near_tie(const GPtrArray *logs, const GPtrArray *others, VercdPart part, double gap);
