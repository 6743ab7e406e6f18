/* fs/reply.h: the replies that every kind of node gives. Each returns true, for a handler to
 * return. */
#pragma once
#include "fs/internal.h"

/* For what may hold secrets, as code, recipes and logs do: other users are shut out. */
mode_t vercd_private_mode(const VercdFs *fs, mode_t mode);
struct stat vercd_attributes(const VercdFs *fs, fuse_ino_t inode, mode_t mode, uint64_t size,
                             int64_t mtime);
struct stat vercd_folder_attributes(const VercdFs *fs, fuse_ino_t inode, int64_t mtime);

/* The name is the node status->st_ino, for timeout seconds. */
bool vercd_reply_entry(const Request *request, const struct stat *status, double timeout);
bool vercd_reply_attributes(const Request *request, const struct stat *status, double timeout);
/* A folder that is listed from a snapshot. */
bool vercd_reply_open_listing(const Request *request);

/* A READDIR reply under way. */
typedef struct {
    const Request *request;
    char *buffer;
    size_t used;
} Listing;

Listing vercd_listing_start(const Request *request);
/* False if it does not fit. With `known`, the kernel may keep the attributes for good. */
bool vercd_listing_add(Listing *self, const char *name, const struct stat *status, bool known,
                       uint64_t next);
bool vercd_listing_reply(Listing *self);
void vercd_listing_clear(Listing *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, vercd_listing_clear)

/* A folder that changes is listed from a snapshot, taken by `fill` whenever a listing starts. */
typedef bool (*SnapshotFill)(const Request *request, GArray *snapshot, GError **error);
void vercd_snapshot_add(GArray *snapshot, const char *name, fuse_ino_t inode, mode_t type);
bool vercd_snapshot_reply(const Request *request, SnapshotFill fill, GError **error);
void vercd_snapshot_release(uint64_t handle);
