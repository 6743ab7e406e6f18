/* api/exchange.h: calls under way. Each runs on a thread of its own, while its connection's thread
 * waits for what it sends, and cancels it if the client leaves. */
#pragma once
#include "api/routes.h"

typedef struct VercdExchanges VercdExchanges;
typedef struct VercdExchange VercdExchange;

/* What a client gets while the call runs. */
typedef enum {
    VERCD_SEND_NOTHING,
    VERCD_SEND_EVENTS, /* those of base/progress.h, a line each, then the result or the error */
    VERCD_SEND_OUTPUT, /* the bytes of the "output" events */
} VercdSending;

VercdExchanges *vercd_exchanges_new(void);
/* Cancels all, gives them a moment to tell their clients why, and lets no more start. */
void vercd_exchanges_cancel(VercdExchanges *self);
/* Waits for them to end. */
void vercd_exchanges_free(VercdExchanges *self);

/* Starts a call, whose arguments it takes, with a progress of its own. socket is the client's. */
VercdExchange *vercd_exchange_start(VercdExchanges *all, const VercdRoute *route,
                                    const VercdCall *call, VercdSending sending, int socket);
/* Waits for the call to start sending, or to end. True if the reply is then to be read with
 * vercd_exchange_read; false if it is the outcome alone. */
bool vercd_exchange_await(VercdExchange *self);
/* The result, as a body, or the error. */
VercdBody *vercd_exchange_take_outcome(VercdExchange *self, GError **error);
/* Waits for more. Returns its size; 0 at the end; or -1 if the reply must be cut off. */
ssize_t vercd_exchange_read(VercdExchange *self, char *out, size_t size);
/* Cancels the call if it still runs. */
void vercd_exchange_leave(VercdExchange *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdExchange, vercd_exchange_leave)

/* {"error": {"code", "message"}} */
json_t *vercd_error_reply(const GError *error);
