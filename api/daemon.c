#include "api/daemon.h"

#include "api/home.h"
#include "api/inputs.h"
#include "api/schedules.h"
#include "api/server.h"
#include "base/mounts.h"
#include "builders/git.h"
#include "meta/residence.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLL_SECONDS 1
#define REPIN_SECONDS 60
/* How long a daemon that is on its way out may keep the home. */
#define HANDOVER_SECONDS 30
/* How long builds have to hand back their claims when the daemon stops. */
#define FAREWELL_SECONDS 3

void vercd_libraries_init(void)
{
    vercd_store_init();
    json_object_seed(0);
}

/* Call with mount_lock held. */
static VercdFs *current_mount(VercdDaemon *self)
{
    if (self->fs != NULL && !vercd_fs_is_mounted(self->fs))
        g_clear_pointer(&self->fs, vercd_fs_unmount);
    return self->fs;
}

static bool check_mount_place(const VercdDaemon *self, const char *folder, GError **error)
{
    g_autofree char *usual = g_canonicalize_filename(self->settings->mount, NULL);
    for (char **own = self->hidden; *own != NULL; own++)
        if (strcmp(*own, usual) != 0 && vercd_path_below(folder, *own))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s lies in vercd's own folder %s; mount somewhere else", folder,
                              *own);
    return true;
}

json_t *vercd_daemon_mount(VercdDaemon *self, const char *folder, const json_t *options,
                           GError **error)
{
    const VercdSettings *settings = self->settings;
    VercdFsOptions wanted = {&self->workshop,
                             self->scheduler,
                             self->notices,
                             settings->no_build || vercd_json_bool(options, "no_build"),
                             settings->trust_store || vercd_json_bool(options, "trust_store"),
                             settings->allow_other || vercd_json_bool(options, "allow_other")};
    VERCD_LOCK(&self->mount_lock);
    bool already = current_mount(self) != NULL;
    if (already) {
        const VercdFsOptions *had = vercd_fs_options(self->fs);
        if (folder != NULL && strcmp(folder, vercd_fs_folder(self->fs)) != 0)
            return vercd_fail_null(error, VERCD_ERROR_CONFLICT,
                                   "vercd is already mounted on %s; run 'vercd unmount' first",
                                   vercd_fs_folder(self->fs));
        if (!vercd_json_bool(options, "any") &&
            (had->no_build != wanted.no_build || had->trust_store != wanted.trust_store ||
             had->allow_other != wanted.allow_other))
            return vercd_fail_null(
                error, VERCD_ERROR_CONFLICT,
                "%s is already mounted with other options; run 'vercd unmount' first",
                vercd_fs_folder(self->fs));
    } else {
        folder = folder ? folder : vercd_json_text(options, "default");
        self->fs =
            check_mount_place(self, folder, error) ? vercd_fs_mount(folder, &wanted, error) : NULL;
        if (self->fs == NULL)
            return NULL;
        vercd_home_note_mount(settings, folder);
    }
    return json_pack("{so sb}", "mount", vercd_json_message(vercd_fs_folder(self->fs)), "already",
                     already);
}

char *vercd_daemon_unmount(VercdDaemon *self)
{
    VERCD_LOCK(&self->mount_lock);
    char *folder = current_mount(self) ? g_strdup(vercd_fs_folder(self->fs)) : NULL;
    g_clear_pointer(&self->fs, vercd_fs_unmount);
    return folder;
}

json_t *vercd_daemon_describe_mount(VercdDaemon *self)
{
    VERCD_LOCK(&self->mount_lock);
    if (current_mount(self) == NULL)
        return json_object();
    return json_pack("{so si}", "mount", vercd_json_message(vercd_fs_folder(self->fs)),
                     "waiting_readers", vercd_fs_count_waiters(self->fs));
}

void vercd_daemon_settle(VercdDaemon *self)
{
    VERCD_LOCK(&self->mount_lock);
    if (self->fs != NULL)
        vercd_fs_settle(self->fs);
}

/* With no mount and no build, nothing is asked of the store. */
static void poll_store(void *data)
{
    VercdDaemon *self = data;
    bool is_idle = vercd_scheduler_wait(self->scheduler, 0);
    g_autoptr(json_t) mount = vercd_daemon_describe_mount(self);
    if (!is_idle || json_object_size(mount) > 0)
        vercd_meta_catch_up(self->workshop.meta, NULL);
    vercd_scheduler_tidy(self->scheduler);
    vercd_validator_tidy(self->validator);
    if (is_idle)
        vercd_inputs_rest(self->inputs);
}

static void renew_pins(void *meta)
{
    vercd_residence_renew_pins(meta);
}

static void poke_pinner(const json_t *versions, void *pinner)
{
    vercd_ticker_poke(pinner);
}

/* The default mount is one of them, unless the user keeps files there, as in a clone at ~/vercd. */
static char **list_own_folders(const VercdSettings *settings, const json_t *ticket)
{
    g_autofree char *mount = g_canonicalize_filename(settings->mount, NULL);
    const char *store = settings->store[0] == '/' ? settings->store : settings->default_store;
    g_autofree char *real_store = vercd_path_real(store);
    g_autoptr(GPtrArray) held =
        vercd_mounts_has(VERCD_MOUNT_PUBLIC, mount) ? NULL : vercd_list_folder(mount, NULL);
    g_autofree const char **askers = vercd_json_strings(json_object_get(ticket, "hidden"));
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_add_many(all, settings->config_folder, settings->cache_folder,
                            settings->index_folder, settings->default_store, real_store,
                            held && held->len > 0 ? NULL : mount, NULL);
    g_strv_builder_addv(all, askers);
    return g_strv_builder_end(all);
}

static bool open_parts(VercdDaemon *self, VercdNursery *nursery, GError **error)
{
    const VercdSettings *settings = self->settings;
    g_autofree char *blocks = g_build_filename(settings->cache_folder, "blocks", NULL),
                    *block_index = g_build_filename(settings->index_folder, "blocks", NULL);
    g_autofree char *stamps = g_build_filename(settings->index_folder, "stamps", NULL),
                    *catalog = vercd_home_catalog_folder(settings);
    g_free(vercd_home_clear_dead_mount(settings));
    /* A store holds code and logs, so one that nobody has chosen to share starts private. */
    if (strcmp(settings->store, settings->default_store) == 0 && access(catalog, F_OK) != 0)
        vercd_make_folder(settings->store, 0700, NULL);

    self->work_folder = vercd_home_work_folder(settings);
    self->hidden = list_own_folders(settings, self->workshop.ticket);
    self->notices = vercd_notices_new();
    self->inputs = vercd_inputs_new(self);
    self->workshop = (VercdWorkshop){NULL,
                                     vercd_remotes_new(settings->store, settings->config_folder),
                                     vercd_trust_new(settings->config_folder),
                                     vercd_db_open(stamps, error),
                                     vercd_inputs_presenter(self->inputs),
                                     vercd_work_new("janitor", 2),
                                     self->work_folder,
                                     (const char *const *)self->hidden,
                                     settings->claim_timeout,
                                     settings->no_sandbox,
                                     nursery,
                                     settings,
                                     self->workshop.ticket};
    self->store = self->workshop.stamps ? vercd_store_open(settings->store, error) : NULL;
    self->disk =
        self->store ? vercd_disk_open(blocks, block_index, settings->cache_size, error) : NULL;
    if (self->disk == NULL)
        return false;
    self->cache = vercd_cache_new(self->store, self->workshop.remotes, self->disk);
    self->workshop.meta = vercd_meta_open(self->cache, catalog, error);
    if (self->workshop.meta == NULL)
        return false;
    self->scheduler = vercd_scheduler_new(&self->workshop, settings->jobs);
    self->validator = vercd_validator_new(&self->workshop);
    self->schedules = vercd_schedules_new(self);
    self->poller = vercd_ticker_new("poller", POLL_SECONDS, poll_store, self);
    vercd_ticker_poke(self->poller);
    self->pinner = vercd_ticker_new("pins", REPIN_SECONDS, renew_pins, self->workshop.meta);
    vercd_meta_listen(self->workshop.meta, poke_pinner, self->pinner);
    vercd_ticker_poke(self->pinner);
    return true;
}

/* Ends the work that others wait for. */
static void wind_down(VercdDaemon *self)
{
    vercd_schedules_stop(self->schedules);
    vercd_scheduler_stop(self->scheduler);
    vercd_validator_stop(self->validator, FAREWELL_SECONDS);
    vercd_scheduler_wait(self->scheduler, FAREWELL_SECONDS);
    vercd_store_interrupt(self->store);
    vercd_remotes_interrupt(self->workshop.remotes);
    g_free(vercd_daemon_unmount(self));
}

static void close_parts(VercdDaemon *self)
{
    g_clear_pointer(&self->schedules, vercd_schedules_free);
    g_clear_pointer(&self->poller, vercd_ticker_free);
    if (self->pinner != NULL)
        vercd_meta_stop_listening(self->workshop.meta, self->pinner);
    g_clear_pointer(&self->pinner, vercd_ticker_free);
    g_clear_pointer(&self->fs, vercd_fs_unmount);
    while (self->scheduler != NULL && !vercd_scheduler_wait(self->scheduler, 60))
        continue;
    g_clear_pointer(&self->validator, vercd_validator_free);
    g_clear_pointer(&self->inputs, vercd_inputs_free);
    g_clear_pointer(&self->scheduler, vercd_scheduler_free);
    g_clear_pointer(&self->workshop.janitor, vercd_work_free);
    g_clear_pointer(&self->workshop.meta, vercd_meta_free);
    g_clear_pointer(&self->cache, vercd_cache_free);
    g_clear_pointer(&self->disk, vercd_disk_free);
    g_clear_pointer(&self->store, vercd_store_free);
    g_clear_pointer(&self->workshop.stamps, vercd_db_free);
    g_clear_pointer(&self->workshop.trust, vercd_trust_free);
    g_clear_pointer(&self->workshop.remotes, vercd_remotes_free);
    g_clear_pointer(&self->notices, vercd_notices_free);
    g_strfreev(self->hidden);
    g_free(self->work_folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdDaemon, close_parts)

static int take_home(const VercdSettings *settings, GError **error)
{
    if (!vercd_make_folder(settings->config_folder, 0700, error) ||
        !vercd_make_folder(settings->index_folder, 0700, error) ||
        !vercd_make_folder(settings->cache_folder, 0700, error))
        return -1;
    if (access(settings->config_folder, R_OK) != 0) {
        vercd_error_set_errno(error, "set VERCD_HOME to a folder of your own; cannot use %s",
                              settings->config_folder);
        return -1;
    }
    for (double deadline = vercd_now() + HANDOVER_SECONDS;; vercd_sleep(0.02)) {
        int lock = vercd_home_lock(settings);
        if (lock >= 0)
            return lock;
        vercd_autofd int other = vercd_home_find_socket(settings);
        if (other >= 0) {
            vercd_error_set(error, VERCD_ERROR_EXISTS,
                            "a daemon already serves %s; run 'vercd stop' first",
                            settings->config_folder);
            return -1;
        }
        if (vercd_now() > deadline) {
            vercd_error_set(error, VERCD_ERROR_FAILED,
                            "another process holds %s, and does not answer; if it is a daemon of "
                            "another user or machine, set VERCD_HOME to a folder of your own",
                            settings->config_folder);
            return -1;
        }
    }
}

static ino_t inode_at(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* A daemon whose socket has been deleted can never be reached again. */
static void await_end(const VercdSettings *settings, const sigset_t *signals)
{
    g_autofree char *path = vercd_home_socket_path(settings);
    ino_t socket = inode_at(path);
    while (socket != 0 && sigtimedwait(signals, NULL, &(struct timespec){1, 0}) < 0 &&
           inode_at(path) == socket)
        continue;
    if (inode_at(path) == socket)
        unlink(path);
}

static sigset_t prepare_process(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    /* A blocked signal arrives even if it is ignored, which would defeat nohup. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < 65536)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MIN(files.rlim_max, 65536), files.rlim_max});
    /* Each of many threads would otherwise keep its own pile of freed buffers. */
    mallopt(M_ARENA_MAX, 4);
    /* Here and not for every command, since libgit2 takes 10 ms to load certificates. */
    vercd_git_init();
    return signals;
}

bool vercd_daemon_run_once(const VercdSettings *settings, const json_t *ticket,
                           bool (*task)(VercdDaemon *self, GError **error), GError **error)
{
    g_autoptr(VercdNursery) nursery = vercd_nursery_new(error);
    if (nursery == NULL)
        return false;
    prepare_process();
    g_auto(VercdDaemon) self = {settings, .workshop.ticket = ticket,
                                .mount_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!open_parts(&self, nursery, error))
        return false;
    bool done = task(&self, error);
    wind_down(&self);
    return done;
}

bool vercd_daemon_run(const VercdSettings *settings, const char *folder, VercdReady ready,
                      void *data, GError **error)
{
    vercd_autofd int lock = take_home(settings, error);
    if (lock < 0)
        return false;
    g_autoptr(VercdNursery) nursery = vercd_nursery_new(error);
    if (nursery == NULL)
        return false;
    sigset_t signals = prepare_process();
    g_auto(VercdDaemon) self = {settings, .mount_lock = PTHREAD_MUTEX_INITIALIZER};
    /* Commands that come while the store is being joined wait on the socket. */
    vercd_autofd int listener = vercd_home_listen(settings, error);
    if (listener < 0 || !open_parts(&self, nursery, error))
        return false;
    if (folder != NULL)
        vercd_meta_catch_up(self.workshop.meta, NULL);
    g_autoptr(json_t) mounted =
        folder ? vercd_daemon_mount(&self, folder, NULL, error) : json_null();
    VercdServer *server = mounted ? vercd_server_start(&self, g_steal_fd(&listener), error) : NULL;
    if (server == NULL)
        return false;
    bool served = ready(server, data, error);
    if (served)
        await_end(settings, &signals);
    wind_down(&self);
    vercd_server_stop(server);
    return served;
}
