/* fs/notices.h: the reads that lately failed or were refused, for readers that have no terminal to
 * be told on. Thread-safe. */
#pragma once
#include "base/json.h"

typedef struct VercdNotices VercdNotices;

VercdNotices *vercd_notices_new(void);
void vercd_notices_free(VercdNotices *self);

/* Returns false if the same reader was given the same message a moment ago. */
bool vercd_notices_add(VercdNotices *self, const char *reader, const GError *error);
/* [{"time", "reader", "code", "message", "count"}], the latest last. */
json_t *vercd_notices_list(VercdNotices *self);
