/* api/routes.h: what the daemon can be asked. */
#pragma once
#include "api/body.h"
#include "api/daemon.h"
#include "base/work.h"

typedef struct {
    VercdDaemon *daemon;
    const json_t *arguments;
    VercdProgress *progress;
    VercdServer *server;
    bool is_read_only; /* by its token; the reply must hold no secret */
} VercdCall;

/* "/v1/{ref}" in a path stands for ARTIFACT/SELECTOR, which the handler gets as "ref". A GET
 * changes nothing, and builds nothing. Each route is described in api/openapi.yaml. */
typedef struct {
    const char *method, *path;
    json_t *(*handle)(const VercdCall *call, GError **error);
    /* In place of handle, for a reply that is not a JSON result. */
    VercdBody *(*open)(const VercdCall *call, GError **error);
} VercdRoute;

/* Each ends with an empty route. */
extern const VercdRoute VERCD_DAEMON_ROUTES[], VERCD_VERSION_ROUTES[], VERCD_BUILD_ROUTES[],
    VERCD_BYTES_ROUTES[], VERCD_LINEAGE_ROUTES[], VERCD_PIPELINE_ROUTES[], VERCD_FILE_ROUTES[],
    VERCD_VALIDATION_ROUTES[];
extern const VercdRoute VERCD_LIFECYCLE_ROUTES[];

/* Every table. */
extern const VercdRoute *const VERCD_ROUTE_TABLES[9];

/* A request's path as a route would have it. *ref gets the REF that it holds, if any. */
char *vercd_route_pattern(const char *path, char **ref);
/* NULL if there is none. */
const VercdRoute *vercd_route_find(const char *method, const char *pattern);
/* The methods that have a route there, as "GET, PATCH"; NULL if none does. */
char *vercd_route_methods(const char *pattern);
/* Whether a read-only token is enough. */
bool vercd_route_is_for_readers(const VercdRoute *route);
/* Fills in what only a caller on this machine can be expected to give. */
void vercd_route_add_defaults(const VercdRoute *route, const VercdSettings *settings,
                              json_t *arguments);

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
