#include "base/progress.h"

#include "base/sync.h"

#define REPORT_SECONDS 0.1

struct VercdProgress {
    VercdProgressSink sink;
    void *data;
    _Atomic bool cancelled;
    pthread_mutex_t lock;
    char *task, *detail;  /* lock */
    const char *unit;     /* lock */
    uint64_t done, total; /* lock */
    double reported;      /* lock */
};

VercdProgress *vercd_progress_new(VercdProgressSink sink, void *data)
{
    VercdProgress *self = g_new(VercdProgress, 1);
    *self = (VercdProgress){.sink = sink,
                            .data = data,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .task = g_strdup(""),
                            .unit = "",
                            .reported = vercd_now()};
    return self;
}

void vercd_progress_free(VercdProgress *self)
{
    g_free(self->task);
    g_free(self->detail);
    g_free(self);
}

/* Takes event. Call with the lock held. */
static void send_event(VercdProgress *self, json_t *event)
{
    if (!self->sink(event, self->data))
        self->cancelled = true;
    json_decref(event);
}

void vercd_progress_begin(VercdProgress *self, uint64_t total, const char *unit, const char *format,
                          ...)
{
    if (self == NULL)
        return;
    VERCD_LOCK(&self->lock);
    va_list args;
    va_start(args, format);
    g_free(self->task);
    self->task = g_strdup_vprintf(format, args);
    va_end(args);
    g_clear_pointer(&self->detail, g_free);
    self->unit = unit;
    self->done = 0;
    self->total = total;
}

void vercd_progress_detail(VercdProgress *self, const char *text)
{
    if (self == NULL)
        return;
    VERCD_LOCK(&self->lock);
    g_free(self->detail);
    self->detail = g_strdup(text);
}

bool vercd_progress_add(VercdProgress *self, uint64_t amount, GError **error)
{
    if (self == NULL)
        return true;
    VERCD_LOCK(&self->lock);
    self->done += amount;
    double now = vercd_now();
    if (now - self->reported >= REPORT_SECONDS) {
        self->reported = now;
        send_event(self, json_pack("{so so sI sI ss}", "task", vercd_json_message(self->task),
                                   "detail", vercd_json_message(self->detail ? self->detail : ""),
                                   "done", (json_int_t)self->done, "total", (json_int_t)self->total,
                                   "unit", self->unit));
    }
    return !self->cancelled || vercd_fail(error, VERCD_ERROR_CANCELLED, "it was stopped");
}

void vercd_progress_note(VercdProgress *self, const char *format, ...)
{
    if (self == NULL)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    VERCD_LOCK(&self->lock);
    send_event(self, json_pack("{so}", "note", vercd_json_message(text)));
}

void vercd_progress_output(VercdProgress *self, const void *data, size_t size)
{
    if (self == NULL || size == 0)
        return;
    g_autofree char *text = g_base64_encode(data, size);
    VERCD_LOCK(&self->lock);
    send_event(self, json_pack("{ss}", "output", text));
}

void vercd_progress_set_cancelled(VercdProgress *self, bool cancelled)
{
    if (self != NULL)
        self->cancelled = cancelled;
}
