#include "fs/transient.h"

#include "base/sync.h"
#include "fs/reply.h"
#include "fs/waiters.h"

typedef struct {
    fuse_ino_t node;
    uint64_t lookups;
    struct stat status;
    GBytes *content;
    VercdJob *job; /* of a placeholder */
} Transient;

struct VercdTransients {
    pthread_mutex_t lock;
    GHashTable *nodes;     /* lock */
    uint64_t placeholders; /* lock */
};

static void clear_transient(Transient *self)
{
    g_clear_pointer(&self->content, g_bytes_unref);
    g_clear_pointer(&self->job, vercd_job_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transient, clear_transient)

static void free_transient(void *data)
{
    clear_transient(data);
    g_free(data);
}

static Transient copy_transient(const Transient *self)
{
    return (Transient){self->node, 0, self->status,
                       self->content ? g_bytes_ref(self->content) : NULL,
                       self->job ? vercd_job_ref(self->job) : NULL};
}

VercdTransients *vercd_transients_new(void)
{
    VercdTransients self = {
        PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_transient)};
    return g_memdup2(&self, sizeof self);
}

void vercd_transients_free(VercdTransients *self)
{
    g_hash_table_unref(self->nodes);
    g_free(self);
}

void vercd_transients_forget(VercdTransients *self, fuse_ino_t node, uint64_t lookups)
{
    VERCD_LOCK(&self->lock);
    Transient *known = g_hash_table_lookup(self->nodes, &node);
    if (known != NULL && (known->lookups -= MIN(lookups, known->lookups)) == 0)
        g_hash_table_remove(self->nodes, &node);
}

static fuse_ino_t node_for(uint64_t key)
{
    return node_of(NODE_TRANSIENT, 0, 0) | key >> 4;
}

static bool reply(const Request *request, Transient wanted)
{
    VercdTransients *self = request->fs->transients;
    {
        VERCD_LOCK(&self->lock);
        if (wanted.job != NULL)
            wanted.status.st_ino = wanted.node = node_for(++self->placeholders << 4);
        Transient *known = g_hash_table_lookup(self->nodes, &wanted.node);
        if (known == NULL) {
            known = g_new(Transient, 1);
            *known = copy_transient(&wanted);
            g_hash_table_insert(self->nodes, &known->node, known);
        }
        known->lookups++;
    }
    if (fuse_reply_entry(request->req,
                         &(struct fuse_entry_param){.ino = wanted.node,
                                                    .attr = wanted.status,
                                                    .attr_timeout = wanted.job ? 0 : FOREVER}) != 0)
        vercd_transients_forget(self, wanted.node, 1);
    return true;
}

bool vercd_transient_reply(const Request *request, uint64_t key, struct stat status,
                           GBytes *content)
{
    return reply(request, (Transient){node_for(key), 0, status, content});
}

bool vercd_transient_reply_placeholder(const Request *request, VercdJob *job)
{
    return reply(request, (Transient){.status = vercd_attributes(request->fs, 0, S_IFLNK | 0777, 1,
                                                                 request->fs->mounted_at),
                                      .job = job});
}

/* A copy, or one that is all zeros. */
static Transient find(const Request *request, fuse_ino_t node)
{
    VercdTransients *self = request->fs->transients;
    VERCD_LOCK(&self->lock);
    const Transient *known = g_hash_table_lookup(self->nodes, &node);
    return known ? copy_transient(known) : (Transient){0};
}

GBytes *vercd_transient_recall(const Request *request, uint64_t key)
{
    g_auto(Transient) known = find(request, node_for(key));
    return g_steal_pointer(&known.content);
}

/* On this answer the kernel walks the whole path again, and finds the version built. */
static bool reply_stale(const Request *request, GError **error)
{
    fuse_reply_err(request->req, ESTALE);
    return true;
}

static bool await_build(const Request *request, const Transient *known, GError **error)
{
    return known->job ? vercd_waiters_park(request, known->job, reply_stale, error)
                      : reply_stale(request, error);
}

static bool get_attributes(const Request *request, GError **error)
{
    g_auto(Transient) known = find(request, request->node);
    return known.content ? vercd_reply_attributes(request, &known.status, FOREVER)
                         : await_build(request, &known, error);
}

static bool read_link(const Request *request, GError **error)
{
    g_auto(Transient) known = find(request, request->node);
    if (known.content == NULL)
        return await_build(request, &known, error);
    fuse_reply_buf(request->req, g_bytes_get_data(known.content, NULL),
                   g_bytes_get_size(known.content));
    return true;
}

static bool read_content(const Request *request, GError **error)
{
    g_auto(Transient) known = find(request, request->node);
    if (known.content == NULL)
        return reply_stale(request, error);
    gsize size = 0;
    const char *data = g_bytes_get_data(known.content, &size);
    uint64_t from = MIN(request->offset, size);
    fuse_reply_buf(request->req, size ? data + from : NULL, MIN(request->size, size - from));
    return true;
}

const NodeOps VERCD_TRANSIENT_OPS = {
    .getattr = get_attributes, .readlink = read_link, .read = read_content};
