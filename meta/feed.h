/* meta/feed.h: the log's entries in order. The longer they keep coming, the more are fetched ahead.
 * One thread at a time. */
#pragma once
#include "meta/log.h"

typedef struct VercdFeed VercdFeed;

VercdFeed *vercd_feed_new(VercdStore *store, uint64_t first);
/* As vercd_log_read, for the next number. */
VercdLogEntry *vercd_feed_next(VercdFeed *self, GError **error);
void vercd_feed_free(VercdFeed *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdFeed, vercd_feed_free)
