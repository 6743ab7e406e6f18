/* api/reply.h: HTTP responses, each with the headers that keep browsers from misusing it. */
#pragma once
#include "api/exchange.h"

#include <microhttpd.h>

const char *vercd_request_header(struct MHD_Connection *connection, const char *name);

/* status 0 is the one that suits the error's code. allowed is for a 405, and otherwise NULL. */
enum MHD_Result vercd_reply_error(struct MHD_Connection *connection, unsigned status,
                                  const GError *error, const char *allowed);
/* Takes body. One with a tag is sent in the range that the request asks for. If a read fails after
 * the head is sent, the connection is closed short of the length that the head gave. */
enum MHD_Result vercd_reply_body(struct MHD_Connection *connection, VercdBody *body);
/* Takes exchange. A reply that is cut off lacks its last chunk. */
enum MHD_Result vercd_reply_exchange(struct MHD_Connection *connection, VercdExchange *exchange,
                                     const char *stream_type);
