/* meta/numbers.h: the numbers that a version holds in its metrics.json, or a dataset in its
 * stats.json. Thread-safe.
 *
 * They come as one flat object, in the file's order: {"recall": {"bag": [0.9]}} gives
 * {"recall.bag.0": 0.9}. JSON has no NaN, Infinity and -Infinity, so those are strings. true and
 * false are 1 and 0, and "0.9" is 0.9. Other text, and null, stay, and are not numbers. */
#pragma once
#include "meta/version.h"

#define VERCD_NUMBERS_SIZE_LIMIT (8 * VERCD_MIB)
#define VERCD_NUMBERS_COUNT_LIMIT 100000
#define VERCD_NUMBERS_KEY_LIMIT 512

/* Fails with VERCD_ERROR_NOT_FOUND if the version has no such file, with VERCD_ERROR_INVALID if it
 * is not built or the file is wrong, and with VERCD_ERROR_GONE if its files are not kept. */
json_t *vercd_numbers_read(VercdMeta *meta, const json_t *version, GError **error);
/* The same from a file's bytes. */
json_t *vercd_numbers_parse(GBytes *data, GError **error);

/* False if value is NULL, or not a number. NaN counts as one. */
bool vercd_number_get(const json_t *value, double *number);
/* The inverse. */
json_t *vercd_number_new(double number);
