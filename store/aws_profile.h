/* store/aws_profile.h: one profile of the AWS config and credentials files. Private to store/. */
#pragma once
#include "base/error.h"

typedef struct VercdProfile VercdProfile;

/* Reads the files afresh. name is the URL's choice; if NULL, AWS_PROFILE or else "default" is
 * taken. A profile that was asked for and is in neither file is VERCD_ERROR_INVALID. */
VercdProfile *vercd_profile_load(const char *name, GError **error);
void vercd_profile_free(VercdProfile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdProfile, vercd_profile_free)

const char *vercd_profile_name(const VercdProfile *self);
/* NULL if unset or empty. A nested setting is "s3.addressing_style". Those of the profile's
 * services section are included. */
const char *vercd_profile_get(const VercdProfile *self, const char *key);
