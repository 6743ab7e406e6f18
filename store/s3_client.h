/* store/s3_client.h: signed requests to one bucket, and S3's errors in our terms. Private to
 * store/. Thread-safe. */
#pragma once
#include "store/http.h"
#include "store/url.h"
#include "store/xml.h"

typedef struct VercdS3Client VercdS3Client;

/* One request and its reply. Declare it with g_auto. */
typedef struct {
    const char *method;
    const char *key;        /* from the top of the bucket; NULL for the bucket itself */
    const char *query;      /* as VercdSigning wants it; may be NULL */
    const char *headers[3]; /* "name: value" with lower-case names, ending with NULL */
    GBytes *body;           /* may be NULL */
    const char *result;     /* the root element that a good reply has; may be NULL */
    /* These three are as in VercdRequest. */
    VercdDownload *download;
    bool (*accept)(const VercdReply *reply, void *data, GError **error);
    void *accept_data;

    VercdReply reply;
    VercdXml *document; /* the reply's body, if that is XML */
} VercdS3Call;

void vercd_s3_call_clear(VercdS3Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdS3Call, vercd_s3_call_clear)
/* Whether S3 answered with the error of that name. */
bool vercd_s3_call_failed_with(const VercdS3Call *call, const char *code);

/* Reads the environment and the profile. closed is the store's flag. */
VercdS3Client *vercd_s3_client_new(const VercdUrl *url, const _Atomic bool *closed, GError **error);
void vercd_s3_client_free(VercdS3Client *self);
VercdHealth *vercd_s3_client_health(VercdS3Client *self);

/* One attempt, which is repeated at once only for another region or fresher keys. It fails unless
 * the status is 2xx and the body is no error. VERCD_ERROR_NOT_FOUND is for NoSuchKey alone. */
bool vercd_s3_attempt(VercdS3Client *self, VercdS3Call *call, VercdRetry *retry, GError **error);
/* vercd_s3_attempt under vercd_retry, and under vercd_retry_cleanup. */
bool vercd_s3_send(VercdS3Client *self, VercdS3Call *call, GError **error);
void vercd_s3_send_cleanup(VercdS3Client *self, VercdS3Call *call);
