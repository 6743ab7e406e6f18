#include "meta/meta.h"

#include "base/sync.h"
#include "meta/feed.h"
#include "meta/rules.h"

#include <inttypes.h>

/* After so long without a look at the log, an entry may have come and gone unseen. */
#define ABSENCE_SECONDS 30
#define REJOIN "If that was meant, run 'vercd init --rejoin' to follow the store as it now is"

typedef struct {
    VercdListener call;
    void *data;
} Listener;

struct VercdMeta {
    VercdCache *cache;
    VercdStore *store;
    VercdCatalog *catalog;
    VercdTrees *trees;
    char *home;
    pthread_mutex_t following; /* held to catch up or commit; taken before the other two */
    bool inspected;            /* following */
    pthread_mutex_t listening;
    GArray *listeners; /* listening */
    pthread_mutex_t lock;
    VercdTip tip;             /* written under following and lock; read under either */
    double started, finished; /* lock; the last catch-up */
    GError *problem;          /* lock; its error */
    _Atomic bool probed;
};

/* Whether this thread is in a VercdPlan, and so holds `following` with the catalog up to date. */
static _Thread_local bool is_planning;

static void put_tip(VercdChanges *changes, const VercdTip *tip)
{
    vercd_changes_put(changes, VERCD_TABLE_STATE, "tip",
                      json_pack("{ss sI ss sb}", "store", tip->store.text, "number",
                                (json_int_t)tip->number, "hash", tip->hash.text, "replica",
                                tip->is_replica));
}

static void use_replicas(VercdMeta *self, const json_t *replicas)
{
    size_t index = 0;
    json_t *replica = NULL;
    json_array_foreach (replicas, index, replica)
        vercd_origin_add_replica(vercd_cache_origin(self->cache), vercd_json_text(replica, "url"));
}

static bool apply_entry(VercdMeta *self, const VercdLogEntry *entry, GError **error)
{
    if (!vercd_log_entry_follows(entry, &self->tip))
        return vercd_fail(error, VERCD_ERROR_DIVERGED,
                          "entry %" PRIu64
                          " in the log of %s does not follow the one that this machine read before "
                          "it, so the store was restored or replaced. " REJOIN,
                          self->tip.number + 1, self->store->url);
    g_autoptr(VercdChanges) changes = vercd_changes_new(self->catalog);
    g_autoptr(GError) problem = NULL;
    if (!vercd_rules_apply(changes, entry->body, &problem)) {
        if (!vercd_error_is(problem, VERCD_ERROR_CONFLICT) &&
            !vercd_error_is(problem, VERCD_ERROR_COLLECTED))
            return vercd_propagate(error, &problem);
        g_message("skipping entry %" PRIu64 " of the log: %s", self->tip.number + 1,
                  problem->message);
        vercd_changes_free(changes);
        changes = vercd_changes_new(self->catalog);
    }
    VercdTip tip = {self->tip.store, self->tip.number + 1, entry->hash, self->tip.is_replica};
    put_tip(changes, &tip);
    if (!vercd_changes_write(changes, error))
        return false;
    {
        VERCD_LOCK(&self->lock);
        self->tip = tip;
    }
    g_autoptr(json_t) replicas = vercd_changes_list(changes, VERCD_TABLE_REPLICAS);
    use_replicas(self, replicas);
    g_autoptr(json_t) versions = vercd_changes_list(changes, VERCD_TABLE_VERSIONS);
    VERCD_LOCK(&self->listening);
    for (guint i = 0; i < self->listeners->len; i++)
        g_array_index(self->listeners, Listener, i)
            .call(versions, g_array_index(self->listeners, Listener, i).data);
    return true;
}

/* Applies entries until one cannot be read. VERCD_ERROR_NOT_FOUND is the end of the log. */
static void apply_rest(VercdMeta *self, GError **error)
{
    g_autoptr(VercdFeed) feed = vercd_feed_new(self->store, self->tip.number + 1);
    for (;;) {
        g_autoptr(VercdLogEntry) entry = vercd_feed_next(feed, error);
        if (entry == NULL || !apply_entry(self, entry, error))
            return;
    }
}

/* With nothing new to chain onto the tip, only the tip itself shows that the store is the same. */
static bool check_tip(VercdMeta *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    VercdTip start = {0};
    g_autoptr(VercdLogEntry) entry =
        self->tip.number > 0 ? vercd_log_read(self->store, self->tip.number, &problem) : NULL;
    if (self->tip.number == 0)
        vercd_log_read_header(self->store, &start, &problem);
    if (!vercd_allow_absent(error, &problem))
        return false;
    if (entry ? strcmp(entry->hash.text, self->tip.hash.text) == 0
              : strcmp(start.store.text, self->tip.store.text) == 0)
        return true;
    return vercd_fail(error, VERCD_ERROR_DIVERGED,
                      "%s no longer has the history that this machine read from it (%" PRIu64
                      " entries), so it was restored from a backup, emptied or replaced. " REJOIN,
                      self->store->url, self->tip.number);
}

/* At the start, and after an outage or an absence: that the store's format is still one that this
 * program reads, and that the log has no hole. A machine that took a lost entry for the end of the
 * log would write into it. */
static bool inspect_store(VercdMeta *self, GError **error)
{
    bool more = false;
    if (!vercd_log_read_header(self->store, &(VercdTip){0}, error) ||
        !(self->tip.is_replica ||
          vercd_log_goes_past(self->store, self->tip.number + 1, &more, error)))
        return false;
    g_autoptr(GError) problem = NULL;
    G_GNUC_UNUSED g_autoptr(VercdLogEntry) next =
        more ? vercd_log_read(self->store, self->tip.number + 1, &problem) : NULL;
    g_autofree char *key = vercd_log_key(self->tip.number + 1);
    if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail(error, VERCD_ERROR_DAMAGED,
                          "%s is missing from %s, though later entries are there; restore it from "
                          "a backup or a replica",
                          key, self->store->url);
    self->inspected = problem == NULL;
    return problem == NULL || vercd_propagate(error, &problem);
}

static bool follow(VercdMeta *self, GError **error)
{
    uint64_t before = self->tip.number;
    g_autoptr(GError) problem = NULL;
    apply_rest(self, &problem);
    if (!vercd_allow_absent(error, &problem))
        return false;
    return (self->tip.number > before || check_tip(self, error)) &&
           (self->inspected || inspect_store(self, error));
}

/* Call with `following` held. An outcome since `asked` serves: a success that started after it, or
 * a failure that ended after it, so that callers do not queue up behind a store that is down. */
static bool catch_up_since(VercdMeta *self, double asked, GError **error)
{
    if (self->problem ? self->finished <= asked : self->started <= asked) {
        double started = vercd_now();
        GError *problem = NULL;
        if (self->problem != NULL || started - self->finished > ABSENCE_SECONDS)
            self->inspected = false;
        /* Whatever is missing from the store, it must not read as a version that is absent. */
        if (!follow(self, &problem) && vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
            problem->code = VERCD_ERROR_DAMAGED;
        VERCD_LOCK(&self->lock);
        g_clear_error(&self->problem);
        self->problem = problem;
        self->started = started;
        self->finished = vercd_now();
    }
    return vercd_meta_check_health(self, error);
}

bool vercd_meta_catch_up(VercdMeta *self, GError **error)
{
    double asked = vercd_now();
    VERCD_LOCK(&self->following);
    return catch_up_since(self, asked, error);
}

bool vercd_meta_check_health(VercdMeta *self, GError **error)
{
    VERCD_LOCK(&self->lock);
    return vercd_check_kept(self->problem, error);
}

static bool remember(VercdMeta *self, const char *key, json_t *record, GError **error)
{
    g_autoptr(VercdChanges) changes = vercd_changes_new(self->catalog);
    vercd_changes_put(changes, VERCD_TABLE_STATE, key, record);
    return vercd_changes_write(changes, error);
}

static bool probe(VercdMeta *self, GError **error)
{
    if (!self->probed)
        self->probed =
            vercd_store_probe(self->store, error) && remember(self, "probed", json_object(), error);
    return self->probed;
}

bool vercd_meta_prepare_to_write(VercdMeta *self, GError **error)
{
    if (vercd_meta_tip(self).is_replica)
        return vercd_fail(
            error, VERCD_ERROR_DENIED,
            "%s is a replica, which is read-only; register and build in the main store",
            self->store->url);
    return probe(self, error);
}

typedef enum {
    COMMITTED,
    LOST,
    FAILED
} Attempt;

static Attempt write_entry(VercdMeta *self, const VercdLogEntry *entry, GError **error)
{
    g_autofree char *key = vercd_log_key(self->tip.number + 1);
    g_autoptr(GError) problem = NULL;
    if (vercd_store_create(self->store, key, entry->stored, &problem))
        return apply_entry(self, entry, error) ? COMMITTED : FAILED;
    if (!vercd_error_is(problem, VERCD_ERROR_EXISTS) &&
        !vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE)) {
        vercd_propagate(error, &problem);
        return FAILED;
    }

    /* The entry that is there may be this one, from a write whose reply was lost. Its transaction
     * id makes its hash unlike any other's. */
    g_autoptr(GError) unread = NULL;
    g_autoptr(VercdLogEntry) winner = vercd_log_read(self->store, self->tip.number + 1, &unread);
    if (winner == NULL) {
        vercd_error_set(
            error, VERCD_ERROR_UNAVAILABLE,
            "%s; the change may or may not have been recorded, and it is safe to ask again",
            (vercd_error_is(problem, VERCD_ERROR_EXISTS) ? unread : problem)->message);
        return FAILED;
    }
    if (!apply_entry(self, winner, error))
        return FAILED;
    return strcmp(winner->hash.text, entry->hash.text) == 0 ? COMMITTED : LOST;
}

static Attempt try_commit(VercdMeta *self, VercdPlan plan, void *data, GError **error)
{
    double asked = vercd_now();
    VERCD_LOCK(&self->following);
    if (!catch_up_since(self, asked, error))
        return FAILED;
    is_planning = true;
    g_autoptr(json_t) planned = plan(data, error);
    is_planning = false;
    g_autoptr(VercdChanges) trial = vercd_changes_new(self->catalog);
    g_autoptr(json_t) ops = planned ? vercd_rules_vet(trial, planned, error) : NULL;
    if (ops == NULL)
        return FAILED;
    if (json_array_size(ops) == 0)
        return COMMITTED;
    g_autoptr(VercdLogEntry) entry = vercd_meta_prepare_to_write(self, error)
                                         ? vercd_log_entry_new(&self->tip, ops, error)
                                         : NULL;
    return entry && vercd_rules_apply(trial, entry->body, error) ? write_entry(self, entry, error)
                                                                 : FAILED;
}

bool vercd_meta_commit_plan(VercdMeta *self, VercdPlan plan, void *data, GError **error)
{
    /* Each loss is another writer's gain, so the store as a whole always moves on. */
    for (unsigned losses = 0;; losses++) {
        Attempt attempt = try_commit(self, plan, data, error);
        if (attempt != LOST)
            return attempt == COMMITTED;
        vercd_sleep(g_random_double_range(0, 0.002 * MIN(losses, 50)));
    }
}

static json_t *fixed_plan(void *ops, GError **error)
{
    return json_incref(ops);
}

bool vercd_meta_commit(VercdMeta *self, json_t *ops, GError **error)
{
    g_autoptr(json_t) taken = ops;
    return vercd_meta_commit_plan(self, fixed_plan, taken, error);
}

static bool find_or_create_store(VercdMeta *self, GError **error)
{
    if (self->store->is_local && !vercd_make_folder(self->store->url, 0777, error))
        return false;
    g_autoptr(GError) problem = NULL;
    if (vercd_log_read_header(self->store, &self->tip, &problem))
        return true;
    if (!vercd_allow_absent(error, &problem))
        return false;
    return probe(self, error) && vercd_log_create_header(self->store, NULL, error) &&
           vercd_log_read_header(self->store, &self->tip, error);
}

/* "home" is written last: a catalog without it has never seen the whole log, and must not be shown.
 */
static bool join_store(VercdMeta *self, GError **error)
{
    self->home = g_strdup(vercd_random_hex().text);
    if (self->tip.store.text[0] == '\0' && !find_or_create_store(self, error))
        return false;
    if (!vercd_meta_catch_up(self, error))
        return false;
    g_autoptr(VercdChanges) changes = vercd_changes_new(self->catalog);
    put_tip(changes, &self->tip);
    vercd_changes_put(changes, VERCD_TABLE_STATE, "home", json_pack("{ss}", "id", self->home));
    return vercd_changes_write(changes, error);
}

static json_t *find_tree_afresh(void *data, const char *id)
{
    VercdMeta *self = data;
    if (!is_planning)
        vercd_meta_catch_up(self, NULL);
    return vercd_catalog_get(self->catalog, VERCD_TABLE_TREES, id, NULL);
}

VercdMeta *vercd_meta_open(VercdCache *cache, const char *folder, GError **error)
{
    g_autoptr(VercdMeta) self = g_new(VercdMeta, 1);
    *self = (VercdMeta){cache,
                        vercd_cache_store(cache),
                        vercd_catalog_open(folder, error),
                        vercd_trees_new(cache, find_tree_afresh, self),
                        .following = PTHREAD_MUTEX_INITIALIZER,
                        .listening = PTHREAD_MUTEX_INITIALIZER,
                        .listeners = g_array_new(FALSE, FALSE, sizeof(Listener)),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    if (self->catalog == NULL)
        return NULL;
    g_autoptr(VercdChanges) state = vercd_changes_new(self->catalog);
    const json_t *tip = vercd_changes_get(state, VERCD_TABLE_STATE, "tip");
    self->tip = (VercdTip){.number = vercd_json_int(tip, "number"),
                           .is_replica = vercd_json_bool(tip, "replica")};
    g_strlcpy(self->tip.store.text, vercd_json_text(tip, "store"), sizeof self->tip.store.text);
    g_strlcpy(self->tip.hash.text, vercd_json_text(tip, "hash"), sizeof self->tip.hash.text);
    self->home =
        g_strdup(vercd_json_string(vercd_changes_get(state, VERCD_TABLE_STATE, "home"), "id"));
    self->probed = vercd_changes_get(state, VERCD_TABLE_STATE, "probed") != NULL;

    g_autoptr(json_t) replicas =
        vercd_changes_check(state, error)
            ? vercd_catalog_list(self->catalog, VERCD_TABLE_REPLICAS, "", error)
            : NULL;
    if (replicas == NULL)
        return NULL;
    use_replicas(self, replicas);
    return self->home || join_store(self, error) ? g_steal_pointer(&self) : NULL;
}

void vercd_meta_free(VercdMeta *self)
{
    vercd_trees_free(self->trees);
    g_clear_pointer(&self->catalog, vercd_catalog_free);
    g_array_unref(self->listeners);
    g_clear_error(&self->problem);
    g_free(self->home);
    g_free(self);
}

VercdCache *vercd_meta_cache(VercdMeta *self)
{
    return self->cache;
}

VercdCatalog *vercd_meta_catalog(VercdMeta *self)
{
    return self->catalog;
}

VercdTip vercd_meta_tip(VercdMeta *self)
{
    VERCD_LOCK(&self->lock);
    return self->tip;
}

const char *vercd_meta_home(VercdMeta *self)
{
    return self->home;
}

bool vercd_meta_made_claim(VercdMeta *self, const json_t *claim)
{
    /* Machines that were started from one disk image have the same home. */
    g_autofree char *writer = vercd_log_writer();
    return vercd_json_is(claim, "home", self->home) && vercd_json_is(claim, "by", writer);
}

void vercd_meta_listen(VercdMeta *self, VercdListener listener, void *data)
{
    VERCD_LOCK(&self->listening);
    g_array_append_vals(self->listeners, &(Listener){listener, data}, 1);
}

void vercd_meta_stop_listening(VercdMeta *self, void *data)
{
    VERCD_LOCK(&self->listening);
    for (guint i = self->listeners->len; i-- > 0;)
        if (g_array_index(self->listeners, Listener, i).data == data)
            g_array_remove_index(self->listeners, i);
}

VercdTree *vercd_meta_open_tree(VercdMeta *self, const char *id, VercdWait wait, GError **error)
{
    g_autoptr(json_t) record = vercd_catalog_get(self->catalog, VERCD_TABLE_TREES, id, error);
    return record ? vercd_tree_open(self->trees, record, wait, error) : NULL;
}
