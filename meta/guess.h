/* meta/guess.h: what a REF that names nothing may have meant. */
#pragma once
#include "meta/meta.h"

/* The artifact among `known` whose name is most like artifact's, of any kind, though of its own
 * first. NULL if none is near, or if artifact itself is known. Borrowed from known. */
const char *vercd_guess_artifact(const char *artifact, const char *const *known);
/* Ends *error, if it is VERCD_ERROR_NOT_FOUND, with "Did you mean ...?". meant may be NULL. */
void vercd_guess_offer(const char *meant, GError **error);
/* Offers what the catalog has that is like the REF. This reads every artifact's name, so it is for
 * errors that end a command. */
void vercd_guess_ref(VercdMeta *meta, const char *text, GError **error);
