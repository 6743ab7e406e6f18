/* split/filter.h: a condition on one column, such as "weather = rain|snow" or "speed >= 10". */
#pragma once
#include "split/value.h"

typedef struct VercdFilter VercdFilter;

/* Fails with VERCD_ERROR_USAGE. */
VercdFilter *vercd_filter_parse(const char *text, GError **error);
const char *vercd_filter_column(const VercdFilter *self);
/* Text is compared without regard to case, and numbers and dates by value. With decimals NULL, as
 * for ids, = and != compare the very letters. An empty cell passes no <, <=, > or >=. Fails if
 * cell cannot be compared. */
bool vercd_filter_test(const VercdFilter *self, const char *cell, VercdDecimals *decimals,
                       bool *passes, GError **error);
void vercd_filter_free(VercdFilter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdFilter, vercd_filter_free)
