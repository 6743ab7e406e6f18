#include "store/webhdfs_client.h"

#include "base/io.h"
#include "base/text.h"
#include "store/backend.h"

#include <stdatomic.h>
#include <string.h>

/* Clusters that guard against cross-site requests want this header, with any value. */
static const char *const HEADERS[] = {"X-XSRF-HEADER: vercd",
                                      "Content-Type: application/octet-stream", NULL};

struct VercdHdfsClient {
    bool is_secure;
    char **name_nodes;
    char *user;
    char *token, *token_file; /* either or both may be NULL */
    VercdHttp *http;
    VercdHealth health;
    atomic_uint active;         /* the NameNode to ask first */
    atomic_bool wants_kerberos; /* a NameNode has asked for it */
};

VercdHdfsClient *vercd_hdfs_client_new(const VercdUrl *url, const _Atomic bool *closed)
{
    const char *user = url->user ? url->user : vercd_variable("HADOOP_USER_NAME");
    VercdHdfsClient *self = g_new0(VercdHdfsClient, 1);
    self->is_secure = g_str_equal(url->scheme, "swebhdfs");
    self->name_nodes = g_strsplit(url->authority, ",", -1);
    self->user = g_strdup(user ? user : g_get_user_name());
    self->token = g_strdup(vercd_variable("VERCD_HDFS_TOKEN"));
    self->token_file = g_strdup(vercd_variable("VERCD_HDFS_TOKEN_FILE"));
    self->http = vercd_http_new(vercd_variable("VERCD_HDFS_CA_BUNDLE"), "VERCD_HDFS_CA_BUNDLE");
    self->health.closed = closed;
    return self;
}

const char *vercd_hdfs_client_active(const VercdHdfsClient *self)
{
    return self->name_nodes[self->active];
}

void vercd_hdfs_client_free(VercdHdfsClient *self)
{
    vercd_http_free(self->http);
    g_strfreev(self->name_nodes);
    g_free(self->user);
    g_free(self->token);
    g_free(self->token_file);
    g_free(self);
}

VercdHealth *vercd_hdfs_client_health(VercdHdfsClient *self)
{
    return &self->health;
}

void vercd_hdfs_call_clear(VercdHdfsCall *call)
{
    g_clear_pointer(&call->json, json_decref);
    g_clear_pointer(&call->avoid, g_free);
}

static const char *exception_field(const VercdHdfsCall *call, const char *name)
{
    return vercd_json_text(json_object_get(call->json, "RemoteException"), name);
}

bool vercd_hdfs_call_failed_with(const VercdHdfsCall *call, const char *exception)
{
    return g_str_equal(exception_field(call, "exception"), exception);
}

/* Leaves *token NULL if none is set. The file is read each time, since others renew it. */
static bool load_token(const VercdHdfsClient *self, char **token, GError **error)
{
    if (self->token != NULL || self->token_file == NULL) {
        *token = g_strdup(self->token);
        return true;
    }
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) data = vercd_read_file(self->token_file, 64 * VERCD_KIB, &problem);
    if (data == NULL)
        return vercd_fail(error, VERCD_ERROR_DENIED, "VERCD_HDFS_TOKEN_FILE: %s", problem->message);
    *token = g_strstrip(vercd_text_of(data));
    if (**token == '\0') /* as it is for a moment while it is rewritten */
        return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "%s holds no token", self->token_file);
    if (!vercd_http_is_token(*token) ||
        g_bytes_get_size(data) > strlen(g_bytes_get_data(data, NULL)))
        return vercd_fail(error, VERCD_ERROR_DENIED,
                          "%s must hold a token as text, the urlString of GETDELEGATIONTOKEN",
                          self->token_file);
    return true;
}

/* Some exceptions reach us only as words in the message of another. */
static bool mentions(const VercdHdfsCall *call, const char *words)
{
    return strstr(exception_field(call, "exception"), words) != NULL ||
           strstr(exception_field(call, "message"), words) != NULL;
}

static bool is_standby(const VercdHdfsCall *call)
{
    return vercd_hdfs_call_failed_with(call, "StandbyException") ||
           vercd_hdfs_call_failed_with(call, "ObserverRetryOnActiveException") ||
           (vercd_hdfs_call_failed_with(call, "SecurityException") &&
            mentions(call, "StandbyException"));
}

static bool leads_nowhere(const VercdHdfsCall *call)
{
    return vercd_hdfs_call_failed_with(call, "FileNotFoundException") ||
           vercd_hdfs_call_failed_with(call, "ParentNotDirectoryException") ||
           (vercd_hdfs_call_failed_with(call, "AccessControlException") &&
            !mentions(call, "Permission denied") && mentions(call, "is not a directory"));
}

/* The status says little: 403 stands for every IOException. */
static VercdError classify(const VercdHdfsCall *call, long status)
{
    const char *name = exception_field(call, "exception");
    if (is_standby(call))
        return VERCD_ERROR_UNAVAILABLE;
    if (leads_nowhere(call))
        return g_str_equal(call->method, "PUT") ? VERCD_ERROR_FAILED : VERCD_ERROR_NOT_FOUND;
    if (g_str_has_suffix(name, "QuotaExceededException") ||
        g_str_equal(name, "MaxDirectoryItemsExceededException"))
        return VERCD_ERROR_NO_SPACE;
    if (status == 401 || (status == 403 && *name == '\0') ||
        g_strv_contains(VERCD_KEYS("AccessControlException", "SecurityException",
                                   "AuthorizationException", "InvalidToken"),
                        name))
        return VERCD_ERROR_DENIED;
    if (g_strv_contains(VERCD_KEYS("FileAlreadyExistsException", "PathIsNotEmptyDirectoryException",
                                   "InvalidPathException", "PathComponentTooLongException"),
                        name))
        return VERCD_ERROR_FAILED;
    if (mentions(call, "must both be directories")) /* a rename onto a folder */
        return VERCD_ERROR_FAILED;
    if (status == 403 || status == 408 || status == 409 || status == 429 || status >= 500 ||
        status / 100 == 2)
        return VERCD_ERROR_UNAVAILABLE;
    return VERCD_ERROR_FAILED;
}

static const char *advise_on_denial(const VercdHdfsClient *self, long status, const char *token)
{
    if (token != NULL)
        return "; check the path's permissions, and that the delegation token is still valid";
    if (self->wants_kerberos && status == 401)
        return "; the cluster uses Kerberos: run kinit, or set VERCD_HDFS_TOKEN_FILE";
    if (self->wants_kerberos)
        return "; check the path's permissions, and who klist says that you are";
    return "; check the path's permissions, or name another user in the URL or HADOOP_USER_NAME";
}

static bool explain(const VercdHdfsClient *self, const VercdHdfsCall *call, long status,
                    const char *token, GError **error)
{
    VercdError code = classify(call, status);
    if (code == VERCD_ERROR_NOT_FOUND)
        return vercd_fail_absent(error);
    const char *advice = code == VERCD_ERROR_DENIED ? advise_on_denial(self, status, token)
                         : is_standby(call)         ? "; name every NameNode in the URL"
                                                    : "";
    const char *name = exception_field(call, "exception");
    if (*name == '\0')
        return vercd_fail(error, code, "the server answered HTTP %ld%s", status,
                          *advice ? advice : ", and not as WebHDFS does");
    /* A Java stack trace may follow the first line. */
    const char *message = exception_field(call, "message");
    g_autofree char *text =
        g_strdup_printf("%s (%.*s)", name, (int)strcspn(message, "\n"), message);
    g_autofree char *answer = vercd_quote_server(text, token);
    return vercd_fail(error, code, "HDFS answered %s%s", answer, advice);
}

static bool exchange(VercdHdfsClient *self, VercdHdfsCall *call, const VercdRequest *request,
                     VercdRetry *retry, VercdReply *reply, GError **error)
{
    g_clear_pointer(&call->json, json_decref);
    if (!vercd_http_send(self->http, request, retry, reply, error))
        return false;
    g_autoptr(GBytes) body = g_bytes_new_static(reply->body->str, reply->body->len);
    call->json = reply->body->len ? vercd_json_decode(body, "the reply", NULL) : NULL;
    return call->json != NULL || reply->body->str[0] != '{' ||
           vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "HTTP %ld came with a broken document",
                      reply->status);
}

static void add_parameter(GString *url, const char *name, const char *value)
{
    g_string_append_printf(url, "&%s=", name);
    vercd_http_escape(url, value, NULL);
}

static bool ask_name_node(VercdHdfsClient *self, const char *node, VercdHdfsCall *call,
                          const char *token, VercdRetry *retry, VercdReply *reply, GError **error)
{
    bool negotiate = token == NULL && self->wants_kerberos;
    g_autoptr(GString) url = g_string_new(NULL);
    g_string_printf(url, "%s://%s/webhdfs/v1/", self->is_secure ? "https" : "http", node);
    vercd_http_escape(url, call->path, "/");
    g_string_append_printf(url, "?%s", call->query);
    if (token != NULL)
        add_parameter(url, "delegation", token);
    else if (!negotiate)
        add_parameter(url, "user.name", self->user);
    if (call->avoid != NULL)
        add_parameter(url, "excludedatanodes", call->avoid);

    VercdRequest request = {call->method, url->str, HEADERS, negotiate};
    if (!exchange(self, call, &request, retry, reply, error))
        return false;
    const char *challenge = vercd_reply_header(reply, "www-authenticate");
    if (reply->status == 401 && token == NULL && !negotiate && challenge != NULL &&
        g_str_has_prefix(challenge, "Negotiate")) {
        self->wants_kerberos = true;
        return ask_name_node(self, node, call, token, retry, reply, error);
    }
    bool is_good;
    if (call->transfer != NULL)
        is_good = reply->status == 307 && vercd_reply_header(reply, "location") != NULL;
    else if (call->result != NULL)
        is_good = reply->status == 200 && json_object_get(call->json, call->result) != NULL;
    else
        is_good = reply->status == 200 &&
                  (reply->body->len == 0 || json_object_get(call->json, "boolean") != NULL);
    return is_good || explain(self, call, reply->status, token, error);
}

static bool ask_any_name_node(VercdHdfsClient *self, VercdHdfsCall *call, const char *token,
                              VercdRetry *retry, VercdReply *reply, GError **error)
{
    unsigned count = g_strv_length(self->name_nodes), first = self->active;
    g_autoptr(GString) causes = g_string_new(NULL);
    for (unsigned i = 0; i < count && (i == 0 || vercd_retry_time_left(retry) > 0); i++) {
        unsigned node = (first + i) % count;
        g_autoptr(GError) problem = NULL;
        if (ask_name_node(self, self->name_nodes[node], call, token, retry, reply, &problem))
            return true;
        if (!vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE))
            return vercd_propagate(error, &problem);
        g_string_append_printf(causes, "%s%s", i ? "; " : "", problem->message);
        atomic_compare_exchange_strong(&self->active, &node, (node + 1) % count);
    }
    return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "%s", causes->str);
}

static bool ask_data_node(VercdHdfsClient *self, VercdHdfsCall *call, const char *location,
                          const char *token, VercdRetry *retry, GError **error)
{
    /* The location carries a token, and the data is to stay private too. */
    if (self->is_secure && !g_str_has_prefix(location, "https://"))
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "the NameNode points to a DataNode without TLS; set the cluster's "
                          "dfs.http.policy to HTTPS_ONLY");
    VercdRequest request = *call->transfer;
    request.method = call->method;
    request.url = location;
    request.headers = HEADERS;
    g_auto(VercdReply) reply = {0};
    retry->has_connected = false;
    if (!exchange(self, call, &request, retry, &reply, error)) {
        if (reply.status == 0)
            g_uri_split_network(location, G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED, NULL,
                                &call->avoid, NULL, NULL);
        g_prefix_error(error, "DataNode ");
        return false;
    }
    return reply.status == (request.download ? 200 : 201) ||
           explain(self, call, reply.status, token, error);
}

bool vercd_hdfs_attempt(VercdHdfsClient *self, VercdHdfsCall *call, VercdRetry *retry,
                        GError **error)
{
    g_autofree char *token = NULL;
    if (!load_token(self, &token, error))
        return false;
    g_auto(VercdReply) reply = {0};
    bool answered = ask_any_name_node(self, call, token, retry, &reply, error);
    /* A DataNode is avoided only once, since it may hold the only copy. */
    g_clear_pointer(&call->avoid, g_free);
    if (!answered || call->transfer == NULL)
        return answered;
    return ask_data_node(self, call, vercd_reply_header(&reply, "location"), token, retry, error);
}

typedef struct {
    VercdHdfsClient *client;
    VercdHdfsCall *call;
} Sending;

static bool attempt_sending(VercdRetry *retry, void *data, GError **error)
{
    const Sending *sending = data;
    return vercd_hdfs_attempt(sending->client, sending->call, retry, error);
}

bool vercd_hdfs_send(VercdHdfsClient *self, VercdHdfsCall *call, GError **error)
{
    return vercd_retry(&self->health, attempt_sending, &(Sending){self, call}, error);
}
