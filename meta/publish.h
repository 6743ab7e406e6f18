/* meta/publish.h: putting trees into the store. Content that is there already is referred to, not
 * written again. One thread at a time. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"
#include "meta/node.h"

typedef struct VercdPublisher VercdPublisher;

VercdPublisher *vercd_publisher_new(VercdMeta *meta, VercdProgress *progress);
void vercd_publisher_free(VercdPublisher *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdPublisher, vercd_publisher_free)

/* Packs the files of a sealed tree, unless the store has all of that tree. kin is an array of the
 * ids of trees that are likely to share content with it. top must outlive self. label is for
 * progress. */
bool vercd_publisher_add(VercdPublisher *self, VercdNode *top, const json_t *kin, const char *label,
                         GError **error);
/* Has a new manifest written for a sealed tree whose files all have their extents. */
void vercd_publisher_add_manifest(VercdPublisher *self, VercdNode *top);
/* Makes the packs and the manifests durable. Returns the operations that record the trees, in the
 * order in which they were added. */
json_t *vercd_publisher_finish(VercdPublisher *self, GError **error);

/* How often to upload again after VERCD_ERROR_COLLECTED. */
#define VERCD_UPLOAD_ATTEMPTS 5

/* Writes records into one new object. Returns an array of references to them. */
json_t *vercd_publish_records(VercdMeta *meta, GBytes *const *records, size_t count,
                              GError **error);
