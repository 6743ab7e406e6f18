/* builders/pursue.h: a job's thread. It looks at the catalog, takes the one step that brings its
 * version nearer, and looks again. */
#pragma once
#include "builders/job.h"
#include "builders/slots.h"

typedef struct {
    const VercdWorkshop *workshop;
    VercdSlots *slots;
    VercdJob *job;
    /* Whether a claim that this home made is held by a job of this daemon. */
    bool (*is_held)(void *data, const json_t *claim);
    void *data;
} VercdPursuit;

/* Returns once the version is built, or cannot be. */
bool vercd_pursue(const VercdPursuit *pursuit, GError **error);
