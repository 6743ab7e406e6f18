#include "api/server.h"

#include "api/embedded.h"
#include "api/lobby.h"
#include "api/openapi.h"
#include "api/reply.h"

#define BODY_LIMIT (16 * VERCD_MIB)
/* The library keeps a record of each argument beside the text. */
#define HEAD_ROOM (16 * VERCD_TARGET_LIMIT)
#define TLS_VERSIONS "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct VercdServer {
    VercdDaemon *daemon;
    json_t *document;
    VercdExchanges *exchanges;
    pthread_mutex_t lock;
    GPtrArray *listeners; /* lock; NULL once it stops */
};

typedef struct {
    VercdServer *server;
    VercdDoor *door; /* NULL for the unix socket, as is lobby */
    VercdLobby *lobby;
    struct MHD_Daemon *http;
} Listener;

typedef struct {
    const Listener *listener;
    struct MHD_Connection *connection;
    bool has_nul, has_head, is_read_only;
    VercdBody *page;         /* what was asked for: a file of the web page, */
    const VercdRoute *route; /* or a call */
    char *ref;
    GString *body;
    GError *refusal;
    unsigned status; /* of the refusal; 0 for its code's */
    char *allowed;
} Request;

static VercdGuest *guest_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

#define refuse(request, http_status, ...) \
    ((request)->status = (http_status), vercd_fail(&(request)->refusal, __VA_ARGS__))

static bool refuse_large_body(Request *request)
{
    return refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, VERCD_ERROR_USAGE,
                  "a request's body may have at most 16 MiB");
}

static bool find_route(Request *request, const char *method, const char *path)
{
    g_autofree char *pattern = vercd_route_pattern(path, &request->ref);
    request->route = vercd_route_find(method, pattern);
    if (request->route != NULL)
        return true;
    request->allowed = vercd_route_methods(pattern);
    if (request->allowed != NULL)
        return refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, VERCD_ERROR_USAGE,
                      "%s takes %s, and not %s", path, request->allowed, method);
    return refuse(request, 0, VERCD_ERROR_NOT_FOUND,
                  "the daemon has no %s; GET /v1/openapi.json lists what it has", path);
}

/* Decides from its head what a request is for, and whether it may be. */
static bool admit(Request *request, const char *method, const char *path)
{
    struct MHD_Connection *connection = request->connection;
    const VercdDoor *door = request->listener->door;
    if (door &&
        !vercd_door_check_site(door, vercd_request_header(connection, "Host"),
                               vercd_request_header(connection, "Origin"), &request->refusal))
        return false;
    if (request->has_nul)
        return refuse(request, 0, VERCD_ERROR_USAGE, "the URL holds %%00, which no name can");
    method = strcmp(method, "HEAD") == 0 ? "GET" : method;
    request->page = strcmp(method, "GET") == 0 ? vercd_embedded_page(path) : NULL;
    if (request->page != NULL)
        return true;
    VercdRights rights =
        door ? vercd_door_rights(door, vercd_request_header(connection, "Authorization"))
             : VERCD_RIGHTS_WRITE;
    if (rights == VERCD_RIGHTS_NONE)
        return refuse(request, MHD_HTTP_UNAUTHORIZED, VERCD_ERROR_DENIED,
                      "the token is missing or wrong; send 'Authorization: Bearer TOKEN', with one "
                      "that 'vercd serve --listen' or 'vercd ui' gave");
    if (!find_route(request, method, path))
        return false;
    request->is_read_only = rights == VERCD_RIGHTS_READ;
    if (request->is_read_only && !vercd_route_is_for_readers(request->route))
        return refuse(request, 0, VERCD_ERROR_DENIED,
                      "this token is read-only, and %s %s needs the write token", method, path);
    vercd_guest_set_state(guest_of(connection), VERCD_GUEST_SENDING);
    return true;
}

static enum MHD_Result add_query(void *query, enum MHD_ValueKind kind, const char *key,
                                 const char *value)
{
    g_autofree char *name = g_utf8_make_valid(key, -1);
    if (json_object_get(query, name) == NULL)
        json_object_set_new(query, name, json_array());
    json_array_append_new(json_object_get(query, name),
                          value ? json_string_nocheck(value) : json_null());
    return MHD_YES;
}

static json_t *read_arguments(const Request *request, const json_t *operation, GError **error)
{
    g_autoptr(GBytes) bytes = request->body->len > 0
                                  ? g_bytes_new_static(request->body->str, request->body->len)
                                  : g_bytes_new_static("{}", 2);
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) query = json_object(), body = vercd_json_decode(bytes, "the body", &problem);
    if (body == NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "%s", problem->message);
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_query, query);
    json_t *arguments =
        vercd_openapi_arguments(request->listener->server->document, operation, query, body, error);
    if (arguments != NULL && request->ref != NULL)
        vercd_json_set_string(arguments, "ref", request->ref);
    return arguments;
}

static enum MHD_Result answer(Request *request)
{
    struct MHD_Connection *connection = request->connection;
    if (request->refusal != NULL)
        return vercd_reply_error(connection, request->status, request->refusal, request->allowed);
    if (request->page != NULL)
        return vercd_reply_body(connection, g_steal_pointer(&request->page));
    vercd_guest_set_state(guest_of(connection), VERCD_GUEST_SERVED);

    VercdServer *self = request->listener->server;
    const VercdRoute *route = request->route;
    const json_t *operation = vercd_openapi_operation(self->document, route->method, route->path);
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) arguments = read_arguments(request, operation, &problem);
    if (arguments == NULL)
        return vercd_reply_error(connection, 0, problem, NULL);
    vercd_route_add_defaults(route, self->daemon->settings, arguments);
    VercdSending sending =
        route->open != NULL ? VERCD_SEND_NOTHING
        : g_strcmp0(vercd_request_header(connection, "Accept"), VERCD_STREAM_TYPE) == 0
            ? VERCD_SEND_EVENTS
        : vercd_openapi_gives_text(operation) ? VERCD_SEND_OUTPUT
                                              : VERCD_SEND_NOTHING;
    VercdCall call = {self->daemon, g_steal_pointer(&arguments), NULL, self, request->is_read_only};
    return vercd_reply_exchange(
        connection,
        vercd_exchange_start(self->exchanges, route, &call, sending, socket_of(connection)),
        sending == VERCD_SEND_EVENTS ? VERCD_STREAM_TYPE : "text/plain; charset=utf-8");
}

static void *on_target(void *listener, const char *target, struct MHD_Connection *connection)
{
    Request *request = g_new(Request, 1);
    *request = (Request){listener, connection, target && strstr(target, "%00"),
                         .body = g_string_new(NULL)};
    return request;
}

/* Called for the head, for each part of the body, and once more. The body of a request that is
 * refused is read and dropped, since a client that is still sending may not see the reply. */
static enum MHD_Result on_request(void *listener, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **context)
{
    Request *request = *context;
    if (!request->has_head) {
        request->has_head = true;
        admit(request, method, path);
        const char *length = vercd_request_header(connection, "Content-Length");
        if (length == NULL || g_ascii_strtoull(length, NULL, 10) <= BODY_LIMIT)
            return MHD_YES;
        if (request->refusal == NULL)
            refuse_large_body(request);
    }
    if (*size == 0)
        return answer(request);
    if (request->refusal == NULL && request->route != NULL) {
        if (request->body->len + *size > BODY_LIMIT)
            refuse_large_body(request);
        else
            g_string_append_len(request->body, data, (gssize)*size);
    }
    *size = 0;
    return MHD_YES;
}

static void on_completed(void *listener, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode code)
{
    g_autofree Request *request = g_steal_pointer(context);
    if (request == NULL)
        return;
    vercd_guest_set_state(guest_of(connection), VERCD_GUEST_UNKNOWN);
    g_clear_pointer(&request->page, vercd_body_free);
    g_free(request->ref);
    g_string_free(request->body, TRUE);
    g_clear_error(&request->refusal);
    g_free(request->allowed);
}

static void on_connection(void *lobby, struct MHD_Connection *connection, void **guest,
                          enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *guest = vercd_lobby_enter(lobby, socket_of(connection));
    else if (*guest != NULL)
        vercd_guest_leave(g_steal_pointer(guest));
}

static void free_listener(Listener *self)
{
    g_clear_pointer(&self->http, MHD_stop_daemon);
    g_clear_pointer(&self->lobby, vercd_lobby_free);
    g_clear_pointer(&self->door, vercd_door_free);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listener, free_listener)

/* Takes socket, and door, which may be NULL. Call with the lock held. */
static bool add_listener(VercdServer *self, int socket, VercdDoor *door, GError **error)
{
    g_autoptr(Listener) listener = g_new(Listener, 1);
    *listener = (Listener){self, door, door ? vercd_lobby_new() : NULL};
    bool has_tls = door && door->certificate;
    struct MHD_OptionItem options[6] = {{MHD_OPTION_END}};
    if (door != NULL) {
        options[0] = (struct MHD_OptionItem){MHD_OPTION_CONNECTION_LIMIT, VERCD_CONNECTION_LIMIT};
        options[1] = (struct MHD_OptionItem){MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection,
                                             listener->lobby};
    }
    if (has_tls) {
        options[2] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0,
                                             (void *)g_bytes_get_data(door->certificate, NULL)};
        options[3] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0,
                                             (void *)g_bytes_get_data(door->key, NULL)};
        options[4] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_VERSIONS};
    }
    listener->http = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                                          MHD_USE_ITC | (has_tls ? MHD_USE_TLS : 0),
                                      0, NULL, NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET,
                                      socket, MHD_OPTION_URI_LOG_CALLBACK, on_target, listener,
                                      MHD_OPTION_NOTIFY_COMPLETED, on_completed, listener,
                                      MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEAD_ROOM,
                                      MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (listener->http == NULL && has_tls)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "cannot start TLS; --tls-cert and --tls-key must be PEM files, with a "
                          "certificate and its own key, which has no passphrase");
    if (listener->http == NULL)
        return vercd_fail(error, VERCD_ERROR_FAILED, "cannot start the daemon's HTTP server");
    g_ptr_array_add(self->listeners, g_steal_pointer(&listener));
    return true;
}

/* Call with the lock held. */
static const VercdDoor *open_door(VercdServer *self, const VercdListen *wanted, GError **error)
{
    if (self->listeners == NULL)
        return vercd_fail_null(error, VERCD_ERROR_CANCELLED, "the daemon is stopping; try again");
    VercdDoor *door = vercd_door_open(self->daemon->settings, wanted, error);
    return door && add_listener(self, g_steal_fd(&door->socket), door, error) ? door : NULL;
}

const VercdDoor *vercd_server_listen(VercdServer *self, const VercdListen *wanted, GError **error)
{
    VERCD_LOCK(&self->lock);
    return open_door(self, wanted, error);
}

const VercdDoor *vercd_server_open_page(VercdServer *self, unsigned port, GError **error)
{
    VERCD_LOCK(&self->lock);
    for (guint i = 0; self->listeners && i < self->listeners->len; i++) {
        const VercdDoor *door = ((Listener *)self->listeners->pdata[i])->door;
        if (door && door->token_folder == NULL && (port == 0 || port == door->port))
            return door;
    }
    g_autofree char *address = g_strdup_printf("%u", port);
    return open_door(self, &(VercdListen){address, .is_for_page = true}, error);
}

const json_t *vercd_server_document(const VercdServer *self)
{
    return self->document;
}

static bool add_unix_socket(VercdServer *self, int socket, GError **error)
{
    VERCD_LOCK(&self->lock);
    return add_listener(self, socket, NULL, error);
}

VercdServer *vercd_server_start(VercdDaemon *daemon, int listener, GError **error)
{
    VercdServer *self = g_new(VercdServer, 1);
    *self = (VercdServer){daemon, vercd_openapi_load(error), vercd_exchanges_new(),
                          PTHREAD_MUTEX_INITIALIZER,
                          g_ptr_array_new_with_free_func((GDestroyNotify)free_listener)};
    if (self->document != NULL && add_unix_socket(self, listener, error))
        return self;
    vercd_server_stop(self);
    return NULL;
}

static GPtrArray *take_listeners(VercdServer *self)
{
    VERCD_LOCK(&self->lock);
    return g_steal_pointer(&self->listeners);
}

void vercd_server_stop(VercdServer *self)
{
    vercd_exchanges_cancel(self->exchanges);
    GPtrArray *listeners = take_listeners(self);
    for (guint i = 0; i < listeners->len; i++)
        g_clear_pointer(&((Listener *)listeners->pdata[i])->http, MHD_stop_daemon);
    vercd_exchanges_free(self->exchanges);
    g_ptr_array_unref(listeners);
    json_decref(self->document);
    g_free(self);
}
