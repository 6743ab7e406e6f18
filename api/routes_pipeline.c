/* Keeping a graph fresh: what is behind, schedules, and what has happened. */
#include "api/routes.h"
#include "builders/follow.h"

static json_t *find_stale(const VercdCall *call, GError **error)
{
    return vercd_call_catch_up(call, error)
               ? vercd_find_stale(call->daemon->workshop.meta, call->progress, error)
               : NULL;
}

const VercdRoute VERCD_PIPELINE_ROUTES[] = {
    {"GET", "/v1/stale", find_stale},
    {0},
};
