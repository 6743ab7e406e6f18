/* builders/staging.h: the URLs that one attempt of a recipe with `urls` reads and writes. One
 * thread at a time. */
#pragma once
#include "builders/workshop.h"

typedef struct VercdStaging VercdStaging;

/* Gives each input a URL, and the output one that nothing has used. item is that of a run of
 * `each`, or NULL. With only_copies no source is read in place. */
VercdStaging *vercd_staging_open(const VercdWorkshop *workshop, const json_t *recipe,
                                 const char *item, bool only_copies, VercdProgress *progress,
                                 GError **error);
/* Makes a built version VERCD_OUT instead. */
bool vercd_staging_open_built(VercdStaging *self, const char *ref, VercdProgress *progress,
                              GError **error);
/* Removes what was written to the output's URL. */
void vercd_staging_free(VercdStaging *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdStaging, vercd_staging_free)

/* VERCD_OUT and each VERCD_IN_*, borrowed. */
json_t *vercd_staging_variables(const VercdStaging *self);
/* For when the command has ended. Fails with VERCD_ERROR_CHANGED if it may have read anything but
 * its inputs. Its output is fetched into the folder out, if that is given. VERCD_ERROR_INVALID
 * means that the recipe is at fault. */
bool vercd_staging_finish(VercdStaging *self, const char *out, VercdProgress *progress,
                          GError **error);
