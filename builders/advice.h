/* builders/advice.h: what is likely a mistake in a vercd.yaml, though it can be registered. */
#pragma once
#include "builders/draft.h"

/* Warns of each through the project's progress. */
void vercd_advise(const VercdProject *project);
/* Ends *error, if it is VERCD_ERROR_NOT_FOUND, with what a REF in the file may have meant. */
void vercd_advise_on_ref(const VercdProject *project, const char *text, GError **error);
