/* api/building.h: taking a call's consent to run recipes, and building versions for it.
 *
 * The call's arguments have "env" and "folder" (the caller's), and may have "who", "retry",
 * "detach", "trust_store", and the recipes to accept: "accept" (their keys) or "yes" (all). A
 * recipe that is neither trusted nor accepted gives VERCD_ERROR_UNTRUSTED, before anything runs. */
#pragma once
#include "api/routes.h"

/* Fills env, an empty object that must outlive the result. */
VercdAsker vercd_call_asker(const VercdCall *call, json_t *env);
/* Whether the call may run the recipe of a version, which may be built already. */
bool vercd_call_permit(const VercdCall *call, const json_t *version, const json_t *recipe,
                       GError **error);
/* Builds refs (KIND/NAME/vN) and their inputs, and waits for that unless "detach" is set.
 * VERCD_ERROR_BUILD_FAILED if a recipe failed or was aborted. */
bool vercd_call_build(const VercdCall *call, const char *const *refs, GError **error);
