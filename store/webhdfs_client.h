/* store/webhdfs_client.h: requests to a cluster's active NameNode and its DataNodes, and Hadoop's
 * exceptions in our terms. Private to store/. Thread-safe. */
#pragma once
#include "base/json.h"
#include "store/http.h"
#include "store/url.h"

typedef struct VercdHdfsClient VercdHdfsClient;

/* One operation and its reply. Declare it with g_auto. */
typedef struct {
    const char *method;
    const char *path;   /* from the root, with no leading slash */
    const char *query;  /* escaped, starting with "op=" */
    const char *result; /* the member that a good reply has; may be NULL */
    /* For an operation that goes on at a DataNode, what to send or fetch there; or else NULL. */
    const VercdRequest *transfer;

    json_t *json; /* the reply's body, if that is a JSON object */
    char *avoid;  /* a DataNode that did not answer, for the next attempt to go around */
} VercdHdfsCall;

void vercd_hdfs_call_clear(VercdHdfsCall *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdHdfsCall, vercd_hdfs_call_clear)
/* Whether HDFS answered with the exception of that name. */
bool vercd_hdfs_call_failed_with(const VercdHdfsCall *call, const char *exception);

/* Reads the environment. closed is the store's flag. */
VercdHdfsClient *vercd_hdfs_client_new(const VercdUrl *url, const _Atomic bool *closed);
void vercd_hdfs_client_free(VercdHdfsClient *self);
/* The HOST:PORT of the NameNode that is asked first. */
const char *vercd_hdfs_client_active(const VercdHdfsClient *self);
VercdHealth *vercd_hdfs_client_health(VercdHdfsClient *self);

/* One attempt, which asks each NameNode at most once. VERCD_ERROR_NOT_FOUND is for Hadoop's own
 * word that the path leads nowhere. */
bool vercd_hdfs_attempt(VercdHdfsClient *self, VercdHdfsCall *call, VercdRetry *retry,
                        GError **error);
/* vercd_hdfs_attempt under vercd_retry. */
bool vercd_hdfs_send(VercdHdfsClient *self, VercdHdfsCall *call, GError **error);
