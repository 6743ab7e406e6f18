/* api/validating.h: building and validating versions for a call, with the arguments and the consent
 * of api/building.h. */
#pragma once
#include "api/building.h"

/* Validates refs (KIND/NAME/vN) in order. Returns {"passed", "versions": [REPORT]}, where each
 * report is that of builders/validation.h with "ref". An error means that one of them got no
 * verdict; those before it have theirs. */
json_t *vercd_call_validate(const VercdCall *call, const char *const *refs, GError **error);
/* The versions whose recipes that may run: refs, and those that their checks look at. Returns an
 * array of KIND/NAME/vN, without those that are built and have nothing to run. */
json_t *vercd_call_list_validation_needs(const VercdCall *call, const char *const *refs,
                                         GError **error);
