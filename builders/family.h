/* builders/family.h: this process's descendants, as /proc shows them. */
#pragma once
#include <stdint.h>

typedef struct {
    double cpu_seconds;
    uint64_t peak_memory; /* of the largest process */
} VercdUsage;

/* Raises usage to what the descendants have used so far, whether reaped or alive. Call it before
 * killing them too: what dies with its pid namespace is counted nowhere afterwards. */
void vercd_family_measure(VercdUsage *usage);
void vercd_family_kill_children(void);
