/* store/s3_sign.h: AWS Signature Version 4, which libcurl 7.88 gets wrong. Private to store/. */
#pragma once
#include "store/aws_keys.h"

#include <stdint.h>

typedef struct {
    const char *method;
    const char *path;      /* escaped */
    const char *query;     /* escaped, sorted, and with '=' after each name */
    const char *body_hash; /* SHA-256 in hex */
    const char *region;
    int64_t time; /* seconds since 1970 */
} VercdSigning;

/* headers holds owned lines "name: value" with lower-case names, host among them. Adds those that
 * signing needs, and signs them all. */
void vercd_s3_sign(const VercdSigning *signing, const VercdKeys *keys, GPtrArray *headers);
