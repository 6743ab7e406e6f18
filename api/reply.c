#include "api/reply.h"

#define PART (256 * VERCD_KIB)
#define PAGE_POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'"
#define DATA_POLICY "default-src 'none'; frame-ancestors 'none'; sandbox"

const char *vercd_request_header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Takes response. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               struct MHD_Response *response)
{
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Content-Security-Policy",
         g_str_has_prefix(type, "text/html") ? PAGE_POLICY : DATA_POLICY},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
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
    case VERCD_ERROR_NOT_YET:
    case VERCD_ERROR_CHANGED:
        return MHD_HTTP_CONFLICT;
    case VERCD_ERROR_UNAVAILABLE:
    case VERCD_ERROR_CANCELLED:
    case VERCD_ERROR_COLLECTED:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case VERCD_ERROR_UNSUPPORTED:
        return MHD_HTTP_NOT_IMPLEMENTED;
    case VERCD_ERROR_NO_SPACE:
        return MHD_HTTP_INSUFFICIENT_STORAGE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

static struct MHD_Response *describe_error(const GError *error)
{
    g_autoptr(json_t) reply = vercd_error_reply(error);
    g_autoptr(GBytes) body = vercd_json_encode(reply);
    return MHD_create_response_from_buffer(
        g_bytes_get_size(body), (void *)g_bytes_get_data(body, NULL), MHD_RESPMEM_MUST_COPY);
}

enum MHD_Result vercd_reply_error(struct MHD_Connection *connection, unsigned status,
                                  const GError *error, const char *allowed)
{
    struct MHD_Response *response = describe_error(error);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (allowed != NULL)
        MHD_add_response_header(response, "Allow", allowed);
    return respond(connection, status ? status : status_of(error), "application/json", response);
}

/* Narrows range, which starts as the whole, to what a Range header asks for, and returns the
 * status. Several ranges, or a malformed one, get the whole, as RFC 9110 allows. */
static unsigned choose_range(const char *header, VercdRange *range)
{
    if (header == NULL || g_ascii_strncasecmp(header, "bytes=", strlen("bytes=")) != 0)
        return MHD_HTTP_OK;
    g_auto(GStrv) ends = g_strsplit(header + strlen("bytes="), "-", 2);
    guint64 size = range->length, first = 0, last = G_MAXUINT64;
    if (g_strv_length(ends) != 2 || (!*ends[0] && !*ends[1]) ||
        (*ends[0] && !g_ascii_string_to_unsigned(ends[0], 10, 0, G_MAXUINT64, &first, NULL)) ||
        (*ends[1] && !g_ascii_string_to_unsigned(ends[1], 10, first, G_MAXUINT64, &last, NULL)))
        return MHD_HTTP_OK;
    if (*ends[0] == '\0') {
        first = size - MIN(size, last);
        last = G_MAXUINT64;
    }
    if (first >= size)
        return MHD_HTTP_RANGE_NOT_SATISFIABLE;
    *range = (VercdRange){first, MIN(last, size - 1) + 1 - first};
    return MHD_HTTP_PARTIAL_CONTENT;
}

typedef struct {
    VercdBody *body;
    VercdRange range;
} Sender;

static ssize_t send_part(void *data, uint64_t at, char *out, size_t size)
{
    const Sender *sender = data;
    VercdRange part = {sender->range.offset + at, MIN(size, sender->range.length - at)};
    return sender->body->read(sender->body, part, out, NULL) ? (ssize_t)part.length
                                                             : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void free_sender(void *data)
{
    g_autofree Sender *sender = data;
    vercd_body_free(sender->body);
}

static enum MHD_Result refuse_range(struct MHD_Connection *connection, uint64_t size)
{
    g_autoptr(GError) problem = NULL;
    vercd_error_set(&problem, VERCD_ERROR_USAGE,
                    "the range lies outside the file, which has %" G_GUINT64_FORMAT " bytes", size);
    g_autofree char *whole = g_strdup_printf("bytes */%" G_GUINT64_FORMAT, size);
    struct MHD_Response *response = describe_error(problem);
    MHD_add_response_header(response, "Content-Range", whole);
    return respond(connection, MHD_HTTP_RANGE_NOT_SATISFIABLE, "application/json", response);
}

enum MHD_Result vercd_reply_body(struct MHD_Connection *connection, VercdBody *body)
{
    g_autoptr(VercdBody) taken = body;
    g_autofree char *tag = *body->tag.text ? g_strconcat("\"", body->tag.text, "\"", NULL) : NULL;
    const char *condition = vercd_request_header(connection, "If-Range");
    VercdRange range = {0, body->size};
    unsigned status = tag && (condition == NULL || strcmp(condition, tag) == 0)
                          ? choose_range(vercd_request_header(connection, "Range"), &range)
                          : MHD_HTTP_OK;
    if (status == MHD_HTTP_RANGE_NOT_SATISFIABLE)
        return refuse_range(connection, body->size);
    /* What is wrong from the start can still be told in words. */
    g_autoptr(GError) problem = NULL;
    if (range.length > 0 && !body->read(body, (VercdRange){range.offset, 1}, &(char){0}, &problem))
        return vercd_reply_error(connection, 0, problem, NULL);

    Sender sender = {g_steal_pointer(&taken), range};
    struct MHD_Response *response =
        MHD_create_response_from_callback(range.length, CLAMP(range.length, 1, PART), send_part,
                                          g_memdup2(&sender, sizeof sender), free_sender);
    if (tag != NULL) {
        MHD_add_response_header(response, "ETag", tag);
        MHD_add_response_header(response, "Accept-Ranges", "bytes");
        MHD_add_response_header(response, "Content-Disposition", "attachment");
    }
    if (status == MHD_HTTP_PARTIAL_CONTENT) {
        g_autofree char *part =
            g_strdup_printf("bytes %" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT,
                            range.offset, range.offset + range.length - 1, body->size);
        MHD_add_response_header(response, "Content-Range", part);
    }
    return respond(connection, status, body->type, response);
}

static ssize_t send_more(void *exchange, uint64_t at, char *out, size_t size)
{
    ssize_t count = vercd_exchange_read(exchange, out, size);
    return count > 0    ? count
           : count == 0 ? MHD_CONTENT_READER_END_OF_STREAM
                        : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void leave_exchange(void *exchange)
{
    vercd_exchange_leave(exchange);
}

enum MHD_Result vercd_reply_exchange(struct MHD_Connection *connection, VercdExchange *exchange,
                                     const char *stream_type)
{
    if (vercd_exchange_await(exchange))
        return respond(connection, MHD_HTTP_OK, stream_type,
                       MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16 * VERCD_KIB,
                                                         send_more, exchange, leave_exchange));
    g_autoptr(GError) problem = NULL;
    VercdBody *body = vercd_exchange_take_outcome(exchange, &problem);
    vercd_exchange_leave(exchange);
    return body ? vercd_reply_body(connection, body)
                : vercd_reply_error(connection, 0, problem, NULL);
}
