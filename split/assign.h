/* split/assign.h: giving every log a part, so that no two logs that are tied get different ones. */
#pragma once
#include "split/log.h"

/* Logs are tied if they share one of their groups, or if by_place and they come within gap. */
typedef struct {
    bool by_place;
    double gap;
    double shares[VERCD_PARTS]; /* they add up to 1 */
    const char *seed;
} VercdRules;

/* logs are sorted by id. Old logs keep their parts; it fails if two of different parts are tied.
 * A new log is left out only if it is tied to logs of two parts, which its `tied` then names.
 * *largest_group is the most new logs that had to go to one part together. */
bool vercd_assign(const GPtrArray *logs, const VercdRules *rules, size_t *largest_group,
                  GError **error);
