/* builders/workshop.h: what all of a daemon's builds share. The daemon fills it in, and keeps all
 * that it points to alive and unchanged. */
#pragma once
#include "base/db.h"
#include "base/progress.h"
#include "base/settings.h"
#include "base/work.h"
#include "builders/supervisor.h"
#include "builders/trust.h"
#include "meta/meta.h"

/* The way that inputs reach a build: through a mount, or as a copy. */
typedef struct {
    /* Gives the folder in which a built version can be read, and in *lease what close needs.
     * spare is an empty folder that lasts as long, and is the result if a copy is made. item, if
     * given, is the only top-level name that is needed. */
    char *(*open)(void *data, const json_t *version, const char *item, const char *spare,
                  VercdProgress *progress, void **lease, GError **error);
    /* Fails if a read of that folder failed, since a recipe may have carried on without it. */
    bool (*close)(void *data, void *lease, GError **error);
    void *data;
} VercdPresenter;

typedef struct {
    VercdMeta *meta;
    VercdRemotes *remotes;
    VercdTrust *trust;
    VercdDb *stamps;
    VercdPresenter presenter;
    VercdWork *janitor; /* removes finished benches, which can take as long as filling them */
    const char *folder; /* for work in progress, logs and checkpoints */
    const char *const *hidden; /* vercd's own folders, which no build may see or source include */
    double claim_timeout;
    bool no_sandbox;
    VercdNursery *nursery;
    const VercdSettings *settings;
    const json_t *ticket; /* in a cluster job, what it is for; see builders/executor.h */
} VercdWorkshop;
