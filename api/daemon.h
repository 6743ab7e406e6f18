/* api/daemon.h: the one process of a home that owns its index, its builds and its mount. */
#pragma once
#include "base/settings.h"
#include "base/sync.h"
#include "builders/validator.h"
#include "fs/fs.h"

/* The Makefile defines VERCD_RELEASE. */
#define VERCD_VERSION G_STRINGIFY(VERCD_RELEASE)

typedef struct VercdInputs VercdInputs;
typedef struct VercdSchedules VercdSchedules;
typedef struct VercdServer VercdServer;

typedef struct {
    const VercdSettings *settings;
    VercdStore *store;
    VercdDisk *disk;
    VercdCache *cache;
    VercdWorkshop workshop;
    VercdScheduler *scheduler;
    VercdValidator *validator;
    VercdNotices *notices;
    VercdInputs *inputs;
    VercdSchedules *schedules;
    VercdTicker *poller, *pinner;
    char *work_folder;
    char **hidden;
    pthread_mutex_t mount_lock;
    VercdFs *fs; /* mount_lock; or NULL */
} VercdDaemon;

/* Call once, before any thread starts. */
void vercd_libraries_init(void);

/* Called once requests are answered. If it fails, the daemon stops. */
typedef bool (*VercdReady)(VercdServer *server, void *data, GError **error);
/* Serves until a signal or a request stops it, with folder mounted if it is given.
 * VERCD_ERROR_EXISTS if the home has a daemon already. */
bool vercd_daemon_run(const VercdSettings *settings, const char *folder, VercdReady ready,
                      void *data, GError **error);
/* For a cluster job: runs task, and answers no requests. The signals that stop a daemon stay
 * pending, for task to look at. */
bool vercd_daemon_run_once(const VercdSettings *settings, const json_t *ticket,
                           bool (*task)(VercdDaemon *self, GError **error), GError **error);

/* options has "no_build", "trust_store" and "allow_other". Returns {"mount", "already"}. */
json_t *vercd_daemon_mount(VercdDaemon *self, const char *folder, const json_t *options,
                           GError **error);
/* Returns the folder that was mounted, or NULL. */
char *vercd_daemon_unmount(VercdDaemon *self);
/* {"mount", "waiting_readers"} if there is a mount; otherwise empty. */
json_t *vercd_daemon_describe_mount(VercdDaemon *self);
/* See vercd_fs_settle. */
void vercd_daemon_settle(VercdDaemon *self);
