/* builders/plain.h: a built version as plain objects under a URL in S3 or HDFS: the place where it
 * was pinned, or a copy in the store that all runs share. Thread-safe. */
#pragma once
#include "builders/workshop.h"
#include "meta/stage.h"

typedef struct {
    char *url;
    VercdHash listing; /* of the names, sizes and tags that are right */
    VercdStage *stage; /* of a copy */
} VercdPlain;

/* With item, the URL holds just that top-level name. VERCD_ERROR_INVALID means that the version has
 * a name or a link that cannot be copied. */
VercdPlain *vercd_plain_open(const VercdWorkshop *workshop, const char *ref, const char *item,
                             bool only_copy, VercdProgress *progress, GError **error);
/* Fails with VERCD_ERROR_CHANGED unless the URL holds what it held when it was opened. */
bool vercd_plain_check(const VercdWorkshop *workshop, const VercdPlain *self, GError **error);
void vercd_plain_free(VercdPlain *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdPlain, vercd_plain_free)

/* The time between a stage's signs of life, in seconds. */
double vercd_plain_interval(const VercdWorkshop *workshop);
