#include "meta/stage.h"

#include "base/sync.h"
#include "store/clear.h"

/* Written once, and removed before all else. */
#define STARTED "started"
#define ALIVE "alive"
#define ID_DIGITS (2 * sizeof(VercdHash))

struct VercdStage {
    VercdStore *store;
    char *folder;
    VercdTicker *ticker;
};

static GBytes *new_token(void)
{
    return g_bytes_new_take(g_strdup(vercd_random_hex().text), 32);
}

char *vercd_stage_key(const VercdStage *self, const char *name)
{
    return g_build_filename(self->folder, name, NULL);
}

static void beat(void *data)
{
    const VercdStage *self = data;
    g_autofree char *key = vercd_stage_key(self, ALIVE);
    g_autoptr(GBytes) token = new_token();
    vercd_store_replace(self->store, key, token, NULL);
}

VercdStage *vercd_stage_hold(VercdStore *store, const char *folder, double interval)
{
    VercdStage *self = g_new(VercdStage, 1);
    *self = (VercdStage){store, g_strdup(folder)};
    beat(self);
    self->ticker = vercd_ticker_new("stage", interval, beat, self);
    return self;
}

VercdStage *vercd_stage_create(VercdStore *store, const char *folder, double interval,
                               GError **error)
{
    g_autofree char *key = g_build_filename(folder, STARTED, NULL);
    g_autoptr(GBytes) token = new_token();
    return vercd_store_create(store, key, token, error) ? vercd_stage_hold(store, folder, interval)
                                                        : NULL;
}

void vercd_stage_free(VercdStage *self)
{
    g_clear_pointer(&self->ticker, vercd_ticker_free);
    g_free(self->folder);
    g_free(self);
}

static bool remove_folder(VercdStore *store, const char *folder, GError **error)
{
    g_autofree char *key = g_build_filename(folder, STARTED, NULL),
                    *group = g_path_get_dirname(folder);
    /* HDFS removes the group only if it is empty. */
    return vercd_store_remove(store, key, error) && vercd_store_clear(store, folder, error) &&
           vercd_store_remove(store, group, error);
}

void vercd_stage_discard(VercdStage *self)
{
    g_clear_pointer(&self->ticker, vercd_ticker_free);
    g_autoptr(GError) problem = NULL;
    if (!remove_folder(self->store, self->folder, &problem))
        g_message("left for 'vercd gc': %s", problem->message);
    vercd_stage_free(self);
}

static bool check_started(VercdStore *store, const char *folder, GError **error)
{
    g_autofree char *key = g_build_filename(folder, STARTED, NULL);
    return vercd_store_size(store, key, &(uint64_t){0}, error);
}

bool vercd_stage_check(const VercdStage *self, GError **error)
{
    return check_started(self->store, self->folder, error);
}

static bool note_tag(const VercdStoreItem *item, void *tag, GError **error)
{
    *(char **)tag = g_strdup(item->tag);
    return true;
}

char *vercd_stage_pulse(VercdStore *store, const char *folder, GError **error)
{
    if (!check_started(store, folder, error))
        return NULL;
    g_autofree char *key = g_build_filename(folder, ALIVE, NULL), *tag = NULL;
    g_autoptr(GError) problem = NULL;
    if (vercd_store_stat(store, key, note_tag, (void *)&tag, &problem) ||
        vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return g_strdup(tag ? tag : "");
    vercd_propagate(error, &problem);
    return NULL;
}

typedef struct {
    json_t *folders; /* by key: {"mtime", "bytes", "tree"} */
    VercdProgress *progress;
} Survey;

/* Whatever lies in another group than vercd would make is somebody else's, and is left. */
static bool note_item(const VercdStoreItem *item, void *data, GError **error)
{
    const Survey *survey = data;
    g_auto(GStrv) parts = g_strsplit(item->key, "/", 4);
    if (g_strv_length(parts) < (item->is_folder ? 3U : 4U) || !g_ascii_isxdigit(parts[2][0]))
        return true;
    g_autofree char *tree = g_strndup(parts[1], ID_DIGITS),
                    *key = g_strjoin("/", parts[0], parts[1], parts[2], NULL);
    bool is_copy = vercd_unhex(tree, &(VercdHash){0}, sizeof(VercdHash));
    if (!is_copy && strcmp(parts[1], VERCD_STAGING_RUNS) != 0)
        return true;
    const json_t *seen = json_object_get(survey->folders, key);
    json_object_set_new(survey->folders, key,
                        json_pack("{sI sI ss*}", "mtime",
                                  (json_int_t)MAX(item->mtime, vercd_json_int(seen, "mtime")),
                                  "bytes", (json_int_t)item->size + vercd_json_int(seen, "bytes"),
                                  "tree", is_copy ? tree : NULL));
    return vercd_progress_add(survey->progress, 1, error);
}

bool vercd_stage_sweep(VercdMeta *meta, int64_t before, const json_t *dead, bool dry_run,
                       uint64_t *bytes, VercdProgress *progress, GError **error)
{
    VercdStore *store = vercd_cache_store(vercd_meta_cache(meta));
    if (store->is_local)
        return true;
    g_autoptr(json_t) folders = json_object();
    vercd_progress_begin(progress, 0, "files", "Clearing staged files");
    /* In this order, so that the catalog is no older than any copy. */
    if (!vercd_store_list(store, VERCD_STAGING, note_item, &(Survey){folders, progress}, error) ||
        !vercd_meta_catch_up(meta, error))
        return false;
    const char *key = NULL;
    json_t *folder = NULL;
    json_object_foreach (folders, key, folder) {
        const char *tree = vercd_json_string(folder, "tree");
        if (vercd_json_int(folder, "mtime") >= before &&
            (tree == NULL ||
             (vercd_catalog_has(vercd_meta_catalog(meta), VERCD_TABLE_TREES, tree) &&
              !vercd_json_contains(dead, tree))))
            continue;
        if (!vercd_progress_add(progress, 0, error) ||
            (!dry_run && !remove_folder(store, key, error)))
            return false;
        *bytes += vercd_json_int(folder, "bytes");
    }
    return true;
}
