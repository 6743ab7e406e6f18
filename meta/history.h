/* meta/history.h: who did what, and when. meta/catalog.h has an event's fields. Thread-safe. */
#pragma once
#include "meta/meta.h"

/* The last `limit` events, oldest first, of an artifact, of the version that a REF with a selector
 * names (even if it was deleted), or with NULL of the whole store. It does not catch up. */
json_t *vercd_history(VercdMeta *meta, const char *of, size_t limit, GError **error);
