/* builders/plan.h: what would have to happen for some versions to exist, and whether it may. */
#pragma once
#include "builders/job.h"

typedef struct {
    json_t *version;
    json_t *recipe;        /* NULL if the version is being built already */
    VercdJob *job;         /* the one under way here, or NULL */
    const char *needed_by; /* NULL for one that was asked for */
} VercdPlanStep;

/* Gives a new reference to the job under way for a version, or NULL. */
typedef VercdJob *(*VercdJobFinder)(void *data, const char *version);

/* The unbuilt versions that refs (KIND/NAME/vN) need, as VercdPlanStep, each after its inputs. For
 * a read it fails as the read must. For a build, the caller checks each step's trust. */
GPtrArray *vercd_plan_make(const VercdWorkshop *workshop, const char *const *refs,
                           const VercdAsker *asker, VercdJobFinder find, void *data,
                           GError **error);
/* Whether asker may have this recipe run: VERCD_ERROR_REFUSED or VERCD_ERROR_UNTRUSTED if not. */
bool vercd_plan_permit(const VercdWorkshop *workshop, const json_t *version, const json_t *recipe,
                       const VercdAsker *asker, GError **error);
/* For people: [{"ref", "action": "run", "reuse" or "wait", "why", "trusted", "key", "by",
 * "recipe"}]. */
json_t *vercd_plan_describe(const VercdWorkshop *workshop, const GPtrArray *steps,
                            const VercdAsker *asker);
