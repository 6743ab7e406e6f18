/* api/openapi.h: the API's OpenAPI document, which also decides what arguments a route takes. */
#pragma once
#include "base/json.h"

/* api/openapi.yaml, with each path of a version repeated for a release. Any thread may read it. */
json_t *vercd_openapi_load(GError **error);
/* What the document says of a route of api/routes.h, or NULL. */
const json_t *vercd_openapi_operation(const json_t *document, const char *method, const char *path);
/* Whether its reply is the text that its call puts out, in place of the result. */
bool vercd_openapi_gives_text(const json_t *operation);

/* A request's arguments, converted and checked. query has an array for each key: of its values, as
 * text, or null for one with no "=". Fails with VERCD_ERROR_USAGE. */
json_t *vercd_openapi_arguments(const json_t *document, const json_t *operation,
                                const json_t *query, json_t *body, GError **error);
