/* store/url.h: the parts of a remote store's URL. Private to store/.
 *
 * The path is literal text. What follows the last '?' is options, so a URL whose path has a '?' of
 * its own ends in one more. */
#pragma once
#include "base/error.h"

typedef struct {
    char *scheme;    /* "s3", "webhdfs" or "swebhdfs" */
    char *user;      /* WebHDFS; may be NULL */
    char *authority; /* a bucket, or NameNodes as HOST:PORT with commas between them */
    char *path;      /* no slash at either end; may be empty */
    char *profile;   /* S3; may be NULL */
    bool is_unsigned;
} VercdUrl;

/* Fails with VERCD_ERROR_INVALID. The message repeats no password or option of text. */
VercdUrl *vercd_url_parse(const char *text, GError **error);
void vercd_url_free(VercdUrl *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdUrl, vercd_url_free)

/* Whether path has no empty, "." or ".." part. The empty path has none. */
bool vercd_path_is_plain(const char *path);
/* Joins two paths, either of which may be empty, with a slash. */
char *vercd_path_join(const char *first, const char *second);
