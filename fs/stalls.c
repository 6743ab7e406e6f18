#include "fs/stalls.h"

#include "base/hash.h"
#include "base/sync.h"
#include "fs/channel.h"
#include "fs/reader.h"

#include <linux/fuse.h>
#include <unistd.h>

/* The kernel sends INTERRUPT only at a reader's first signal, and a later one may be the fatal one.
 */
#define SIGNAL_SECONDS 0.2
#define FOLLOW_SECONDS 0.5
#define TIMEOUT_COUNT 1024

typedef struct {
    uint64_t subject;
    double time;
} Timeout;

typedef struct {
    uint64_t unique;
    pid_t thread;
    const Request *owner; /* only compared: a request can be deferred again before it is removed */
    bool is_interrupted;
} Stall;

struct VercdStalls {
    int device;
    pthread_mutex_t lock;
    GHashTable *stalls;  /* lock; by unique */
    VercdTicker *ticker; /* lock; started at the first signal */
    Timeout
        timeouts[TIMEOUT_COUNT]; /* lock; the last of each subject, unless another took its place */
};

VercdStalls *vercd_stalls_new(struct fuse_session *session)
{
    VercdStalls self = {fuse_session_fd(session), PTHREAD_MUTEX_INITIALIZER,
                        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free)};
    return g_memdup2(&self, sizeof self);
}

void vercd_stalls_free(VercdStalls *self)
{
    g_clear_pointer(&self->ticker, vercd_ticker_free);
    g_hash_table_unref(self->stalls);
    g_free(self);
}

static GArray *list_interrupted(VercdStalls *self)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Stall));
    VERCD_LOCK(&self->lock);
    Stall *stall = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->stalls);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&stall))
        if (stall->is_interrupted)
            g_array_append_vals(found, stall, 1);
    return found;
}

/* Not through libfuse, which would free the request under its handler. */
static void release_the_dying(void *data)
{
    VercdStalls *self = data;
    g_autoptr(GArray) stalls = list_interrupted(self);
    for (guint i = 0; i < stalls->len; i++) {
        const Stall *stall = &g_array_index(stalls, Stall, i);
        struct fuse_out_header reply = {sizeof reply, -EINTR, stall->unique};
        if (vercd_reader_is_dying(stall->thread))
            vercd_write_all(self->device, &reply, sizeof reply);
    }
}

/* It may be called as the request ends, so it is given the number and not the Stall. */
static void on_interrupt(fuse_req_t req, void *unique)
{
    VercdStalls *self = vercd_channel_stalls(((VercdFs *)fuse_req_userdata(req))->channel);
    VERCD_LOCK(&self->lock);
    Stall *stall = g_hash_table_lookup(self->stalls, &(uint64_t){GPOINTER_TO_SIZE(unique)});
    if (stall == NULL)
        return;
    stall->is_interrupted = true;
    if (self->ticker == NULL)
        self->ticker = vercd_ticker_new("stalls", SIGNAL_SECONDS, release_the_dying, self);
    vercd_ticker_poke(self->ticker);
}

void vercd_stalls_add(VercdStalls *self, const Request *request)
{
    Stall *stall = g_memdup2(&(Stall){request->unique, fuse_req_ctx(request->req)->pid, request},
                             sizeof *stall);
    {
        VERCD_LOCK(&self->lock);
        g_hash_table_replace(self->stalls, &stall->unique, stall);
    }
    fuse_req_interrupt_func(request->req, on_interrupt, GSIZE_TO_POINTER(request->unique));
}

void vercd_stalls_remove(VercdStalls *self, const Request *request)
{
    VERCD_LOCK(&self->lock);
    const Stall *stall = g_hash_table_lookup(self->stalls, &request->unique);
    if (stall != NULL && stall->owner == request)
        g_hash_table_remove(self->stalls, &request->unique);
}

static uint64_t subject_of(const Request *request)
{
    return vercd_checksum(request->name, request->name ? strlen(request->name) : 0, request->node);
}

void vercd_stalls_note_timeout(VercdStalls *self, const Request *request)
{
    uint64_t subject = subject_of(request);
    VERCD_LOCK(&self->lock);
    self->timeouts[subject % TIMEOUT_COUNT] = (Timeout){subject, vercd_now()};
}

bool vercd_stalls_follows_timeout(VercdStalls *self, const Request *request)
{
    uint64_t subject = subject_of(request);
    VERCD_LOCK(&self->lock);
    const Timeout *last = &self->timeouts[subject % TIMEOUT_COUNT];
    return last->subject == subject && vercd_now() - last->time < FOLLOW_SECONDS;
}
