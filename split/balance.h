/* split/balance.h: dealing whole groups of logs to the parts, as near to the ratios as can be. */
#pragma once
#include "split/log.h"

#include <stdint.h>

typedef struct {
    size_t size;
    uint64_t lot; /* orders the groups of one size */
    VercdLog *leader;
    VercdPart part; /* the result */
} VercdGroup;

/* Sorts groups and sets their parts. shares add up to 1, and placed counts the logs that each part
 * has already. A part whose share is not 0 is left empty only for want of groups. Up to a dozen
 * groups the result is the best there is; with more, the best that a bounded search finds. */
void vercd_balance(VercdGroup *groups, size_t count, const double *shares, const size_t *placed);
