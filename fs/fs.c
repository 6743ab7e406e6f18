#include "base/mounts.h"
#include "base/spawn.h"
#include "base/sync.h"
#include "fs/channel.h"
#include "fs/push.h"
#include "fs/transient.h"
#include "fs/view.h"
#include "fs/waiters.h"
#include "fs/walkers.h"
#include "meta/version.h"

#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#define FETCH_THREADS 64
#define VIEW_MEMORY (16 * VERCD_MIB)

typedef struct {
    VercdFs *fs;
    char *artifact, *gone;
} Invalidation;

static void invalidate(void *data)
{
    g_autofree Invalidation *task = data;
    g_autofree char *artifact = task->artifact, *gone = task->gone;
    if (!task->fs->closing)
        vercd_names_invalidate(task->fs, vercd_channel_session(task->fs->channel), artifact, gone);
}

/* On a thread of its own: the kernel takes the folder's lock, which the LOOKUP that made the
 * catalog catch up may be holding. */
static void on_change(const json_t *versions, void *data)
{
    VercdFs *self = data;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (versions, index, version) {
        const char *artifact = vercd_json_text(version, "artifact");
        const char *gone = vercd_version_is_kept(version) ? NULL : vercd_json_text(version, "ref");
        if (gone != NULL)
            self->view_generation++;
        if (g_hash_table_add(seen, (char *)artifact) || gone != NULL)
            vercd_work_push(self->notifier, invalidate,
                            g_memdup2(&(Invalidation){self, g_strdup(artifact), g_strdup(gone)},
                                      sizeof(Invalidation)));
    }
}

static bool is_vercd_mount(const char *folder)
{
    return vercd_mounts_has(VERCD_MOUNT_PUBLIC, folder) ||
           vercd_mounts_has(VERCD_MOUNT_PRIVATE, folder);
}

bool vercd_fs_clear_dead(const char *folder)
{
    struct statfs status;
    /* ECONNABORTED: its daemon was still on its way out when it was asked. */
    if (!is_vercd_mount(folder) || statfs(folder, &status) == 0 ||
        (errno != ENOTCONN && errno != ECONNABORTED))
        return false;
    if (umount2(folder, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        return true;
    g_autoptr(GBytes) output = vercd_spawn_output(
        (const char *[]){"fusermount3", "-u", "-z", "--", folder, NULL}, NULL, NULL, 10, NULL);
    return output != NULL;
}

static bool prepare_folder(const char *folder, GError **error)
{
    vercd_fs_clear_dead(folder);
    if (is_vercd_mount(folder))
        return vercd_fail(
            error, VERCD_ERROR_EXISTS,
            "another vercd daemon has mounted %s; unmount that, or choose another folder", folder);
    if (g_mkdir_with_parents(folder, 0755) != 0)
        return vercd_fail(
            error, VERCD_ERROR_DENIED,
            "cannot create %s: %s; run 'sudo install -d -o %s %s', or choose another folder",
            folder, g_strerror(errno), g_get_user_name(), folder);
    g_autoptr(GPtrArray) names = vercd_list_folder(folder, error);
    return names &&
           (names->len == 0 ||
            vercd_fail(
                error, VERCD_ERROR_EXISTS,
                "%s is not empty, and a mount would hide what it holds; choose an empty folder",
                folder));
}

VercdFs *vercd_fs_mount(const char *folder, const VercdFsOptions *options, GError **error)
{
    g_autofree VercdFs *self = g_new(VercdFs, 1);
    *self = (VercdFs){
        *options,         options->workshop->meta, .mounted_at = (int64_t)vercd_wall_time(),
        .uid = geteuid(), .gid = getegid(),        .lock = PTHREAD_MUTEX_INITIALIZER};
    if (prepare_folder(folder, error))
        self->channel = vercd_channel_open(
            folder, options->is_private ? VERCD_MOUNT_PRIVATE : VERCD_MOUNT_PUBLIC,
            options->allow_other, self, error);
    if (self->channel == NULL)
        return NULL;
    self->folder = g_strdup(folder);
    self->fetchers = vercd_work_new("fuse", FETCH_THREADS);
    self->notifier = vercd_work_new("notifier", 1);
    self->pusher = vercd_pusher_new(vercd_channel_session(self->channel));
    self->views = vercd_lru_new(VIEW_MEMORY, (GDestroyNotify)vercd_view_unref);
    self->transients = vercd_transients_new();
    self->waiters = vercd_waiters_new(options->scheduler);
    self->walkers = vercd_walkers_new();
    self->failures = json_object();
    vercd_channel_listen(self->channel);
    if (!options->is_private)
        vercd_meta_listen(self->meta, on_change, self);
    return g_steal_pointer(&self);
}

void vercd_fs_unmount(VercdFs *self)
{
    self->closing = true;
    vercd_meta_stop_listening(self->meta, self);
    vercd_waiters_close(self->waiters);
    /* An invalidation or a push may be waiting for a request, so the listeners go on until then. */
    vercd_work_free(self->notifier);
    vercd_pusher_stop(self->pusher);
    vercd_channel_stop(self->channel);
    vercd_work_free(self->fetchers);
    vercd_channel_close(self->channel);
    vercd_pusher_free(self->pusher);
    vercd_waiters_free(self->waiters);
    vercd_walkers_free(self->walkers);
    vercd_transients_free(self->transients);
    vercd_lru_free(self->views);
    json_decref(self->failures);
    g_free(self->folder);
    g_free(self);
}

bool vercd_fs_try(const char *folder, GError **error)
{
    VercdChannel *channel =
        prepare_folder(folder, error)
            ? vercd_channel_open(folder, VERCD_MOUNT_PRIVATE, false, NULL, error)
            : NULL;
    if (channel != NULL)
        vercd_channel_close(channel);
    return channel != NULL;
}

const char *vercd_fs_folder(const VercdFs *self)
{
    return self->folder;
}

const VercdFsOptions *vercd_fs_options(const VercdFs *self)
{
    return &self->options;
}

bool vercd_fs_is_mounted(VercdFs *self)
{
    return !fuse_session_exited(vercd_channel_session(self->channel)) &&
           is_vercd_mount(self->folder);
}

void vercd_fs_settle(VercdFs *self)
{
    vercd_work_wait(self->notifier, 0);
}

unsigned vercd_fs_count_waiters(VercdFs *self)
{
    return vercd_waiters_count(self->waiters);
}

unsigned vercd_fs_count_failures(VercdFs *self, uint32_t serial, char **last)
{
    g_autofree char *key = g_strdup_printf("%u", serial);
    VERCD_LOCK(&self->lock);
    const json_t *failures = json_object_get(self->failures, key);
    if (last != NULL)
        *last = g_strdup(vercd_json_text(failures, "last"));
    return (unsigned)vercd_json_int(failures, "count");
}
