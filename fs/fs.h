/* fs/fs.h: a mount. docs/filesystem.md gives its behaviour. Thread-safe. */
#pragma once
#include "builders/scheduler.h"
#include "fs/notices.h"

typedef struct VercdFs VercdFs;

typedef struct {
    const VercdWorkshop *workshop;
    VercdScheduler *scheduler;
    VercdNotices *notices;
    bool no_build, trust_store, allow_other;
    /* For builds to read their inputs through: it lists and builds no versions, waits out an outage
     * of the store, and counts failed reads. */
    bool is_private;
} VercdFsOptions;

/* folder is real and absolute. It is created if need be, and must be empty. */
VercdFs *vercd_fs_mount(const char *folder, const VercdFsOptions *options, GError **error);
/* Readers that wait get an error, and open files stop working. */
void vercd_fs_unmount(VercdFs *self);

const char *vercd_fs_folder(const VercdFs *self);
const VercdFsOptions *vercd_fs_options(const VercdFs *self);
/* False once someone else has unmounted it. */
bool vercd_fs_is_mounted(VercdFs *self);
/* Returns once the kernel has forgotten what the catalog's changes so far made untrue. */
void vercd_fs_settle(VercdFs *self);
unsigned vercd_fs_count_waiters(VercdFs *self);
/* How many reads of a version have failed on a private mount; *last gets the last one's message. */
unsigned vercd_fs_count_failures(VercdFs *self, uint32_t serial, char **last);

/* Removes a vercd mount on folder if its daemon is dead, and says whether it did. */
bool vercd_fs_clear_dead(const char *folder);
/* Mounts and unmounts nothing on an empty folder, to learn whether this user can. */
bool vercd_fs_try(const char *folder, GError **error);
