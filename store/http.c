#include "store/http.h"

#include "base/io.h"
#include "base/sync.h"
#include "store/backend.h"

#include <curl/curl.h>
#include <string.h>
#include <sys/socket.h>

#define BODY_LIMIT (32 * VERCD_MIB) /* of a listing page or an error */
#define HEADER_LIMIT 256
#define STAGE_SIZE (4 * VERCD_MIB) /* asked of a source at a time */
#define POLL_MILLISECONDS 100

/* The multi handle holds the open connections, and lets us keep our own deadlines. */
typedef struct {
    CURLM *multi;
    CURL *easy;
} Handle;

struct VercdHttp {
    char *ca_bundle;
    const char *ca_setting;
    pthread_mutex_t lock;
    GQueue idle; /* lock; of Handle, the last used first */
};

typedef struct {
    const VercdRequest *request;
    VercdRetry *retry;
    VercdReply *reply;
    CURL *easy;
    uint64_t sent;
    char *stage;
    VercdRange staged;
    bool is_accepted;
    GError *error; /* why we ended it */
    char complaint[CURL_ERROR_SIZE];
} Transfer;

void vercd_reply_clear(VercdReply *self)
{
    g_clear_pointer(&self->headers, g_hash_table_unref);
    if (self->body != NULL)
        g_string_free(self->body, TRUE);
    *self = (VercdReply){0};
}

const char *vercd_reply_header(const VercdReply *self, const char *name)
{
    return g_hash_table_lookup(self->headers, name);
}

int64_t vercd_reply_mtime(const VercdReply *self)
{
    const char *text = vercd_reply_header(self, "last-modified");
    return text ? curl_getdate(text, NULL) : -1;
}

bool vercd_reply_is_ok(const VercdReply *self)
{
    return self->status / 100 == 2;
}

bool vercd_download_allocate(VercdDownload *self, uint64_t size, size_t limit, GError **error)
{
    if (size > limit || size > INT64_MAX)
        return vercd_fail_too_long(error, limit);
    g_free(self->out);
    *self = (VercdDownload){.range = {0, size}, .out = g_try_malloc(size + 1)};
    if (self->out == NULL)
        return vercd_fail(error, VERCD_ERROR_FAILED, "it does not fit in memory");
    self->out[size] = '\0';
    return true;
}

void vercd_http_escape(GString *out, const char *text, const char *keep)
{
    g_string_append_uri_escaped(out, text, keep, FALSE);
}

bool vercd_http_is_token(const char *text)
{
    while (g_ascii_isgraph(*text))
        text++;
    return *text == '\0';
}

void vercd_http_init(void)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        g_error("cannot initialise libcurl");
}

VercdHttp *vercd_http_new(const char *ca_bundle, const char *ca_setting)
{
    VercdHttp *self = g_new(VercdHttp, 1);
    *self = (VercdHttp){g_strdup(ca_bundle), ca_setting, PTHREAD_MUTEX_INITIALIZER};
    return self;
}

static void handle_free(void *data)
{
    Handle *handle = data;
    curl_easy_cleanup(handle->easy);
    curl_multi_cleanup(handle->multi);
    g_free(handle);
}

void vercd_http_free(VercdHttp *self)
{
    g_queue_clear_full(&self->idle, handle_free);
    g_free(self->ca_bundle);
    g_free(self);
}

static Handle *take_handle(VercdHttp *self)
{
    VERCD_LOCK(&self->lock);
    Handle *handle = g_queue_pop_head(&self->idle);
    if (handle == NULL) {
        handle = g_new(Handle, 1);
        *handle = (Handle){curl_multi_init(), curl_easy_init()};
        if (handle->multi == NULL || handle->easy == NULL)
            g_error("out of memory for libcurl");
    }
    return handle;
}

static void return_handle(VercdHttp *self, Handle *handle)
{
    curl_easy_reset(handle->easy);
    VERCD_LOCK(&self->lock);
    g_queue_push_head(&self->idle, handle);
}

static size_t on_header(char *text, size_t one, size_t size, void *data)
{
    Transfer *transfer = data;
    GHashTable *headers = transfer->reply->headers;
    const char *colon = memchr(text, ':', size);
    if (size > 5 && memcmp(text, "HTTP/", 5) == 0) {
        g_hash_table_remove_all(headers);
        curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &transfer->reply->status);
    } else if (colon != NULL && g_hash_table_size(headers) < HEADER_LIMIT) {
        char *value = g_strndup(colon + 1, text + size - colon - 1);
        g_hash_table_replace(headers, g_ascii_strdown(text, colon - text), g_strstrip(value));
    }
    return size;
}

static bool accept_reply(Transfer *transfer)
{
    const VercdRequest *request = transfer->request;
    if (transfer->is_accepted || request->accept == NULL)
        return true;
    transfer->is_accepted = true;
    return request->accept(transfer->reply, request->accept_data, &transfer->error);
}

static size_t on_body(char *bytes, size_t one, size_t size, void *data)
{
    Transfer *transfer = data;
    bool is_ok = vercd_reply_is_ok(transfer->reply);
    if (is_ok && !accept_reply(transfer))
        return CURL_WRITEFUNC_ERROR;

    VercdDownload *download = is_ok ? transfer->request->download : NULL;
    GString *body = transfer->reply->body;
    if (size > (download ? download->range.length - download->done : BODY_LIMIT - body->len)) {
        vercd_error_set(&transfer->error, VERCD_ERROR_UNAVAILABLE, "the reply is too long");
        return CURL_WRITEFUNC_ERROR;
    }
    if (download != NULL) {
        memcpy(download->out + download->done, bytes, size);
        download->done += size;
    } else {
        g_string_append_len(body, bytes, (gssize)size);
    }
    if (is_ok)
        vercd_retry_moved(transfer->retry, download ? download->done : transfer->sent + body->len);
    return size;
}

static bool fill_stage(Transfer *transfer)
{
    const VercdRequest *request = transfer->request;
    if (transfer->stage == NULL)
        transfer->stage = g_malloc(MIN(request->size, STAGE_SIZE));
    transfer->staged =
        (VercdRange){transfer->sent, MIN(request->size - transfer->sent, STAGE_SIZE)};
    double start = vercd_now();
    bool filled =
        request->source(transfer->staged, transfer->stage, request->source_data, &transfer->error);
    vercd_retry_excuse(transfer->retry, vercd_now() - start);
    return filled;
}

static size_t on_upload(char *out, size_t one, size_t size, void *data)
{
    Transfer *transfer = data;
    if (transfer->sent == transfer->request->size)
        return 0;
    if (transfer->sent == transfer->staged.offset + transfer->staged.length &&
        !fill_stage(transfer))
        return CURL_READFUNC_ABORT;
    uint64_t used = transfer->sent - transfer->staged.offset;
    size = MIN(size, transfer->staged.length - used);
    memcpy(out, transfer->stage + used, size);
    transfer->sent += size;
    vercd_retry_moved(transfer->retry, transfer->sent);
    return size;
}

/* libcurl sends a request again when a reused connection turns out to be closed. */
static int on_rewind(void *data, curl_off_t offset, int origin)
{
    Transfer *transfer = data;
    if (origin != SEEK_SET || offset != 0)
        return CURL_SEEKFUNC_FAIL;
    transfer->sent = 0;
    transfer->staged = (VercdRange){0};
    return CURL_SEEKFUNC_OK;
}

/* The sockets that libcurl 7.88 makes are not close-on-exec. */
static curl_socket_t on_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static void set_connection_options(const VercdHttp *self, CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "vercd");
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* Otherwise cutting a request off waits for a name lookup that hangs. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 256 * 1024L);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_socket);
    if (self->ca_bundle != NULL) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, self->ca_bundle);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
}

static void set_request_options(Transfer *transfer, struct curl_slist *headers)
{
    const VercdRequest *request = transfer->request;
    CURL *easy = transfer->easy;
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->complaint);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    if (g_str_equal(request->method, "PUT") || g_str_equal(request->method, "POST")) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->size);
        curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
        curl_easy_setopt(easy, CURLOPT_READDATA, transfer);
        curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_rewind);
        curl_easy_setopt(easy, CURLOPT_SEEKDATA, transfer);
    }
    if (request->negotiate) {
        curl_easy_setopt(easy, CURLOPT_HTTPAUTH, (long)CURLAUTH_NEGOTIATE);
        curl_easy_setopt(easy, CURLOPT_USERPWD, ":");
    }
}

static struct curl_slist *list_headers(const VercdRequest *request)
{
    /* Asking first costs a round trip, but lets a refusal be heard before a long body is sent. */
    struct curl_slist *list =
        curl_slist_append(NULL, request->size > VERCD_MIB ? "Expect: 100-continue" : "Expect:");
    for (const char *const *header = request->headers; header && *header; header++)
        list = curl_slist_append(list, *header);
    return list;
}

static CURLcode perform(Handle *handle, Transfer *transfer)
{
    CURLcode result = CURLE_ABORTED_BY_CALLBACK;
    CURLMcode state = curl_multi_add_handle(handle->multi, handle->easy);
    vercd_retry_start_request(transfer->retry);
    while (state == CURLM_OK) {
        int count;
        state = curl_multi_perform(handle->multi, &count);
        const CURLMsg *message = curl_multi_info_read(handle->multi, &count);
        if (message != NULL) {
            result = message->data.result;
            break;
        }
        if (transfer->error != NULL ||
            !vercd_retry_keep_waiting(transfer->retry, transfer->sent > 0, &transfer->error))
            break;
        if (state == CURLM_OK)
            state = curl_multi_poll(handle->multi, NULL, 0, POLL_MILLISECONDS, NULL);
    }
    curl_multi_remove_handle(handle->multi, handle->easy);
    return result;
}

static bool explain(const VercdHttp *self, Transfer *transfer, CURLcode result, GError **error)
{
    g_autofree char *host = NULL;
    int port = -1;
    g_uri_split_network(transfer->request->url, G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_ENCODED,
                        NULL, &host, &port, NULL);
    g_autofree char *server = g_strdup_printf(port < 0 ? "%s" : "%s:%d", host ? host : "?", port);
    const char *cause = *transfer->complaint ? transfer->complaint : curl_easy_strerror(result);

    if (transfer->error != NULL) {
        if (vercd_error_is(transfer->error, VERCD_ERROR_UNAVAILABLE))
            g_prefix_error(&transfer->error, "%s: ", server);
        return vercd_propagate(error, &transfer->error);
    }
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return vercd_fail(
            error, VERCD_ERROR_FAILED,
            "cannot trust %s: %s; set %s to a PEM file with its authority's certificate", server,
            cause, self->ca_setting);
    case CURLE_AUTH_ERROR:
        return vercd_fail(error, VERCD_ERROR_DENIED, "cannot log in to %s: %s; run kinit", server,
                          cause);
    default:
        return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "%s: %s", server, cause);
    }
}

bool vercd_http_send(VercdHttp *self, const VercdRequest *request, VercdRetry *retry,
                     VercdReply *reply, GError **error)
{
    vercd_reply_clear(reply);
    reply->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    reply->body = g_string_new(NULL);

    Handle *handle = take_handle(self);
    Transfer transfer = {.request = request, .retry = retry, .reply = reply, .easy = handle->easy};
    struct curl_slist *headers = list_headers(request);
    set_connection_options(self, handle->easy);
    set_request_options(&transfer, headers);
    CURLcode result = perform(handle, &transfer);
    return_handle(self, handle);
    curl_slist_free_all(headers);
    g_free(transfer.stage);

    if (result != CURLE_COULDNT_CONNECT && result != CURLE_COULDNT_RESOLVE_HOST &&
        result != CURLE_COULDNT_RESOLVE_PROXY)
        retry->has_connected = true;
    if (result == CURLE_OK && transfer.error == NULL &&
        (!vercd_reply_is_ok(reply) || accept_reply(&transfer)))
        return true;
    return explain(self, &transfer, result, error);
}
