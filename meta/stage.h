/* meta/stage.h: the folders under staging/ in the store, where recipes with `urls` read and write
 * plain files. The log knows nothing of them. docs/format.md gives the layout. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

#define VERCD_STAGING "staging"
/* The group of the folders that runs write to. The other groups start with a tree's id. */
#define VERCD_STAGING_RUNS "runs"

/* One folder, staging/GROUP/NAME, which gc leaves alone while this is held. */
typedef struct VercdStage VercdStage;

/* Makes the folder. Fails with VERCD_ERROR_EXISTS if somebody else did. */
VercdStage *vercd_stage_create(VercdStore *store, const char *folder, double interval,
                               GError **error);
/* Holds one that is there. interval is the time between signs of life, in seconds. */
VercdStage *vercd_stage_hold(VercdStore *store, const char *folder, double interval);
void vercd_stage_free(VercdStage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdStage, vercd_stage_free)
/* Frees self and removes its folder. What cannot be removed is left to gc. */
void vercd_stage_discard(VercdStage *self);

/* The key of a name in its folder. */
char *vercd_stage_key(const VercdStage *self, const char *name);
/* Fails with VERCD_ERROR_NOT_FOUND once its removal has begun. */
bool vercd_stage_check(const VercdStage *self, GError **error);
/* Text that changes while anybody holds the folder. Fails as vercd_stage_check does. */
char *vercd_stage_pulse(VercdStore *store, const char *folder, GError **error);

/* Removes the folders that nobody has held or written to since before, in seconds since 1970, and
 * the copies of trees that the catalog does not have, or that the array dead names. Adds their size
 * to *bytes. */
bool vercd_stage_sweep(VercdMeta *meta, int64_t before, const json_t *dead, bool dry_run,
                       uint64_t *bytes, VercdProgress *progress, GError **error);
