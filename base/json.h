/* base/json.h: Jansson, with scoped cleanup and short accessors. */
#pragma once
#include "base/error.h"
#include "base/hash.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* These give NULL, 0 or false when object is NULL, or key is absent or of another type. */
const char *vercd_json_string(const json_t *object, const char *key);
int64_t vercd_json_int(const json_t *object, const char *key);
double vercd_json_number(const json_t *object, const char *key);
bool vercd_json_bool(const json_t *object, const char *key);
/* As vercd_json_string, but gives "" for NULL. */
const char *vercd_json_text(const json_t *object, const char *key);
bool vercd_json_is(const json_t *object, const char *key, const char *value);

/* A string for people to read: bytes that are not UTF-8 are replaced. */
json_t *vercd_json_message(const char *text);
/* Sets key to vercd_json_message(text), or removes it if text is NULL. */
void vercd_json_set_string(json_t *object, const char *key, const char *text);
void vercd_json_set_int(json_t *object, const char *key, int64_t value);
/* Copies those of the NULL-terminated keys that from has. */
void vercd_json_copy(json_t *to, const json_t *from, const char *const *keys);
#define VERCD_KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The strings of an array, borrowed, and then NULL. Free the result with g_free. */
const char **vercd_json_strings(const json_t *array);
bool vercd_json_contains(const json_t *array, const char *text);
/* The strings of an array, with separator between them. */
char *vercd_json_join(const json_t *array, const char *separator);
/* Orders an array of objects by their integer at key, least first. Equals keep their order. */
void vercd_json_sort_by(json_t *array, const char *key);
/* The keys of an object, which may be NULL, as an array. */
json_t *vercd_json_keys(const json_t *object);

/* Compact, with sorted keys: equal values give equal bytes. */
GBytes *vercd_json_encode(const json_t *value);
/* Indented, with a last newline. */
char *vercd_json_pretty(const json_t *value);
VercdHex vercd_json_digest(const json_t *value);
/* Fails with VERCD_ERROR_DAMAGED unless data is a JSON object. what is for the message. */
json_t *vercd_json_decode(GBytes *data, const char *what, GError **error);
