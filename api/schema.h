/* api/schema.h: checking values against the part of JSON Schema that api/openapi.yaml uses for
 * requests: $ref, type, enum, minimum, maximum, minLength (of 1), pattern, items, minItems,
 * maxItems, properties, required and additionalProperties. Thread-safe. */
#pragma once
#include "base/json.h"

/* What node stands for: itself, or the part of document that its "$ref" names. */
const json_t *vercd_schema_follow(const json_t *document, const json_t *node);
/* Fails with VERCD_ERROR_USAGE, calling the value by name; "" is all of a request's arguments. */
bool vercd_schema_check(const json_t *document, const json_t *schema, const json_t *value,
                        const char *name, GError **error);
