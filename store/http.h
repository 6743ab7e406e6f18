/* store/http.h: libcurl, with connections that are reused. Private to store/. Thread-safe. */
#pragma once
#include "store/retry.h"
#include "store/store.h"

typedef struct VercdHttp VercdHttp;

typedef struct {
    long status;         /* 0 if none came */
    GHashTable *headers; /* by lower-case name */
    GString *body;       /* unless it went to a VercdDownload */
} VercdReply;

void vercd_reply_clear(VercdReply *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdReply, vercd_reply_clear)
/* NULL if there is none. name is in lower case. */
const char *vercd_reply_header(const VercdReply *self, const char *name);
/* Last-Modified in seconds since 1970, or -1. */
int64_t vercd_reply_mtime(const VercdReply *self);
bool vercd_reply_is_ok(const VercdReply *self);

/* A range of an object on its way into memory, over any number of requests. */
typedef struct {
    VercdRange range;
    char *out;
    uint64_t done;
} VercdDownload;

/* Starts again, for the whole of an object of size bytes and a NUL. The caller frees out. */
bool vercd_download_allocate(VercdDownload *self, uint64_t size, size_t limit, GError **error);

typedef struct {
    const char *method;
    const char *url;            /* sent as it is, and never shown in a message */
    const char *const *headers; /* "Name: value", ending with NULL */
    bool negotiate;             /* authenticate with the user's Kerberos ticket */

    uint64_t size; /* of the body of a PUT or POST */
    VercdStoreSource source;
    void *source_data;

    /* The body of a 2xx reply continues download, if there is one. More than fits is an error. */
    VercdDownload *download;
    /* Sees a 2xx reply before any of its body is taken. May be NULL. */
    bool (*accept)(const VercdReply *reply, void *data, GError **error);
    void *accept_data;
} VercdRequest;

void vercd_http_init(void);
/* ca_bundle may be NULL. ca_setting names what sets it, for messages, and is not copied. */
VercdHttp *vercd_http_new(const char *ca_bundle, const char *ca_setting);
void vercd_http_free(VercdHttp *self);

/* Makes one request and follows no redirect. Succeeds if a whole reply came, whatever its status.
 * Faults of the network are VERCD_ERROR_UNAVAILABLE. reply is cleared first. */
bool vercd_http_send(VercdHttp *self, const VercdRequest *request, VercdRetry *retry,
                     VercdReply *reply, GError **error);

/* Appends text with all but A-Z, a-z, 0-9, "-._~" and the characters of keep written as %XX. */
void vercd_http_escape(GString *out, const char *text, const char *keep);
/* Whether text can be sent in a header: visible ASCII alone. */
bool vercd_http_is_token(const char *text);
