#include "api/server.h"

#include "api/routes.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <unistd.h>

#define BODY_LIMIT (16 * VERCD_MIB)
#define CALL_THREADS 1024

struct VercdServer {
    VercdDaemon *daemon;
    struct MHD_Daemon *http;
    VercdWork *streams;
    pthread_mutex_t lock;
    pthread_cond_t idle;
    GHashTable *calls; /* lock; the progress of each */
    bool stopping;     /* lock */
};

typedef struct {
    VercdServer *server;
    const VercdRoute *route;
    json_t *arguments;
    int stream; /* where events go; or -1 */
} Call;

static bool send_event(const json_t *event, void *data)
{
    const Call *call = data;
    if (call->stream < 0)
        return true;
    g_autoptr(GBytes) encoded = vercd_json_encode(event);
    g_autoptr(GString) line = g_string_append_c(
        g_string_new_len(g_bytes_get_data(encoded, NULL), (gssize)g_bytes_get_size(encoded)), '\n');
    return vercd_write_all(call->stream, line->str, line->len);
}

static json_t *error_reply(const GError *error)
{
    return json_pack("{s{ss so}}", "error", "code", vercd_error_name(error), "message",
                     vercd_json_message(error->message));
}

static json_t *run_call(Call *call, GError **error)
{
    VercdServer *self = call->server;
    g_autoptr(VercdProgress) progress = vercd_progress_new(send_event, call);
    {
        VERCD_LOCK(&self->lock);
        if (self->stopping)
            return vercd_fail_null(error, VERCD_ERROR_CANCELLED,
                                   "the daemon is stopping; try again");
        g_hash_table_add(self->calls, progress);
    }
    json_t *result =
        call->route->handle(&(VercdCall){self->daemon, call->arguments, progress}, error);
    vercd_daemon_settle(self->daemon);
    VERCD_LOCK(&self->lock);
    g_hash_table_remove(self->calls, progress);
    pthread_cond_broadcast(&self->idle);
    return result;
}

static void run_stream(void *data)
{
    g_autofree Call *call = data;
    g_autoptr(GError) problem = NULL;
    json_t *result = run_call(call, &problem);
    g_autoptr(json_t) last = result ? json_pack("{so}", "result", result) : error_reply(problem);
    send_event(last, call);
    json_decref(call->arguments);
    close(call->stream);
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               struct MHD_Response *response)
{
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static unsigned status_of(const GError *error)
{
    switch (vercd_error_from_name(vercd_error_name(error))) {
    case VERCD_ERROR_USAGE:
    case VERCD_ERROR_INVALID:
        return MHD_HTTP_BAD_REQUEST;
    case VERCD_ERROR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case VERCD_ERROR_GONE:
        return MHD_HTTP_GONE;
    case VERCD_ERROR_DENIED:
    case VERCD_ERROR_REFUSED:
    case VERCD_ERROR_UNTRUSTED:
        return MHD_HTTP_FORBIDDEN;
    case VERCD_ERROR_EXISTS:
    case VERCD_ERROR_CONFLICT:
    case VERCD_ERROR_BUILD_FAILED:
        return MHD_HTTP_CONFLICT;
    case VERCD_ERROR_UNAVAILABLE:
    case VERCD_ERROR_CANCELLED:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

static enum MHD_Result respond_whole(struct MHD_Connection *connection, const json_t *result,
                                     const GError *error)
{
    g_autoptr(json_t) failure = result ? NULL : error_reply(error);
    g_autoptr(GBytes) body = vercd_json_encode(result ? result : failure);
    return respond(connection, result ? MHD_HTTP_OK : status_of(error), "application/json",
                   MHD_create_response_from_buffer(g_bytes_get_size(body),
                                                   (void *)g_bytes_get_data(body, NULL),
                                                   MHD_RESPMEM_MUST_COPY));
}

static enum MHD_Result add_query(void *arguments, enum MHD_ValueKind kind, const char *key,
                                 const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(key, -1);
    json_object_set_new(arguments, valid, value ? vercd_json_message(value) : json_true());
    return MHD_YES;
}

static json_t *read_arguments(struct MHD_Connection *connection, const GString *body,
                              GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(body->str, body->len);
    json_t *arguments = body->len > BODY_LIMIT ? NULL
                        : body->len > 0        ? vercd_json_decode(bytes, "it", NULL)
                                               : json_object();
    if (arguments == NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "the body must be a JSON object of at most 16 MiB");
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_query, arguments);
    return arguments;
}

static enum MHD_Result answer(VercdServer *self, struct MHD_Connection *connection,
                              const char *method, const char *path, const GString *body)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) arguments = read_arguments(connection, body, &problem);
    const VercdRoute *route =
        arguments ? vercd_route_find(method, path, arguments, &problem) : NULL;
    Call call = {self, route, arguments, -1};
    const char *accept =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT);
    if (route == NULL || g_strcmp0(accept, VERCD_STREAM_TYPE) != 0) {
        g_autoptr(json_t) result = route ? run_call(&call, &problem) : NULL;
        return respond_whole(connection, result, problem);
    }
    /* When the client leaves, the pipe's other end is closed, and the next event cancels the call.
     */
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return MHD_NO;
    call.arguments = g_steal_pointer(&arguments);
    call.stream = ends[1];
    vercd_work_push(self->streams, run_stream, g_memdup2(&call, sizeof call));
    return respond(connection, MHD_HTTP_OK, VERCD_STREAM_TYPE,
                   MHD_create_response_from_pipe(ends[0]));
}

static enum MHD_Result on_request(void *self, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **context)
{
    GString *body = *context;
    if (body == NULL) {
        *context = g_string_new(NULL);
        return MHD_YES;
    }
    if (*size == 0)
        return answer(self, connection, method, path, body);
    if (body->len <= BODY_LIMIT)
        g_string_append_len(body, data, (gssize)*size);
    *size = 0;
    return MHD_YES;
}

static void on_completed(void *self, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode code)
{
    if (*context != NULL)
        g_string_free(g_steal_pointer(context), TRUE);
}

VercdServer *vercd_server_start(VercdDaemon *daemon, int listener, GError **error)
{
    VercdServer *self = g_new(VercdServer, 1);
    *self = (VercdServer){daemon,
                          NULL,
                          vercd_work_new("call", CALL_THREADS),
                          PTHREAD_MUTEX_INITIALIZER,
                          PTHREAD_COND_INITIALIZER,
                          g_hash_table_new(NULL, NULL)};
    self->http =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
                         0, NULL, NULL, on_request, self, MHD_OPTION_LISTEN_SOCKET, listener,
                         MHD_OPTION_NOTIFY_COMPLETED, on_completed, self, MHD_OPTION_END);
    if (self->http != NULL)
        return self;
    vercd_server_stop(self);
    return vercd_fail_null(error, VERCD_ERROR_FAILED, "cannot start the daemon's HTTP server");
}

static void cancel_calls(VercdServer *self)
{
    VERCD_LOCK(&self->lock);
    self->stopping = true;
    void *progress = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->calls);
    while (g_hash_table_iter_next(&iter, &progress, NULL))
        vercd_progress_set_cancelled(progress, true);
    /* A moment to tell their clients why. */
    double deadline = vercd_now() + 1;
    while (g_hash_table_size(self->calls) > 0 &&
           vercd_wait_until(&self->idle, &self->lock, deadline))
        continue;
}

void vercd_server_stop(VercdServer *self)
{
    cancel_calls(self);
    g_clear_pointer(&self->http, MHD_stop_daemon);
    vercd_work_free(self->streams);
    g_hash_table_unref(self->calls);
    g_free(self);
}
