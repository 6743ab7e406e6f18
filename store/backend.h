/* store/backend.h: what store.c and the backends share. Private to store/.
 *
 * store.c has checked each key before a backend sees it, and afterwards puts the action and the
 * object's URL in front of any error, so a backend's messages give only the cause. */
#pragma once
#include "store/store.h"
#include "store/url.h"

/* Files that are still being written have names that start so. No listing shows them. */
#define VERCD_TEMPORARY_PREFIX ".vercd-tmp-"

/* These set ops and is_local, and leave url to the caller. */
VercdStore *vercd_folder_open(void);
VercdStore *vercd_s3_open(const VercdUrl *url, GError **error);
VercdStore *vercd_webhdfs_open(const VercdUrl *url);

/* An environment variable, or NULL if it is unset or empty. */
const char *vercd_variable(const char *name);
/* A decimal number that is not negative. text may be NULL. */
bool vercd_parse_count(const char *text, uint64_t *number);
/* Seconds since 1970, or -1 if text is not ISO 8601. */
int64_t vercd_seconds_of_iso_time(const char *text);
/* A server's words, made short and safe to show, with secret (may be NULL) taken out. */
char *vercd_quote_server(const char *text, const char *secret);

/* A VercdStoreSource whose data is a GBytes. */
bool vercd_source_of_bytes(VercdRange range, void *out, void *bytes, GError **error);

/* The errors of the contract, in the same words for every backend. All return false. */
bool vercd_fail_absent(GError **error);
bool vercd_fail_exists(GError **error);
bool vercd_fail_changed(GError **error);
bool vercd_fail_too_short(GError **error, VercdRange range);
bool vercd_fail_too_long(GError **error, size_t limit);
