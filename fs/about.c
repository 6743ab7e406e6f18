/* meta/KIND/NAME/vN: what is known about a version. Nothing here builds it. */
#include "builders/logs.h"
#include "fs/reply.h"
#include "fs/transient.h"
#include "meta/describe.h"
#include "meta/unpack.h"

#include <fcntl.h>
#include <unistd.h>

typedef enum {
    STATE,
    INFO,
    LOG,
    SUMS,
    LIVE,
    CODE,
    NAME_COUNT
} Name;
static const char *const NAMES[NAME_COUNT] = {"state",      "info.json", "log",
                                              "SHA256SUMS", "live",      "code"};

typedef struct {
    json_t *version;
    VercdJob *job; /* or NULL */
    json_t *status;
} Subject;

static void clear_subject(Subject *self)
{
    json_decref(self->version);
    json_decref(self->status);
    g_clear_pointer(&self->job, vercd_job_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, clear_subject)

static bool load_subject(const Request *request, Subject *self, GError **error)
{
    self->version = vercd_version_by_serial(request->fs->meta, serial_of(request->node), error);
    if (self->version == NULL)
        return false;
    if (!vercd_version_is_built(self->version))
        self->job = vercd_scheduler_find(request->fs->options.scheduler,
                                         vercd_json_text(self->version, "ref"));
    self->status = self->job ? vercd_job_status(self->job) : NULL;
    return true;
}

/* 0 if the version has no such name now. A file that grows cannot be served from the page cache, so
 * the log of a build under way is a link to the real one. */
static mode_t type_of(const Subject *self, Name name)
{
    switch (name) {
    case LOG:
        return self->job ? S_IFLNK : S_IFREG;
    case SUMS:
        return vercd_version_is_built(self->version) && vercd_version_is_kept(self->version)
                   ? S_IFREG
                   : 0;
    case LIVE:
        return vercd_json_string(self->status, "live") ? S_IFLNK : 0;
    case CODE:
        return vercd_json_string(self->version, "code") ? S_IFDIR : 0;
    default:
        return S_IFREG;
    }
}

static fuse_ino_t inode_of(const Request *request, Name name)
{
    return node_of(name == CODE ? NODE_CODE : NODE_META_FILE, serial_of(request->node),
                   name == CODE ? 0 : name);
}

/* Takes text. */
static GBytes *bytes_of(char *text)
{
    return g_bytes_new_take(text, strlen(text));
}

static GBytes *make_info(const Request *request, const json_t *version, GError **error)
{
    g_autoptr(json_t) info =
        vercd_version_describe(request->fs->meta, version, request->wait, error);
    return info ? bytes_of(vercd_json_pretty(info)) : NULL;
}

/* By way of an unnamed file, since it can be far larger than memory should hold. */
static GBytes *make_sums(const Request *request, const json_t *version, GError **error)
{
    if (request->wait == VERCD_LOCAL_ONLY)
        return vercd_fail_null(error, VERCD_ERROR_WOULD_FETCH, "this takes a while");
    const char *folder = request->fs->options.workshop->folder;
    g_autoptr(VercdTree) tree =
        vercd_version_tree(request->fs->meta, version, request->wait, error);
    if (tree == NULL || !vercd_make_folder(folder, 0700, error))
        return NULL;
    g_autofree char *path = g_build_filename(folder, "sums-XXXXXX", NULL);
    vercd_autofd int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) != 0)
        return vercd_fail_errno_null(error, "cannot write in %s", folder);
    g_autoptr(GMappedFile) file =
        vercd_unpack_sums(tree, fd, error) ? g_mapped_file_new_from_fd(fd, FALSE, error) : NULL;
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static GBytes *make_content(const Request *request, const Subject *subject, Name name,
                            GError **error)
{
    switch (name) {
    case STATE:
        return bytes_of(g_strconcat(vercd_json_text(subject->version, "state"), "\n", NULL));
    case INFO:
        return make_info(request, subject->version, error);
    case LIVE:
        return bytes_of(g_strdup(vercd_json_text(subject->status, "live")));
    case LOG:
        return subject->job ? bytes_of(g_strdup(vercd_job_log_path(subject->job)))
                            : vercd_logs_read(request->fs->options.workshop, subject->version,
                                              request->wait, error);
    default: {
        GBytes *known =
            vercd_transient_recall(request, vercd_checksum(NULL, 0, inode_of(request, SUMS)));
        return known ? known : make_sums(request, subject->version, error);
    }
    }
}

static bool look_up(const Request *request, GError **error)
{
    Name name = 0;
    while (name < NAME_COUNT && strcmp(NAMES[name], request->name) != 0)
        name++;
    g_auto(Subject) subject = {0};
    if (!load_subject(request, &subject, error))
        return false;
    mode_t type = name < NAME_COUNT ? type_of(&subject, name) : 0;
    if (type == 0)
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "no such name");
    fuse_ino_t inode = inode_of(request, name);
    int64_t mtime = vercd_json_int(subject.version, "mtime");
    if (name == CODE) {
        struct stat status = vercd_folder_attributes(request->fs, inode, mtime);
        return vercd_reply_entry(request, &status, FOREVER);
    }
    g_autoptr(GBytes) content = make_content(request, &subject, name, error);
    if (content == NULL)
        return false;
    gsize size = 0;
    const void *data = g_bytes_get_data(content, &size);
    uint64_t key =
        name == SUMS ? vercd_checksum(NULL, 0, inode) : vercd_checksum(data, size, inode ^ type);
    /* The links lead into a folder that only its owner can enter. */
    mode_t mode = type | (type == S_IFLNK ? 0777 : 0644);
    if (name != STATE && name != SUMS)
        mode = vercd_private_mode(request->fs, mode);
    return vercd_transient_reply(request, key,
                                 vercd_attributes(request->fs, inode, mode, size, mtime), content);
}

static bool get_attributes(const Request *request, GError **error)
{
    g_autoptr(json_t) version =
        vercd_version_by_serial(request->fs->meta, serial_of(request->node), error);
    struct stat status =
        vercd_folder_attributes(request->fs, request->node, vercd_json_int(version, "mtime"));
    return version && vercd_reply_attributes(request, &status, FOREVER);
}

static bool fill(const Request *request, GArray *snapshot, GError **error)
{
    g_auto(Subject) subject = {0};
    if (!load_subject(request, &subject, error))
        return false;
    for (Name name = 0; name < NAME_COUNT; name++)
        if (type_of(&subject, name) != 0)
            vercd_snapshot_add(snapshot, NAMES[name], inode_of(request, name),
                               type_of(&subject, name));
    return true;
}

static bool open_folder(const Request *request, GError **error)
{
    return vercd_reply_open_listing(request);
}

static bool read_folder(const Request *request, GError **error)
{
    return vercd_snapshot_reply(request, fill, error);
}

const NodeOps VERCD_META_OPS = {look_up, get_attributes, NULL, NULL, open_folder, read_folder};
