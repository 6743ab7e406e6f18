/* fs/internal.h: what the parts of a mount share. */
#pragma once
#include "base/lru.h"
#include "base/work.h"
#include "fs/fs.h"

#include <fuse_lowlevel.h>

/* For what never changes. */
#define FOREVER 1e9

/* A node's number says what it is, so that no table is needed: a kind, the serial number of an
 * artifact or a version, and a position. */
typedef enum {
    NODE_TOP,      /* position: one of the TOP_* */
    NODE_ARTIFACT, /* position: 1 under meta/, NAMESPACE_POSITION for production/NAMESPACE, or else
                      0 */
    NODE_LINK, /* the serial is its target's; position: twice a hash of its name, plus 1 under meta/
                */
    NODE_FILE, /* position: in the version's manifest, so 0 is the version */
    NODE_CODE, /* the same for its code */
    NODE_META_VERSION, /* meta/KIND/NAME/vN */
    NODE_META_FILE,    /* position: which one. Shown as an inode number, but never a node */
    NODE_TRANSIENT,    /* the rest of the number is a key; see fs/transient.h */
} NodeKind;

enum {
    TOP_ROOT = FUSE_ROOT_ID,
    TOP_META,
    TOP_PRODUCTION,
    TOP_KINDS,
    TOP_META_KINDS = TOP_KINDS + 4
};

#define NAMESPACE_POSITION 2

static inline fuse_ino_t node_of(NodeKind kind, uint64_t serial, uint32_t position)
{
    return (uint64_t)kind << 60 | serial << 32 | position;
}

static inline NodeKind kind_of(fuse_ino_t node)
{
    return (NodeKind)(node >> 60);
}

static inline uint32_t serial_of(fuse_ino_t node)
{
    return (uint32_t)(node >> 32) & 0x0fffffff;
}

static inline uint32_t position_of(fuse_ino_t node)
{
    return (uint32_t)node;
}

typedef struct VercdChannel VercdChannel;
typedef struct VercdPusher VercdPusher;
typedef struct VercdTransients VercdTransients;
typedef struct VercdWaiters VercdWaiters;
typedef struct VercdWalkers VercdWalkers;

struct VercdFs {
    VercdFsOptions options;
    VercdMeta *meta;
    char *folder;
    int64_t mounted_at;
    uid_t uid;
    gid_t gid;
    VercdChannel *channel;
    VercdWork *fetchers; /* for requests that need the network */
    VercdWork *notifier;
    VercdPusher *pusher;
    VercdLru *views;
    VercdTransients *transients;
    VercdWaiters *waiters;
    VercdWalkers *walkers;
    _Atomic bool is_initialised, closing;
    _Atomic double last_outage;
    _Atomic uint32_t view_generation; /* views of an earlier one are not used */
    pthread_mutex_t lock;
    json_t *failures; /* lock; by serial: {"count", "last"} */
};

/* One request of the kernel's, with whichever arguments it has. */
typedef struct {
    VercdFs *fs;
    fuse_req_t req;
    fuse_ino_t node;
    const char *name;
    size_t size;
    uint64_t offset, handle;
    bool plus; /* READDIRPLUS */
    VercdWait wait;
    uint64_t unique; /* the kernel's number for it */
} Request;

/* Replies, parks the request, or fails without replying. After VERCD_ERROR_WOULD_FETCH it is called
 * again on a thread that may wait. */
typedef bool (*Handler)(const Request *request, GError **error);

/* The handlers for one kind of node; NULL where it has no such operation. */
typedef struct {
    Handler lookup, getattr, readlink, read, opendir, readdir;
} NodeOps;

extern const NodeOps VERCD_NAME_OPS, VERCD_FILE_OPS, VERCD_META_OPS, VERCD_TRANSIENT_OPS;
extern const struct fuse_lowlevel_ops VERCD_FUSE_OPS;

/* Makes the kernel forget an artifact's links, and gone, which is NULL or a version that is no
 * longer kept. Call it from no handler, and with no lock held. */
void vercd_names_invalidate(VercdFs *fs, struct fuse_session *session, const char *name,
                            const char *gone);

/* Runs handler later, on a thread that may wait. */
void vercd_fs_defer(const Request *request, Handler handler);
/* Replies with the errno that suits error, and tells the reader and `vercd status` why. */
void vercd_fs_reply_error(const Request *request, const GError *error);
