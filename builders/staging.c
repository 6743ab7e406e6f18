#include "builders/staging.h"

#include "builders/plain.h"
#include "builders/source.h"
#include "builders/spec.h"

#define OUT "out"
#define FETCH_THREADS 16

struct VercdStaging {
    const VercdWorkshop *workshop;
    VercdStore *store;
    GPtrArray *inputs; /* of VercdPlain */
    VercdStage *stage; /* holds the output; NULL if that is a built version */
    json_t *variables;
};

static void set_url(VercdStaging *self, const char *variable, VercdStore *store, const char *key)
{
    g_autofree char *url = vercd_store_plain_url(store, key);
    vercd_json_set_string(self->variables, variable, url);
}

/* Takes plain, which may be NULL. */
static bool add_input(VercdStaging *self, const char *variable, VercdPlain *plain, GError **error)
{
    if (plain == NULL)
        return false;
    g_ptr_array_add(self->inputs, plain);
    g_autofree char *key = NULL;
    VercdStore *store = vercd_remotes_locate(self->workshop->remotes, plain->url, &key, error);
    if (store != NULL)
        set_url(self, variable, store, key);
    return store != NULL;
}

VercdStaging *vercd_staging_open(const VercdWorkshop *workshop, const json_t *recipe,
                                 const char *item, bool only_copies, VercdProgress *progress,
                                 GError **error)
{
    VercdStore *store = vercd_cache_store(vercd_meta_cache(workshop->meta));
    if (store->is_local)
        return vercd_fail_null(
            error, VERCD_ERROR_UNSUPPORTED,
            "'urls' needs a store in S3 or HDFS, and %s is a folder; remove that "
            "key, and the command gets folders instead",
            store->url);
    g_autoptr(VercdStaging) self = g_new(VercdStaging, 1);
    *self = (VercdStaging){workshop, store,
                           g_ptr_array_new_with_free_func((GDestroyNotify)vercd_plain_free),
                           .variables = json_object()};
    if (!vercd_meta_prepare_to_write(workshop->meta, error))
        return NULL;
    const char *alias = NULL;
    json_t *ref = NULL;
    json_object_foreach (json_object_get(recipe, "inputs"), alias, ref) {
        g_autofree char *variable = vercd_spec_variable("VERCD_IN_", alias);
        if (!add_input(self, variable,
                       vercd_plain_open(workshop, json_string_value(ref),
                                        vercd_json_is(recipe, "each", alias) ? item : NULL,
                                        only_copies, progress, error),
                       error))
            return NULL;
    }
    g_autofree char *folder =
        g_build_filename(VERCD_STAGING, VERCD_STAGING_RUNS, vercd_random_hex().text, NULL);
    self->stage = vercd_stage_create(store, folder, vercd_plain_interval(workshop), error);
    if (self->stage == NULL)
        return NULL;
    g_autofree char *key = vercd_stage_key(self->stage, OUT);
    set_url(self, "VERCD_OUT", store, key);
    return g_steal_pointer(&self);
}

bool vercd_staging_open_built(VercdStaging *self, const char *ref, VercdProgress *progress,
                              GError **error)
{
    g_clear_pointer(&self->stage, vercd_stage_discard);
    return add_input(self, "VERCD_OUT",
                     vercd_plain_open(self->workshop, ref, NULL, true, progress, error), error);
}

void vercd_staging_free(VercdStaging *self)
{
    g_clear_pointer(&self->stage, vercd_stage_discard);
    g_ptr_array_unref(self->inputs);
    json_decref(self->variables);
    g_free(self);
}

json_t *vercd_staging_variables(const VercdStaging *self)
{
    return self->variables;
}

typedef struct {
    VercdRemotes *remotes;
    GPtrArray *nodes, *paths;
    uint64_t bytes;
    VercdProgress *progress;
} Fetching;

/* Makes the folders, and notes the files. */
static bool lay_out(Fetching *fetching, const VercdNode *folder, const char *path, GError **error)
{
    if (!vercd_make_folder(path, 0777, error))
        return false;
    g_autoptr(GPtrArray) children = vercd_node_children(folder);
    for (guint i = 0; i < children->len; i++) {
        VercdNode *child = children->pdata[i];
        g_autofree char *below = g_build_filename(path, child->name, NULL);
        if (child->type == VERCD_FOLDER) {
            if (!lay_out(fetching, child, below, error))
                return false;
            continue;
        }
        fetching->bytes += child->size;
        g_ptr_array_add(fetching->nodes, child);
        g_ptr_array_add(fetching->paths, g_steal_pointer(&below));
    }
    return true;
}

static bool fetch_file(size_t index, void *data, GError **error)
{
    const Fetching *fetching = data;
    const VercdNode *node = fetching->nodes->pdata[index];
    return vercd_source_fetch(fetching->remotes, node->pin, fetching->paths->pdata[index],
                              fetching->progress, error);
}

/* A listing does not show a file of that very name. */
static bool check_not_a_file(const VercdStaging *self, const char *key, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (vercd_store_size(self->store, key, &(uint64_t){0}, &problem))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "its command made VERCD_OUT a file; put the output below that URL");
    return vercd_allow_absent(error, &problem);
}

static bool fetch_output(const VercdStaging *self, const char *out, VercdProgress *progress,
                         GError **error)
{
    g_autofree char *key = vercd_stage_key(self->stage, OUT),
                    *url = vercd_store_join_url(self->store->url, key);
    g_autoptr(VercdNode) top =
        check_not_a_file(self, key, error)
            ? vercd_source_list(self->workshop->remotes, url, progress, error)
            : NULL;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new(), paths = g_ptr_array_new_with_free_func(g_free);
    Fetching fetching = {self->workshop->remotes, nodes, paths, 0, progress};
    if (top == NULL || !vercd_remove_tree(out, error) || !lay_out(&fetching, top, out, error))
        return false;
    /* A command that takes the URL for a path succeeds, and leaves its work among its code. */
    if (nodes->len == 0)
        return vercd_stage_check(self->stage, error) &&
               vercd_fail(
                   error, VERCD_ERROR_INVALID,
                   "its command exited with status 0, but left no file under VERCD_OUT; with "
                   "'urls' that is a URL, not a path, so write to it with a client of S3 or "
                   "HDFS");
    vercd_progress_begin(progress, fetching.bytes, "bytes", "Fetching the output");
    g_autoptr(GError) problem = NULL;
    if (vercd_parallel(nodes->len, FETCH_THREADS, fetch_file, &fetching, &problem) &&
        vercd_plain_check(self->workshop, &(VercdPlain){url, vercd_node_seal(top)}, &problem) &&
        vercd_stage_check(self->stage, &problem))
        return true;
    if (!vercd_error_is(problem, VERCD_ERROR_CHANGED) && !vercd_allow_absent(error, &problem))
        return false;
    return vercd_fail(error, VERCD_ERROR_CHANGED,
                      "its output changed after its command had ended; make the command wait for "
                      "the job that it starts");
}

bool vercd_staging_finish(VercdStaging *self, const char *out, VercdProgress *progress,
                          GError **error)
{
    for (guint i = 0; i < self->inputs->len; i++)
        if (!vercd_plain_check(self->workshop, self->inputs->pdata[i], error)) {
            g_prefix_error(error, "cannot vouch for what its command read: ");
            return false;
        }
    return out == NULL || self->stage == NULL || fetch_output(self, out, progress, error);
}
