#include "api/exchange.h"

#include <poll.h>

#define CALL_THREADS 4096
/* A call that is this far ahead of its client waits for it. */
#define UNSENT_LIMIT (64 * VERCD_KIB)
#define LOOK_SECONDS 0.2

struct VercdExchanges {
    VercdWork *work;
    pthread_mutex_t lock;
    pthread_cond_t idle;
    GHashTable *running; /* lock; the progress of each */
    bool stopping;       /* lock */
};

struct VercdExchange {
    VercdExchanges *all;
    const VercdRoute *route;
    VercdCall call;
    VercdSending sending;
    int socket;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GByteArray *unsent;        /* lock */
    bool started, ended, left; /* lock */
    VercdBody *result;         /* lock */
    GError *error;             /* lock */
};

json_t *vercd_error_reply(const GError *error)
{
    return json_pack("{s{ss so}}", "error", "code", vercd_error_name(error), "message",
                     vercd_json_message(error->message));
}

static GBytes *encode_event(const VercdExchange *self, const json_t *event)
{
    if (self->sending == VERCD_SEND_OUTPUT) {
        gsize size = 0;
        guchar *output = g_base64_decode(vercd_json_text(event, "output"), &size);
        return g_bytes_new_take(output, size);
    }
    GByteArray *line = g_bytes_unref_to_array(vercd_json_encode(event));
    return g_byte_array_free_to_bytes(g_byte_array_append(line, (const guint8 *)"\n", 1));
}

static bool send_event(const json_t *event, void *data)
{
    VercdExchange *self = data;
    if (self->sending == VERCD_SEND_NOTHING)
        return true;
    g_autoptr(GBytes) bytes = encode_event(self, event);
    VERCD_LOCK(&self->lock);
    while (self->unsent->len >= UNSENT_LIMIT && !self->left)
        pthread_cond_wait(&self->changed, &self->lock);
    if (!self->left && g_bytes_get_size(bytes) > 0)
        g_byte_array_append(self->unsent, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    self->started |= self->unsent->len > 0 || json_object_get(event, "task") != NULL;
    pthread_cond_broadcast(&self->changed);
    return !self->left;
}

static void free_exchange(VercdExchange *self)
{
    json_decref((json_t *)self->call.arguments);
    vercd_progress_free(self->call.progress);
    g_byte_array_unref(self->unsent);
    g_clear_pointer(&self->result, vercd_body_free);
    g_clear_error(&self->error);
    g_free(self);
}

/* Sets the flag of one side. The side that is done last frees self. */
static void finish_side(VercdExchange *self, bool *flag)
{
    bool is_last = false;
    {
        VERCD_LOCK(&self->lock);
        *flag = true;
        is_last = self->ended && self->left;
        pthread_cond_broadcast(&self->changed);
    }
    if (is_last)
        free_exchange(self);
}

static bool has_started(VercdExchange *self)
{
    VERCD_LOCK(&self->lock);
    return self->started;
}

static bool enter(VercdExchange *self, GError **error)
{
    VERCD_LOCK(&self->all->lock);
    if (self->all->stopping)
        return vercd_fail(error, VERCD_ERROR_CANCELLED, "the daemon is stopping; try again");
    g_hash_table_add(self->all->running, self->call.progress);
    return true;
}

static void run_call(void *data)
{
    VercdExchange *self = data;
    g_autoptr(json_t) result = NULL;
    if (enter(self, &self->error)) {
        if (self->route->open != NULL)
            self->result = self->route->open(&self->call, &self->error);
        else
            result = self->route->handle(&self->call, &self->error);
        vercd_daemon_settle(self->call.daemon);
    }
    if (result != NULL)
        g_clear_error(&self->error);
    else if (self->result == NULL && self->error == NULL)
        vercd_error_set(&self->error, VERCD_ERROR_FAILED, "the call failed, and gave no reason");
    if (self->sending == VERCD_SEND_EVENTS && (result != NULL || has_started(self))) {
        g_autoptr(json_t) last =
            result ? json_pack("{sO}", "result", result) : vercd_error_reply(self->error);
        send_event(last, self);
    } else if (result != NULL && self->sending == VERCD_SEND_NOTHING) {
        self->result = vercd_body_of_json(result);
    }
    {
        VERCD_LOCK(&self->all->lock);
        g_hash_table_remove(self->all->running, self->call.progress);
        pthread_cond_broadcast(&self->all->idle);
    }
    finish_side(self, &self->ended);
}

VercdExchange *vercd_exchange_start(VercdExchanges *all, const VercdRoute *route,
                                    const VercdCall *call, VercdSending sending, int socket)
{
    VercdExchange *self = g_new(VercdExchange, 1);
    *self = (VercdExchange){all,
                            route,
                            *call,
                            sending,
                            socket,
                            PTHREAD_MUTEX_INITIALIZER,
                            PTHREAD_COND_INITIALIZER,
                            g_byte_array_new()};
    self->call.progress = vercd_progress_new(send_event, self);
    vercd_work_push(all->work, run_call, self);
    return self;
}

/* Call with the lock held. False if the client has gone. */
static bool await_change(VercdExchange *self)
{
    vercd_wait_until(&self->changed, &self->lock, vercd_now() + LOOK_SECONDS);
    return poll(&(struct pollfd){self->socket, POLLRDHUP, 0}, 1, 0) <= 0;
}

bool vercd_exchange_await(VercdExchange *self)
{
    VERCD_LOCK(&self->lock);
    while (!self->started && !self->ended && await_change(self))
        continue;
    return self->started || (self->ended && self->error == NULL && self->result == NULL);
}

VercdBody *vercd_exchange_take_outcome(VercdExchange *self, GError **error)
{
    VERCD_LOCK(&self->lock);
    if (!self->ended)
        return vercd_fail_null(error, VERCD_ERROR_CANCELLED,
                               "the client closed the connection before the call had ended");
    return vercd_check_kept(self->error, error) ? g_steal_pointer(&self->result) : NULL;
}

ssize_t vercd_exchange_read(VercdExchange *self, char *out, size_t size)
{
    VERCD_LOCK(&self->lock);
    while (self->unsent->len == 0 && !self->ended)
        if (!await_change(self))
            return -1;
    if (self->unsent->len == 0)
        return self->sending == VERCD_SEND_OUTPUT && self->error != NULL ? -1 : 0;
    size = MIN(size, self->unsent->len);
    memcpy(out, self->unsent->data, size);
    g_byte_array_remove_range(self->unsent, 0, size);
    pthread_cond_broadcast(&self->changed);
    return (ssize_t)size;
}

void vercd_exchange_leave(VercdExchange *self)
{
    vercd_progress_set_cancelled(self->call.progress, true);
    finish_side(self, &self->left);
}

VercdExchanges *vercd_exchanges_new(void)
{
    VercdExchanges *self = g_new(VercdExchanges, 1);
    *self = (VercdExchanges){vercd_work_new("call", CALL_THREADS), PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_COND_INITIALIZER, g_hash_table_new(NULL, NULL)};
    return self;
}

void vercd_exchanges_cancel(VercdExchanges *self)
{
    VERCD_LOCK(&self->lock);
    self->stopping = true;
    void *progress = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->running);
    while (g_hash_table_iter_next(&iter, &progress, NULL))
        vercd_progress_set_cancelled(progress, true);
    double deadline = vercd_now() + 1;
    while (g_hash_table_size(self->running) > 0 &&
           vercd_wait_until(&self->idle, &self->lock, deadline))
        continue;
}

void vercd_exchanges_free(VercdExchanges *self)
{
    vercd_work_free(self->work);
    g_hash_table_unref(self->running);
    g_free(self);
}
