/* From the kernel's requests to the handlers of each kind of node, and from their errors to errno.
 */
#include "base/sync.h"
#include "fs/channel.h"
#include "fs/reader.h"
#include "fs/reply.h"
#include "fs/transient.h"

/* A request that has queued this long behind others that failed does not try for itself. */
#define QUEUE_SECONDS 3
/* A failure that comes sooner costs the next reader little to meet for itself. */
#define LONG_WAIT_SECONDS 1

static int errno_of(const GError *error)
{
    if (vercd_error_is(error, VERCD_ERROR_NOT_FOUND))
        return ENOENT;
    if (vercd_error_is(error, VERCD_ERROR_REFUSED) || vercd_error_is(error, VERCD_ERROR_GONE) ||
        vercd_error_is(error, VERCD_ERROR_UNTRUSTED) || vercd_error_is(error, VERCD_ERROR_NOT_YET))
        return ENODATA;
    return EIO;
}

static void count_failure(VercdFs *fs, uint32_t serial, const GError *error)
{
    g_autofree char *key = g_strdup_printf("%u", serial);
    VERCD_LOCK(&fs->lock);
    json_int_t count = vercd_json_int(json_object_get(fs->failures, key), "count");
    json_object_set_new(
        fs->failures, key,
        json_pack("{sI so}", "count", count + 1, "last", vercd_json_message(error->message)));
}

void vercd_fs_reply_error(const Request *request, const GError *error)
{
    int number = errno_of(error);
    /* The tree may since have been given a new manifest. */
    if (vercd_error_is(error, VERCD_ERROR_DAMAGED))
        request->fs->view_generation++;
    /* Only the LOOKUP of a name outside the versions can find that something is absent. Whatever
     * else is missing, be it a file of the cache or a program, is a fault. */
    if (number == ENOENT && (request->name == NULL || kind_of(request->node) == NODE_FILE ||
                             kind_of(request->node) == NODE_CODE))
        number = EIO;
    if (number != ENOENT && !vercd_error_is(error, VERCD_ERROR_NOT_YET)) {
        VercdReader reader = vercd_reader_of(fuse_req_ctx(request->req)->pid);
        g_autofree char *who = vercd_reader_describe(&reader);
        if (vercd_notices_add(request->fs->options.notices, who, error))
            vercd_reader_tell(&reader, error->message);
        if (request->fs->options.is_private)
            count_failure(request->fs, serial_of(request->node), error);
    }
    fuse_reply_err(request->req, number);
}

typedef struct {
    Request request;
    Handler handler;
    double since;
    char name[];
} Deferred;

/* A build may have run for hours, so its reads outlast a short outage. */
static bool should_try_again(const Request *request, const GError *error, double started)
{
    const VercdFs *fs = request->fs;
    return fs->options.is_private && vercd_error_is(error, VERCD_ERROR_UNAVAILABLE) &&
           !fs->closing &&
           !(fuse_req_interrupted(request->req) &&
             vercd_reader_must_stop(fuse_req_ctx(request->req)->pid)) &&
           vercd_now() - started < fs->options.workshop->claim_timeout;
}

/* Fails without trying where others have just tried in vain. */
static bool try_deferred(const Deferred *deferred, VercdStalls *stalls, GError **error)
{
    const Request *request = &deferred->request;
    VercdFs *fs = request->fs;
    if (fs->closing)
        return vercd_fail(error, VERCD_ERROR_CANCELLED, "the mount is closing");
    if (vercd_stalls_follows_timeout(stalls, request) ||
        (vercd_now() - deferred->since > QUEUE_SECONDS && fs->last_outage > deferred->since &&
         !fs->options.is_private))
        /* A build's read would otherwise try again, though its output is lost already. */
        return vercd_fail(error,
                          fs->options.is_private ? VERCD_ERROR_FAILED : VERCD_ERROR_UNAVAILABLE,
                          "the store does not answer; 'vercd status' says more");
    if (deferred->handler(request, error))
        return true;
    if (vercd_error_is(*error, VERCD_ERROR_UNAVAILABLE))
        fs->last_outage = vercd_now();
    return false;
}

static void run_deferred(void *data)
{
    g_autofree Deferred *deferred = data;
    const Request *request = &deferred->request;
    VercdStalls *stalls = vercd_channel_stalls(request->fs->channel);
    g_autoptr(GError) problem = NULL;
    for (double started = vercd_now();
         !try_deferred(deferred, stalls, &problem) && should_try_again(request, problem, started);
         vercd_sleep(0.2))
        g_clear_error(&problem);
    if (vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE) &&
        vercd_now() - deferred->since > LONG_WAIT_SECONDS)
        vercd_stalls_note_timeout(stalls, request);
    if (problem != NULL)
        vercd_fs_reply_error(request, problem);
    vercd_stalls_remove(stalls, request);
}

void vercd_fs_defer(const Request *request, Handler handler)
{
    size_t size = request->name ? strlen(request->name) + 1 : 0;
    Deferred *deferred = g_malloc(sizeof *deferred + size);
    deferred->request = *request;
    deferred->request.wait = VERCD_FETCH;
    deferred->handler = handler;
    deferred->since = vercd_now();
    if (request->name != NULL)
        deferred->request.name = memcpy(deferred->name, request->name, size);
    vercd_stalls_add(vercd_channel_stalls(request->fs->channel), &deferred->request);
    vercd_work_push(request->fs->fetchers, run_deferred, deferred);
}

/* The threads that listen to the kernel never wait for the network, so that what is cached stays
 * quick whatever the store does. */
static void dispatch(Request request, Handler handler)
{
    request.fs = fuse_req_userdata(request.req);
    request.unique = vercd_channel_current_request();
    request.wait = VERCD_LOCAL_ONLY;
    g_autoptr(GError) problem = NULL;
    if (handler == NULL)
        fuse_reply_err(request.req, EINVAL);
    else if (handler(&request, &problem))
        return;
    else if (vercd_error_is(problem, VERCD_ERROR_WOULD_FETCH) && !request.fs->closing)
        vercd_fs_defer(&request, handler);
    else
        vercd_fs_reply_error(&request, problem);
}

static const NodeOps *ops_of(fuse_ino_t node)
{
    switch (kind_of(node)) {
    case NODE_FILE:
    case NODE_CODE:
        return &VERCD_FILE_OPS;
    case NODE_META_VERSION:
        return &VERCD_META_OPS;
    case NODE_TRANSIENT:
        return &VERCD_TRANSIENT_OPS;
    default:
        return &VERCD_NAME_OPS;
    }
}

static void on_init(void *fs, struct fuse_conn_info *connection)
{
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO |
                          FUSE_CAP_SPLICE_READ | FUSE_CAP_SPLICE_WRITE);
    /* With this, a reader that uses O_DIRECT waits where the kernel reports no signal. */
    connection->want &= ~FUSE_CAP_ASYNC_DIO;
    connection->want |= connection->capable & (FUSE_CAP_READDIRPLUS | FUSE_CAP_CACHE_SYMLINKS |
                                               FUSE_CAP_EXPLICIT_INVAL_DATA);
    /* Reads that wait for the store count against this, and cached ones must not queue behind them.
     */
    connection->max_background = 1024;
    connection->congestion_threshold = 1024;
}

static void on_lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
    dispatch((Request){.req = req, .node = parent, .name = name}, ops_of(parent)->lookup);
}

static void on_forget_many(fuse_req_t req, size_t count, struct fuse_forget_data *forgotten)
{
    const VercdFs *fs = fuse_req_userdata(req);
    for (size_t i = 0; i < count; i++)
        if (kind_of(forgotten[i].ino) == NODE_TRANSIENT)
            vercd_transients_forget(fs->transients, forgotten[i].ino, forgotten[i].nlookup);
    fuse_reply_none(req);
}

static void on_forget(fuse_req_t req, fuse_ino_t node, uint64_t lookups)
{
    on_forget_many(req, 1, &(struct fuse_forget_data){node, lookups});
}

static void on_getattr(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *file)
{
    dispatch((Request){.req = req, .node = node}, ops_of(node)->getattr);
}

static void on_readlink(fuse_req_t req, fuse_ino_t node)
{
    dispatch((Request){.req = req, .node = node}, ops_of(node)->readlink);
}

/* After this answer the kernel sends no more OPEN, and keeps what it has read. */
static void on_open(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *file)
{
    fuse_reply_err(req, ENOSYS);
}

static void on_read(fuse_req_t req, fuse_ino_t node, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    dispatch((Request){.req = req, .node = node, .size = size, .offset = offset},
             ops_of(node)->read);
}

static void on_opendir(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *file)
{
    dispatch((Request){.req = req, .node = node}, ops_of(node)->opendir);
}

static void on_readdir(fuse_req_t req, fuse_ino_t node, size_t size, off_t offset,
                       struct fuse_file_info *file)
{
    dispatch(
        (Request){.req = req, .node = node, .size = size, .offset = offset, .handle = file->fh},
        ops_of(node)->readdir);
}

static void on_readdirplus(fuse_req_t req, fuse_ino_t node, size_t size, off_t offset,
                           struct fuse_file_info *file)
{
    dispatch((Request){.req = req,
                       .node = node,
                       .size = size,
                       .offset = offset,
                       .handle = file->fh,
                       .plus = true},
             ops_of(node)->readdir);
}

static void on_releasedir(fuse_req_t req, fuse_ino_t node, struct fuse_file_info *file)
{
    vercd_snapshot_release(file->fh);
    fuse_reply_err(req, 0);
}

static void on_statfs(fuse_req_t req, fuse_ino_t node)
{
    fuse_reply_statfs(
        req,
        &(struct statvfs){.f_bsize = 4096, .f_frsize = 4096, .f_namemax = VERCD_FILE_NAME_LIMIT});
}

/* libfuse answers the rest with ENOSYS, which the kernel remembers for FLUSH and the xattr calls.
 */
const struct fuse_lowlevel_ops VERCD_FUSE_OPS = {
    .init = on_init,
    .lookup = on_lookup,
    .forget = on_forget,
    .forget_multi = on_forget_many,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .open = on_open,
    .read = on_read,
    .opendir = on_opendir,
    .readdir = on_readdir,
    .readdirplus = on_readdirplus,
    .releasedir = on_releasedir,
    .statfs = on_statfs,
};
