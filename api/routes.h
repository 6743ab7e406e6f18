/* api/routes.h: what the daemon can be asked. */
#pragma once
#include "api/daemon.h"
#include "base/work.h"

typedef struct {
    VercdDaemon *daemon;
    const json_t *arguments;
    VercdProgress *progress;
} VercdCall;

/* "/v1/{ref}" in a path stands for ARTIFACT/SELECTOR, which the handler gets as "ref". A GET
 * changes nothing, and builds nothing. */
typedef struct {
    const char *method, *path;
    json_t *(*handle)(const VercdCall *call, GError **error);
} VercdRoute;

/* Each ends with an empty route. */
extern const VercdRoute VERCD_DAEMON_ROUTES[], VERCD_VERSION_ROUTES[], VERCD_BUILD_ROUTES[],
    VERCD_BYTES_ROUTES[];
__attribute__((weak)) extern const VercdRoute VERCD_LIFECYCLE_ROUTES[], VERCD_VALIDATION_ROUTES[],
    VERCD_LINEAGE_ROUTES[], VERCD_PIPELINE_ROUTES[], VERCD_FILE_ROUTES[];

/* Adds to arguments what path holds of them. */
const VercdRoute *vercd_route_find(const char *method, const char *path, json_t *arguments,
                                   GError **error);

/* Catches up. If the store cannot be reached, the caller is warned and the catalog serves. */
bool vercd_call_catch_up(const VercdCall *call, GError **error);
/* Fails with VERCD_ERROR_USAGE unless each has the form of a REF. */
bool vercd_call_check_refs(const char *const *refs, GError **error);
/* The records of the versions that "refs", or else "ref", name, after catching up. */
json_t *vercd_call_versions(const VercdCall *call, GError **error);
/* The same for exactly one. */
json_t *vercd_call_version(const VercdCall *call, GError **error);
/* The "ref" of each record, and then NULL. Free the result with g_free. */
const char **vercd_call_refs(const json_t *versions);
