/* Versions and their recorded code: all that comes from a manifest, and so never changes. */
#include "fs/push.h"
#include "fs/reply.h"
#include "fs/transient.h"
#include "fs/view.h"
#include "fs/waiters.h"
#include "meta/content.h"
#include "meta/version.h"

/* A listing's offsets: "." and "..", then each entry's position. */
#define DOTS 2

/* Modes have the owner's write bit, so that copies can be changed and removed. */
static struct stat attributes(const VercdFs *fs, const VercdView *view, const VercdEntry *entry)
{
    mode_t mode = entry->type == VERCD_FOLDER ? S_IFDIR | 0755
                  : entry->type == VERCD_SYMLINK
                      ? S_IFLNK | 0777
                      : S_IFREG | (entry->type == VERCD_EXECUTABLE ? 0755 : 0644);
    return vercd_attributes(fs, view->top + entry->position, mode, entry->size, view->mtime);
}

/* Names the path that could not be read. */
static bool blame(const Request *request, const VercdView *view, GError **error)
{
    if (vercd_error_is(*error, VERCD_ERROR_WOULD_FETCH))
        return false;
    g_autofree char *path = vercd_tree_path(view->tree, position_of(request->node));
    g_prefix_error(error, "cannot read %s/%s: ", view->path, path);
    return false;
}

static VercdView *open_entry(const Request *request, VercdEntry *entry, GError **error)
{
    g_autoptr(VercdView) view =
        vercd_view_open(request->fs, request->node, request->wait, NULL, error);
    return view && (vercd_tree_at(view->tree, position_of(request->node), entry, request->wait,
                                  error) ||
                    blame(request, view, error))
               ? g_steal_pointer(&view)
               : NULL;
}

/* How a request goes on: with its version's view, or with the job that builds it. */
typedef bool (*WithView)(const Request *request, const VercdView *view, GError **error);
typedef bool (*WithJob)(const Request *request, VercdJob *job, GError **error);

static bool enter_version(const Request *request, WithView with_view, WithJob with_job,
                          GError **error)
{
    g_autoptr(json_t) unbuilt = NULL;
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdView) view =
        vercd_view_open(request->fs, request->node, request->wait, &unbuilt, &problem);
    if (unbuilt == NULL)
        return view ? with_view(request, view, error) : vercd_propagate(error, &problem);
    g_autoptr(VercdJob) job = NULL;
    return vercd_waiters_want(request, unbuilt, &job, error) &&
           (job ? with_job(request, job, error)
                : enter_version(request, with_view, with_job, error));
}

static bool look_up_in_view(const Request *request, const VercdView *view, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (strlen(request->name) > VERCD_FILE_NAME_LIMIT) {
        fuse_reply_err(request->req, ENAMETOOLONG);
        return true;
    }
    g_auto(VercdEntry) entry = {0};
    struct stat status = {0}; /* as node 0, the kernel remembers that there is no such name */
    if (vercd_tree_lookup(view->tree, (VercdEntryKey){position_of(request->node), request->name},
                          &entry, request->wait, &problem))
        status = attributes(request->fs, view, &entry);
    else if (!vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_propagate(error, &problem) || blame(request, view, error);
    return vercd_reply_entry(request, &status, FOREVER);
}

static bool stand_in(const Request *request, VercdJob *job, GError **error)
{
    return vercd_transient_reply_placeholder(request, job);
}

static bool look_up(const Request *request, GError **error)
{
    return enter_version(request, look_up_in_view, stand_in, error);
}

static bool get_attributes(const Request *request, GError **error)
{
    /* A version's own folder looks the same built or not, and needs no manifest. */
    if (position_of(request->node) == 0) {
        g_autoptr(json_t) version =
            vercd_version_by_serial(request->fs->meta, serial_of(request->node), error);
        struct stat status =
            vercd_folder_attributes(request->fs, request->node, vercd_json_int(version, "mtime"));
        return version && vercd_reply_attributes(request, &status, FOREVER);
    }
    g_auto(VercdEntry) entry = {0};
    g_autoptr(VercdView) view = open_entry(request, &entry, error);
    if (view == NULL)
        return false;
    struct stat status = attributes(request->fs, view, &entry);
    return vercd_reply_attributes(request, &status, FOREVER);
}

static bool read_link(const Request *request, GError **error)
{
    g_auto(VercdEntry) entry = {0};
    g_autoptr(VercdView) view = open_entry(request, &entry, error);
    if (view != NULL)
        fuse_reply_readlink(request->req, entry.target);
    return view != NULL;
}

static bool read_file(const Request *request, GError **error)
{
    g_auto(VercdEntry) entry = {0};
    g_autoptr(VercdView) view = open_entry(request, &entry, error);
    if (view == NULL)
        return false;
    uint64_t from = MIN(request->offset, entry.size);
    VercdRange range = {from, MIN(request->size, entry.size - from)};
    g_autofree char *data = g_malloc(range.length);
    if (!vercd_content_read(view->tree, &entry, range, data, request->wait, error))
        return blame(request, view, error);
    fuse_reply_buf(request->req, data, range.length);
    if (from == 0)
        vercd_pusher_note_read(request->fs->pusher, view, &entry);
    return true;
}

static bool open_folder(const Request *request, GError **error);

static bool open_once_built(const Request *request, GError **error)
{
    vercd_fs_defer(request, open_folder);
    return true;
}

static bool park_open(const Request *request, VercdJob *job, GError **error)
{
    return vercd_waiters_park(request, job, open_once_built, error);
}

/* The manifest is fetched here already: some programs take a failed READDIR for an empty folder. */
static bool open_in_view(const Request *request, const VercdView *view, GError **error)
{
    VercdPositions children;
    if (!vercd_tree_children(view->tree, position_of(request->node), &children, request->wait,
                             error))
        return blame(request, view, error);
    fuse_reply_open(request->req, &(struct fuse_file_info){.cache_readdir = 1, .keep_cache = 1});
    return true;
}

static bool open_folder(const Request *request, GError **error)
{
    return enter_version(request, open_in_view, park_open, error);
}

static bool read_folder(const Request *request, GError **error)
{
    g_auto(VercdEntry) entry = {0};
    g_autoptr(VercdView) view = open_entry(request, &entry, error);
    VercdPositions children;
    if (view == NULL ||
        !(vercd_tree_children(view->tree, entry.position, &children, request->wait, error) ||
          blame(request, view, error)))
        return false;
    g_auto(Listing) listing = vercd_listing_start(request);
    for (uint64_t dot = request->offset; dot < DOTS; dot++) {
        struct stat status = {.st_ino = view->top + (dot == 0 ? entry.position : entry.parent),
                              .st_mode = S_IFDIR};
        vercd_listing_add(&listing, dot == 0 ? "." : "..", &status, false, dot + 1);
    }
    for (uint64_t position = MAX(request->offset, children.first + DOTS) - DOTS;
         position < children.end; position++) {
        /* What has been gathered is sent, and the next request meets the error. */
        if (!vercd_tree_at(view->tree, position, &entry, request->wait,
                           listing.used > 0 ? NULL : error))
            return listing.used > 0 ? vercd_listing_reply(&listing) : blame(request, view, error);
        struct stat status = attributes(request->fs, view, &entry);
        if (!vercd_listing_add(&listing, entry.name, &status, true, position + 1 + DOTS))
            break;
    }
    return vercd_listing_reply(&listing);
}

const NodeOps VERCD_FILE_OPS = {look_up,   get_attributes, read_link,
                                read_file, open_folder,    read_folder};
