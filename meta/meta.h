/* meta/meta.h: what exists. Follows the store's log into the catalog, and commits to it.
 * Thread-safe. */
#pragma once
#include "meta/catalog.h"
#include "meta/log.h"
#include "meta/tree.h"

typedef struct VercdMeta VercdMeta;

/* Opens the catalog in folder. On first use it joins the store, and creates it if there is none;
 * afterwards it contacts nothing. Borrows cache for its life. */
VercdMeta *vercd_meta_open(VercdCache *cache, const char *folder, GError **error);
void vercd_meta_free(VercdMeta *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdMeta, vercd_meta_free)

VercdCache *vercd_meta_cache(VercdMeta *self);
VercdCatalog *vercd_meta_catalog(VercdMeta *self);
VercdTip vercd_meta_tip(VercdMeta *self);
/* A random name for this catalog, by which a daemon knows the claims of its earlier runs. */
const char *vercd_meta_home(VercdMeta *self);
/* Whether a claim in the catalog comes from this home on this machine. */
bool vercd_meta_made_claim(VercdMeta *self, const json_t *claim);

/* Applies all that was committed before this call. Callers at the same time share the work.
 * VERCD_ERROR_DIVERGED if the store is no longer the one that the catalog followed. */
bool vercd_meta_catch_up(VercdMeta *self, GError **error);
/* Fails with the error of the last catch-up, if it had one. */
bool vercd_meta_check_health(VercdMeta *self, GError **error);
/* Call before writing any object: refuses a replica, and a store without create-if-absent. */
bool vercd_meta_prepare_to_write(VercdMeta *self, GError **error);

/* Gives the operations to commit, as an array, from the catalog as it now stands. It is called
 * again whenever another writer got in first. An empty array commits nothing. It must not commit
 * or catch up. */
typedef json_t *(*VercdPlan)(void *data, GError **error);
/* Commits exactly once, or fails: with VERCD_ERROR_CONFLICT if a rule forbids it, and with
 * VERCD_ERROR_COLLECTED if gc has taken what it refers to, which must then be uploaded again. */
bool vercd_meta_commit_plan(VercdMeta *self, VercdPlan plan, void *data, GError **error);
/* The same for operations that do not depend on the catalog. Takes ops. */
bool vercd_meta_commit(VercdMeta *self, json_t *ops, GError **error);

/* Called after each entry with the versions that it changed. It must be quick, and must not
 * commit or catch up. */
typedef void (*VercdListener)(const json_t *versions, void *data);
void vercd_meta_listen(VercdMeta *self, VercdListener listener, void *data);
/* No call for data is under way once this returns. */
void vercd_meta_stop_listening(VercdMeta *self, void *data);

/* The tree with this id, which the catalog knows. */
VercdTree *vercd_meta_open_tree(VercdMeta *self, const char *id, VercdWait wait, GError **error);
