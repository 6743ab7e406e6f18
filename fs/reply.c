#include "fs/reply.h"

mode_t vercd_private_mode(const VercdFs *fs, mode_t mode)
{
    return fs->options.allow_other && !S_ISLNK(mode) ? mode & ~(S_IRWXG | S_IRWXO) : mode;
}

struct stat vercd_attributes(const VercdFs *fs, fuse_ino_t inode, mode_t mode, uint64_t size,
                             int64_t mtime)
{
    struct timespec time = {mtime, 0};
    if (kind_of(inode) == NODE_CODE)
        mode = vercd_private_mode(fs, mode);
    /* A link count of 1 tells walkers that it says nothing of a folder's subfolders. */
    return (struct stat){.st_ino = inode,
                         .st_mode = mode,
                         .st_nlink = 1,
                         .st_uid = fs->uid,
                         .st_gid = fs->gid,
                         .st_size = (off_t)size,
                         .st_blocks = (blkcnt_t)((size + 511) / 512),
                         .st_blksize = 4096,
                         .st_atim = time,
                         .st_mtim = time,
                         .st_ctim = time};
}

struct stat vercd_folder_attributes(const VercdFs *fs, fuse_ino_t inode, int64_t mtime)
{
    return vercd_attributes(fs, inode, S_IFDIR | 0755, 0, mtime);
}

bool vercd_reply_entry(const Request *request, const struct stat *status, double timeout)
{
    fuse_reply_entry(request->req, &(struct fuse_entry_param){.ino = status->st_ino,
                                                              .attr = *status,
                                                              .attr_timeout = timeout,
                                                              .entry_timeout = timeout});
    return true;
}

bool vercd_reply_attributes(const Request *request, const struct stat *status, double timeout)
{
    fuse_reply_attr(request->req, status, timeout);
    return true;
}

Listing vercd_listing_start(const Request *request)
{
    return (Listing){request, g_malloc(request->size)};
}

bool vercd_listing_add(Listing *self, const char *name, const struct stat *status, bool known,
                       uint64_t next)
{
    const Request *request = self->request;
    size_t room = request->size - self->used;
    struct fuse_entry_param entry = {.ino = known ? status->st_ino : 0,
                                     .attr = *status,
                                     .attr_timeout = FOREVER,
                                     .entry_timeout = FOREVER};
    size_t size = request->plus ? fuse_add_direntry_plus(request->req, self->buffer + self->used,
                                                         room, name, &entry, (off_t)next)
                                : fuse_add_direntry(request->req, self->buffer + self->used, room,
                                                    name, status, (off_t)next);
    if (size <= room)
        self->used += size;
    return size <= room;
}

bool vercd_listing_reply(Listing *self)
{
    fuse_reply_buf(self->request->req, self->buffer, self->used);
    return true;
}

void vercd_listing_clear(Listing *self)
{
    g_free(self->buffer);
}

typedef struct {
    char *name;
    fuse_ino_t inode;
    mode_t type;
} SnapshotItem;

static void clear_item(void *item)
{
    g_free(((SnapshotItem *)item)->name);
}

static GArray *snapshot_of(uint64_t handle)
{
    return (GArray *)(uintptr_t)handle;
}

bool vercd_reply_open_listing(const Request *request)
{
    GArray *snapshot = g_array_new(FALSE, FALSE, sizeof(SnapshotItem));
    g_array_set_clear_func(snapshot, clear_item);
    if (fuse_reply_open(request->req, &(struct fuse_file_info){.fh = (uintptr_t)snapshot}) != 0)
        g_array_unref(snapshot);
    return true;
}

void vercd_snapshot_add(GArray *snapshot, const char *name, fuse_ino_t inode, mode_t type)
{
    g_array_append_vals(snapshot, &(SnapshotItem){g_strdup(name), inode, type}, 1);
}

/* The kernel sends one READDIR at a time for an open folder, so the snapshot needs no lock. */
bool vercd_snapshot_reply(const Request *request, SnapshotFill fill, GError **error)
{
    GArray *snapshot = snapshot_of(request->handle);
    if (request->offset == 0 || snapshot->len == 0) {
        g_array_set_size(snapshot, 0);
        vercd_snapshot_add(snapshot, ".", request->node, S_IFDIR);
        vercd_snapshot_add(snapshot, "..", FUSE_ROOT_ID, S_IFDIR);
        if (!fill(request, snapshot, error)) {
            g_array_set_size(snapshot, 0);
            return false;
        }
    }
    g_auto(Listing) listing = vercd_listing_start(request);
    for (uint64_t i = request->offset; i < snapshot->len; i++) {
        const SnapshotItem *item = &g_array_index(snapshot, SnapshotItem, i);
        if (!vercd_listing_add(&listing, item->name,
                               &(struct stat){.st_ino = item->inode, .st_mode = item->type}, false,
                               i + 1))
            break;
    }
    return vercd_listing_reply(&listing);
}

void vercd_snapshot_release(uint64_t handle)
{
    if (handle != 0)
        g_array_unref(snapshot_of(handle));
}
