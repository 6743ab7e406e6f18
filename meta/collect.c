#include "meta/collect.h"

#include "base/sync.h"
#include "base/work.h"
#include "meta/repack.h"
#include "meta/stage.h"

/* The most names in one entry. */
#define BATCH 20000
#define THREADS 16
/* Heartbeats, probes and drafts are not in the log, so only their age protects them. */
#define LEAST_LITTER_AGE 3600

typedef struct {
    VercdMeta *meta;
    VercdStore *store;
    VercdProgress *progress;
    double young; /* a time: what was written later is young */
    VercdMarks *marks;
    json_t *listed;    /* by id: {"key", "size", "mtime"} */
    json_t *committed; /* as keys; see vercd_marks_add_committed */
    json_t *doomed;    /* records of listed, to be deleted */
    uint64_t swept;    /* bytes of drafts and staged files */
    bool is_finished;  /* the last plan had nothing left to condemn */
} Collection;

static void clear_collection(Collection *self)
{
    g_clear_pointer(&self->marks, vercd_marks_free);
    json_decref(self->listed);
    json_decref(self->committed);
    json_decref(self->doomed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Collection, clear_collection)

/* Whatever has another name than vercd would give it is somebody else's, and is left. */
static bool note_object(const VercdStoreItem *item, void *data, GError **error)
{
    Collection *self = data;
    g_autofree char *id = g_path_get_basename(item->key);
    VercdObjectId object;
    g_autofree char *key =
        vercd_unhex(id, &object, sizeof object) ? vercd_object_key(&object) : NULL;
    if (!item->is_folder && g_strcmp0(key, item->key) == 0)
        json_object_set_new(self->listed, id,
                            json_pack("{ss sI sI}", "key", key, "size", (json_int_t)item->size,
                                      "mtime", (json_int_t)item->mtime));
    return vercd_progress_add(self->progress, 1, error);
}

static bool survey(Collection *self, GError **error)
{
    json_object_clear(self->listed);
    g_clear_pointer(&self->marks, vercd_marks_free);
    vercd_progress_begin(self->progress, 0, "objects", "Listing the store");
    if (vercd_store_list(self->store, "objects", note_object, self, error) &&
        vercd_meta_catch_up(self->meta, error))
        self->marks = vercd_marks_make(self->meta, self->progress, error);
    if (self->marks != NULL)
        vercd_marks_add_committed(self->marks, self->committed);
    return self->marks != NULL;
}

static bool is_condemned(const Collection *self, const char *id)
{
    g_autoptr(json_t) record =
        vercd_catalog_get(vercd_meta_catalog(self->meta), VERCD_TABLE_CONDEMNED, id, NULL);
    return record != NULL;
}

typedef enum {
    KEPT,
    REPACKED,
    SPARED,
    REMOVED,
    FATE_COUNT
} Fate;
static const char *const FATES[FATE_COUNT] = {"kept", "repacked", "spared", "removed"};

static Fate fate_of(Collection *self, const char *id, const json_t *object)
{
    uint64_t needed = vercd_marks_needed(self->marks, id);
    if (needed > 0)
        return 2 * needed < (uint64_t)vercd_json_int(object, "size") &&
                       !vercd_marks_is_fixed(self->marks, id) &&
                       !vercd_catalog_has(vercd_meta_catalog(self->meta), VERCD_TABLE_DAMAGED, id)
                   ? REPACKED
                   : KEPT;
    return (double)vercd_json_int(object, "mtime") > self->young &&
                   json_object_get(self->committed, id) == NULL && !is_condemned(self, id)
               ? SPARED
               : REMOVED;
}

/* Those of the listed objects that have this fate, by id. */
static json_t *select_objects(Collection *self, Fate fate)
{
    json_t *chosen = json_object(), *object = NULL;
    const char *id = NULL;
    json_object_foreach (self->listed, id, object)
        if (fate_of(self, id, object) == fate)
            json_object_set(chosen, id, object);
    return chosen;
}

static json_int_t sum_sizes(json_t *objects)
{
    json_int_t bytes = 0;
    const char *id = NULL;
    json_t *object = NULL;
    json_object_foreach (objects, id, object)
        bytes += vercd_json_int(object, "size");
    return bytes;
}

static void tally(json_t *report, Fate fate, json_t *objects)
{
    json_object_set_new(report, FATES[fate],
                        json_pack("{sI sI}", "objects", (json_int_t)json_object_size(objects),
                                  "bytes", sum_sizes(objects)));
}

/* Moves names to op[key] while there is room. Takes names. */
static void fill(json_t *op, const char *key, json_t *names, size_t *room)
{
    while (json_array_size(names) > *room)
        json_array_remove(names, json_array_size(names) - 1);
    *room -= json_array_size(names);
    json_object_set_new(op, key, names);
}

/* Items go before their trees, and trees before their objects, so that the catalog never has a
 * record whose bytes may be gone. */
static json_t *plan_condemnation(void *data, GError **error)
{
    Collection *self = data;
    if (!vercd_marks_update(self->marks, error))
        return NULL;
    g_autoptr(json_t) op = json_pack("{ss sI}", "op", "collect", "after",
                                     (json_int_t)vercd_meta_tip(self->meta).number),
                      removed = select_objects(self, REMOVED);
    json_t *fresh = json_array(), *object = NULL;
    const char *id = NULL;
    json_array_clear(self->doomed);
    json_object_foreach (removed, id, object) {
        if (is_condemned(self, id))
            json_array_append(self->doomed, object);
        else
            json_array_append_new(fresh, json_string(id));
    }
    size_t room = BATCH;
    fill(op, "items", vercd_marks_dead_items(self->marks), &room);
    fill(op, "trees", vercd_marks_dead_trees(self->marks), &room);
    fill(op, "objects", fresh, &room);
    self->is_finished = room == BATCH;
    return self->is_finished ? json_array() : json_pack("[O]", op);
}

static bool remove_one(size_t index, void *data, GError **error)
{
    const Collection *self = data;
    return vercd_store_remove(self->store,
                              vercd_json_text(json_array_get(self->doomed, index), "key"), error) &&
           vercd_progress_add(self->progress, 1, error);
}

static bool remove_doomed(Collection *self, GError **error)
{
    vercd_progress_begin(self->progress, json_array_size(self->doomed), "objects", "Removing");
    return vercd_parallel(json_array_size(self->doomed), THREADS, remove_one, self, error);
}

static double litter_time(const Collection *self)
{
    return MIN(self->young, vercd_wall_time() - LEAST_LITTER_AGE);
}

static bool note_litter(const VercdStoreItem *item, void *data, GError **error)
{
    Collection *self = data;
    if (!item->is_folder && (double)item->mtime < self->young)
        json_array_append_new(self->doomed,
                              json_pack("{so}", "key", vercd_json_message(item->key)));
    return true;
}

/* What writers that died have left outside objects/. A builder that lives rewrites its heartbeat
 * every few seconds. */
static bool remove_litter(Collection *self, GError **error)
{
    json_array_clear(self->doomed);
    self->young = litter_time(self);
    return vercd_store_list(self->store, "claims", note_litter, self, error) &&
           vercd_store_list(self->store, "probes", note_litter, self, error) &&
           remove_doomed(self, error) &&
           vercd_store_sweep(self->store, (int64_t)self->young, &self->swept, error);
}

/* Fills in all but "repacked". before is the size of all objects at the start. */
static void finish_report(Collection *self, json_t *report, json_int_t before)
{
    json_int_t freed = before + (json_int_t)self->swept;
    g_autoptr(json_t) kept = select_objects(self, KEPT), sparse = select_objects(self, REPACKED),
                      spared = select_objects(self, SPARED),
                      removed = select_objects(self, REMOVED);
    const char *id = NULL;
    json_t *object = NULL;
    json_object_foreach (sparse, id, object) {
        if (vercd_json_bool(report, "dry_run"))
            freed -= (json_int_t)vercd_marks_needed(self->marks, id);
        else
            json_object_set(kept, id, object);
    }
    tally(report, KEPT, kept);
    tally(report, SPARED, spared);
    tally(report, REMOVED, removed);
    vercd_json_set_int(report, "freed", MAX(freed - sum_sizes(kept) - sum_sizes(spared), 0));
}

/* Another collection may take what this one reads or writes. That leaves only less to remove. */
static bool repack(Collection *self, const json_t *sparse, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (vercd_repack(self->meta, self->marks, sparse, self->progress, &problem))
        return true;
    if (!vercd_error_is(problem, VERCD_ERROR_COLLECTED) && !vercd_allow_absent(error, &problem))
        return false;
    vercd_progress_note(self->progress, "another 'vercd gc' got in first; the rest of the "
                                        "repacking is left to it");
    return true;
}

json_t *vercd_collect(VercdMeta *meta, double min_age, bool dry_run, VercdProgress *progress,
                      GError **error)
{
    g_auto(Collection) self = {meta,
                               vercd_cache_store(vercd_meta_cache(meta)),
                               progress,
                               min_age > 0 ? vercd_wall_time() - min_age : G_MAXDOUBLE,
                               .listed = json_object(),
                               .committed = json_object(),
                               .doomed = json_array()};
    if (((!dry_run || vercd_meta_tip(meta).is_replica) &&
         !vercd_meta_prepare_to_write(meta, error)) ||
        !survey(&self, error)) {
        g_prefix_error(error, "nothing was removed: ");
        return NULL;
    }
    json_int_t before = sum_sizes(self.listed);
    g_autoptr(json_t) report = json_pack("{sb}", "dry_run", dry_run),
                      sparse = select_objects(&self, REPACKED);
    tally(report, REPACKED, sparse);
    if (!dry_run && json_object_size(sparse) > 0 &&
        !(repack(&self, sparse, error) && survey(&self, error))) {
        g_prefix_error(error, "nothing was removed: ");
        return NULL;
    }
    while (!dry_run && !self.is_finished)
        if (!vercd_progress_add(progress, 0, error) ||
            !vercd_meta_commit_plan(meta, plan_condemnation, &self, error))
            return NULL;
    if (!dry_run && !(remove_doomed(&self, error) && remove_litter(&self, error)))
        return NULL;
    g_autoptr(json_t) dead = dry_run ? vercd_marks_dead_trees(self.marks) : NULL;
    if (!vercd_stage_sweep(meta, (int64_t)litter_time(&self), dead, dry_run, &self.swept, progress,
                           error))
        return NULL;
    finish_report(&self, report, before);
    return g_steal_pointer(&report);
}
