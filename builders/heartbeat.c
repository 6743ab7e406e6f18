#include "builders/heartbeat.h"

#include "base/sync.h"
#include "base/text.h"

#define BEAT_SECONDS 2.0
#define TAIL_SIZE (64 * VERCD_KIB)

struct VercdHeartbeat {
    VercdMeta *meta;
    VercdJournal *journal;
    char *claim;
    double interval;
    pthread_mutex_t lock; /* held through a beat */
    int64_t count;
    char *verdict;
    bool is_kept;
    VercdTicker *ticker;
};

static char *key_of(const char *claim)
{
    return g_strconcat("claims/", claim, NULL);
}

static VercdStore *store_of(VercdMeta *meta)
{
    return vercd_cache_store(vercd_meta_cache(meta));
}

static void beat_once(void *data)
{
    VercdHeartbeat *self = data;
    VERCD_LOCK(&self->lock);
    uint64_t size = 0;
    g_autoptr(GBytes) tail = vercd_journal_tail(self->journal, TAIL_SIZE, &size);
    g_autofree char *text = g_base64_encode(g_bytes_get_data(tail, NULL), g_bytes_get_size(tail));
    g_autoptr(json_t) beat =
        json_pack("{sI sf sI ss}", "count", (json_int_t)++self->count, "interval", self->interval,
                  "log_size", (json_int_t)size, "log_tail", text);
    vercd_json_set_string(beat, "verdict", self->verdict);
    g_autoptr(GBytes) bytes = vercd_json_encode(beat);
    g_autofree char *key = key_of(self->claim);
    vercd_store_replace(store_of(self->meta), key, bytes, NULL);
}

VercdHeartbeat *vercd_heartbeat_start(const VercdWorkshop *workshop, const char *claim,
                                      VercdJournal *journal)
{
    VercdHeartbeat *self = g_new(VercdHeartbeat, 1);
    *self =
        (VercdHeartbeat){workshop->meta, journal, g_strdup(claim),
                         MIN(BEAT_SECONDS, workshop->claim_timeout / 6), PTHREAD_MUTEX_INITIALIZER};
    self->ticker = vercd_ticker_new("heartbeat", self->interval, beat_once, self);
    return self;
}

void vercd_heartbeat_keep(VercdHeartbeat *self)
{
    self->is_kept = true;
    beat_once(self);
}

void vercd_heartbeat_conclude(VercdHeartbeat *self, const char *verdict)
{
    {
        VERCD_LOCK(&self->lock);
        self->verdict = g_strdup(verdict);
    }
    vercd_heartbeat_keep(self);
}

void vercd_heartbeat_free(VercdHeartbeat *self)
{
    vercd_ticker_free(self->ticker);
    if (self->count > 0 && !self->is_kept)
        vercd_heartbeat_remove(self->meta, self->claim);
    g_free(self->verdict);
    g_free(self->claim);
    g_free(self);
}

bool vercd_heartbeat_read(VercdMeta *meta, const char *claim, VercdBeat *beat, GError **error)
{
    g_autofree char *key = key_of(claim);
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) data = vercd_store_get(store_of(meta), key, 4 * TAIL_SIZE, &problem);
    if (data == NULL && !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) &&
        !vercd_error_is(problem, VERCD_ERROR_DAMAGED))
        return vercd_propagate(error, &problem);
    g_autoptr(json_t) record = data ? vercd_json_decode(data, key, NULL) : NULL;
    gsize size = 0;
    guchar *tail = g_base64_decode(vercd_json_text(record, "log_tail"), &size);
    double interval = vercd_json_number(record, "interval");
    *beat = (VercdBeat){
        vercd_json_int(record, "count"), interval > 0 ? MIN(interval, BEAT_SECONDS) : BEAT_SECONDS,
        MAX((uint64_t)vercd_json_int(record, "log_size"), size), g_bytes_new_take(tail, size),
        g_strdup(vercd_json_string(record, "verdict"))};
    return true;
}

void vercd_heartbeat_remove(VercdMeta *meta, const char *claim)
{
    g_autofree char *key = key_of(claim);
    vercd_store_remove(store_of(meta), key, NULL);
}

void vercd_beat_copy_log(const VercdBeat *beat, uint64_t *copied, VercdJournal *journal)
{
    gsize size = 0;
    const char *tail = g_bytes_get_data(beat->log_tail, &size);
    if (beat->log_size <= *copied)
        return;
    uint64_t added = beat->log_size - *copied;
    if (added > size)
        vercd_journal_say(journal, "%s of output is left out here",
                          vercd_format_size(added - size).text);
    vercd_journal_write(journal, tail + size - MIN(added, size), MIN(added, size));
    *copied = beat->log_size;
}

void vercd_beat_clear(VercdBeat *beat)
{
    g_clear_pointer(&beat->verdict, g_free);
    g_clear_pointer(&beat->log_tail, g_bytes_unref);
}
