/* builders/build.h: one build on this machine, from its claim to its outcome in the log. */
#pragma once
#include "builders/job.h"
#include "builders/slots.h"

typedef struct {
    const VercdWorkshop *workshop;
    VercdJob *job;
    const json_t *mandate;
    json_t *recipe, *terms;
    const char *key;
    VercdSlots *slots; /* of which the caller holds one */
} VercdBuild;

/* Succeeds once an outcome is committed, be it a failure of the recipe. VERCD_ERROR_CONFLICT means
 * that someone else claimed, built or aborted it meanwhile, and VERCD_ERROR_NOT_YET that this
 * cluster job's share of the items is done. Any other error is a fault of this machine or of the
 * store, and leaves the version as it was. */
bool vercd_build_run(const VercdBuild *build, GError **error);
/* Gives the version the result that its key already has. Errors are as above. */
bool vercd_build_reuse(const VercdBuild *build, const json_t *result, GError **error);
/* Gives up a claim, whoever made it. */
bool vercd_build_release(VercdMeta *meta, const char *key, const char *claim, GError **error);
