#include "fs/push.h"

#include "base/sync.h"
#include "meta/bulk.h"

#include <linux/fuse.h>
#include <unistd.h>

/* This many first reads, none far from the last in time, make a pass. */
#define PASS_READS 12
#define PASS_SECONDS 10
#define MOST_THREADS 4

struct VercdPusher {
    struct fuse_session *session;
    VercdWork *work;
    uint64_t memory;
    pthread_mutex_t lock;
    _Atomic bool stopped; /* set under lock */
};

/* Each window is pushed once in a pass, so that a kernel short of memory is not fed for ever. It
 * takes only files that it has already listed or looked up, so each folder gets a second chance. */
struct VercdPushes {
    pthread_mutex_t lock; /* guards all */
    unsigned reads;
    double last_read;
    GHashTable *windows; /* first position to whether the push has ended */
    GHashTable *folders; /* first position within a window */
};

typedef struct {
    VercdPusher *pusher;
    VercdView *view;
    VercdPositions window;
    uint32_t folder;
    bool folder_only;
} Push;

VercdPushes *vercd_pushes_new(void)
{
    return g_memdup2(
        &(VercdPushes){PTHREAD_MUTEX_INITIALIZER, 0, 0, g_hash_table_new(NULL, NULL),
                       g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)},
        sizeof(VercdPushes));
}

void vercd_pushes_free(VercdPushes *self)
{
    g_hash_table_unref(self->windows);
    g_hash_table_unref(self->folders);
    g_free(self);
}

VercdPusher *vercd_pusher_new(struct fuse_session *session)
{
    VercdPusher self = {
        session, vercd_work_new("push", CLAMP(g_get_num_processors(), 1, MOST_THREADS)),
        (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), PTHREAD_MUTEX_INITIALIZER};
    return g_memdup2(&self, sizeof self);
}

void vercd_pusher_stop(VercdPusher *self)
{
    {
        VERCD_LOCK(&self->lock);
        self->stopped = true;
    }
    vercd_work_wait(self->work, 0);
}

void vercd_pusher_free(VercdPusher *self)
{
    vercd_work_free(self->work);
    g_free(self);
}

/* libfuse would copy a file of several blocks into one buffer first. */
static bool store_file(uint32_t position, struct iovec *parts, size_t count, void *data)
{
    const Push *push = data;
    struct fuse_notify_store_out store = {.nodeid = push->view->top + position};
    for (size_t i = 0; i < count; i++)
        store.size += parts[i].iov_len;
    struct fuse_out_header header = {sizeof header + sizeof store + store.size, FUSE_NOTIFY_STORE};
    struct iovec message[2 + VERCD_BULK_PARTS] = {{&header, sizeof header}, {&store, sizeof store}};
    memcpy(message + 2, parts, count * sizeof *parts);
    return (writev(fuse_session_fd(push->pusher->session), message, (int)count + 2) >= 0 ||
            errno == ENOENT) &&
           !push->pusher->stopped;
}

static void run_push(void *data)
{
    g_autofree Push *push = data;
    g_autoptr(VercdView) view = push->view;
    VercdPositions positions = push->window, children = positions;
    if (push->pusher->stopped ||
        (push->folder_only &&
         !vercd_tree_children(view->tree, push->folder, &children, VERCD_FETCH, NULL)))
        return;
    vercd_bulk_read(
        view->tree,
        (VercdPositions){MAX(positions.first, children.first), MIN(positions.end, children.end)},
        store_file, push);
    VERCD_LOCK(&view->pushes->lock);
    g_hash_table_insert(view->pushes->windows, GUINT_TO_POINTER(positions.first),
                        GINT_TO_POINTER(true));
}

static bool is_pass(VercdPushes *self)
{
    VERCD_LOCK(&self->lock);
    double now = vercd_now();
    if (now - self->last_read > PASS_SECONDS) {
        self->reads = 0;
        g_hash_table_remove_all(self->windows);
        g_hash_table_remove_all(self->folders);
    }
    self->last_read = now;
    self->reads += self->reads < PASS_READS;
    return self->reads == PASS_READS;
}

static bool is_due(VercdPushes *self, Push *push)
{
    VERCD_LOCK(&self->lock);
    void *first = GUINT_TO_POINTER(push->window.first), *has_ended = NULL;
    if (!g_hash_table_lookup_extended(self->windows, first, NULL, &has_ended))
        return g_hash_table_insert(self->windows, first, GINT_TO_POINTER(false));
    push->folder_only = true;
    uint64_t key = (uint64_t)push->window.first << 32 | push->folder;
    return has_ended && g_hash_table_add(self->folders, g_memdup2(&key, sizeof key));
}

void vercd_pusher_note_read(VercdPusher *self, VercdView *view, const VercdEntry *entry)
{
    const VercdTreeInfo *info = vercd_tree_info(view->tree);
    /* What does not fit in memory would be pushed out again before it is read. */
    if (entry->size > VERCD_BULK_FILE_LIMIT ||
        info->bytes + info->entries * 4 * VERCD_KIB > self->memory / 2 || !is_pass(view->pushes))
        return;
    Push push = {self, view, vercd_content_window(view->tree, entry), entry->parent};
    if (push.window.first == push.window.end || !is_due(view->pushes, &push))
        return;
    VERCD_LOCK(&self->lock);
    if (self->stopped)
        return;
    g_atomic_rc_box_acquire(view);
    vercd_work_push(self->work, run_push, g_memdup2(&push, sizeof push));
}
