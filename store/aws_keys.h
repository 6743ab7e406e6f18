/* store/aws_keys.h: finds AWS credentials and keeps them fresh. Private to store/. Thread-safe. */
#pragma once
#include "base/error.h"

/* Immutable, and counted. */
typedef struct {
    char *id, *secret;
    char *token;    /* may be NULL */
    char *origin;   /* where they came from, for messages */
    double expires; /* seconds since 1970, or 0 for never */
    _Atomic unsigned references;
} VercdKeys;

void vercd_keys_unref(VercdKeys *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdKeys, vercd_keys_unref)

typedef struct VercdKeyring VercdKeyring;

/* profile is the URL's choice, which beats keys in the environment. It may be NULL. */
VercdKeyring *vercd_keyring_new(const char *profile);
void vercd_keyring_free(VercdKeyring *self);

/* Keys that have not expired, or VERCD_ERROR_DENIED. A program that supplies them is given timeout
 * seconds. If the server has just refused some keys, pass those to have the source asked again;
 * the same ones come back if it has no others. */
VercdKeys *vercd_keyring_get(VercdKeyring *self, const VercdKeys *refused, double timeout,
                             GError **error);
