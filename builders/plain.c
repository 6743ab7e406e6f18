#include "builders/plain.h"

#include "base/sync.h"
#include "builders/items.h"
#include "builders/source.h"
#include "meta/export.h"
#include "meta/version.h"

#define FILES "files"
/* Written last, with the listing of FILES. */
#define WHOLE "whole"
#define BEAT_SECONDS 10.0
#define LOOK_SECONDS 0.5
#define COPY_LIMIT 1000000

typedef struct {
    const VercdWorkshop *workshop;
    VercdStore *store;
    VercdTree *tree;
    const char *item;
    const char *group; /* holds the copies, numbered from 1; only the last is looked at */
    VercdProgress *progress;
} Copies;

void vercd_plain_free(VercdPlain *self)
{
    g_clear_pointer(&self->stage, vercd_stage_free);
    g_free(self->url);
    g_free(self);
}

double vercd_plain_interval(const VercdWorkshop *workshop)
{
    return MIN(BEAT_SECONDS, workshop->claim_timeout / 6);
}

bool vercd_plain_check(const VercdWorkshop *workshop, const VercdPlain *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdNode) top = vercd_source_list(workshop->remotes, self->url, NULL, &problem);
    if (top == NULL && !vercd_error_is(problem, VERCD_ERROR_INVALID))
        return vercd_propagate(error, &problem);
    VercdHash now = top ? vercd_node_seal(top) : (VercdHash){0};
    return vercd_hash_equal(&now, &self->listing) ||
           vercd_fail(error, VERCD_ERROR_CHANGED, "the files in %s changed", self->url);
}

/* A pinned tree's id is that of its listing. Another machine cannot be given a URL's options. */
static VercdPlain *find_in_place(const VercdWorkshop *workshop, const json_t *version,
                                 VercdTree *tree)
{
    g_autoptr(json_t) recipe = vercd_version_recipe(workshop->meta, version, VERCD_FETCH, NULL);
    const json_t *source = json_object_get(recipe, "source");
    g_autoptr(VercdPlain) self = g_new(VercdPlain, 1);
    *self = (VercdPlain){g_strdup(vercd_json_text(source, "url")), vercd_tree_info(tree)->id};
    return vercd_json_bool(source, "pinned") && self->url[0] != '/' &&
                   strchr(self->url, '?') == NULL && vercd_plain_check(workshop, self, NULL)
               ? g_steal_pointer(&self)
               : NULL;
}

/* Takes stage. */
static VercdPlain *new_copy(const Copies *copies, VercdStage *stage)
{
    g_autofree char *key = vercd_stage_key(stage, FILES);
    VercdPlain *self = g_new(VercdPlain, 1);
    *self = (VercdPlain){vercd_store_join_url(copies->store->url, key), .stage = stage};
    return self;
}

/* Waits while somebody is making the copy. NULL with no error if it will not be whole. */
static GBytes *await_whole(const Copies *copies, const char *folder, GError **error)
{
    g_autofree char *key = g_build_filename(folder, WHOLE, NULL), *last = NULL;
    g_autoptr(GError) problem = NULL;
    for (double changed = vercd_now(); vercd_now() - changed < copies->workshop->claim_timeout;) {
        GBytes *whole = vercd_store_get(copies->store, key, sizeof(VercdHex), &problem);
        if (whole != NULL)
            return whole;
        if (!vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
            break;
        g_clear_error(&problem);
        char *pulse = vercd_stage_pulse(copies->store, folder, &problem);
        if (pulse == NULL)
            break;
        if (last == NULL)
            vercd_progress_begin(copies->progress, 0, "", "Waiting for a copy of an input");
        if (g_strcmp0(pulse, last) != 0)
            changed = vercd_now();
        g_free(last);
        last = pulse;
        if (!vercd_progress_add(copies->progress, 0, error))
            return NULL;
        vercd_sleep(LOOK_SECONDS);
    }
    if (problem != NULL && !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) &&
        !vercd_error_is(problem, VERCD_ERROR_DAMAGED))
        vercd_propagate(error, &problem);
    return NULL;
}

/* NULL with no error if it is not, or no longer, a right copy. */
static VercdPlain *use_copy(const Copies *copies, const char *folder, GError **error)
{
    g_autoptr(GBytes) whole = await_whole(copies, folder, error);
    if (whole == NULL || g_bytes_get_size(whole) == 0)
        return NULL;
    g_autofree char *text = g_strndup(g_bytes_get_data(whole, NULL), g_bytes_get_size(whole));
    g_autoptr(VercdPlain) self = new_copy(
        copies, vercd_stage_hold(copies->store, folder, vercd_plain_interval(copies->workshop)));
    if (!vercd_unhex(text, &self->listing, sizeof self->listing))
        return NULL;
    g_autoptr(GError) problem = NULL;
    if (vercd_plain_check(copies->workshop, self, &problem))
        return g_steal_pointer(&self);
    if (!vercd_error_is(problem, VERCD_ERROR_CHANGED))
        vercd_propagate(error, &problem);
    return NULL;
}

/* Whether the listing has the files that were written, by path and size, and no other. */
static bool has_just(VercdNode *top, json_t *written)
{
    const char *key = NULL;
    json_t *size = NULL;
    json_object_foreach (written, key, size) {
        const VercdNode *node = vercd_node_find(top, key);
        if (node == NULL || node->pin == NULL || node->size != (uint64_t)json_integer_value(size))
            return false;
    }
    g_autoptr(GPtrArray) nodes = vercd_node_flatten(top, NULL);
    size_t files = 0;
    for (guint i = 0; i < nodes->len; i++)
        files += ((VercdNode *)nodes->pdata[i])->pin != NULL;
    return files == json_object_size(written);
}

static bool fill_copy(const Copies *copies, VercdPlain *self, GError **error)
{
    g_autofree char *files = vercd_stage_key(self->stage, FILES),
                    *key = vercd_stage_key(self->stage, WHOLE);
    g_auto(VercdEntry) entry = {0};
    if (!(copies->item ? vercd_items_entry(copies->tree, copies->item, &entry, error)
                       : vercd_tree_at(copies->tree, 0, &entry, VERCD_FETCH, error)))
        return false;
    g_autoptr(json_t) written =
        vercd_export_entry(copies->tree, &entry, copies->store, files,
                           copies->item ? copies->item : "", copies->progress, error);
    g_autoptr(VercdNode) top =
        written ? vercd_source_list(copies->workshop->remotes, self->url, NULL, error) : NULL;
    if (top == NULL)
        return false;
    if (!has_just(top, written))
        return vercd_fail(error, VERCD_ERROR_CHANGED,
                          "%s does not list the files that were just written to it", self->url);
    self->listing = vercd_node_seal(top);
    VercdHex listing = vercd_hash_hex(self->listing);
    g_autoptr(GBytes) whole = g_bytes_new(listing.text, strlen(listing.text));
    return vercd_store_replace(copies->store, key, whole, error);
}

/* NULL with no error if somebody else got that number. */
static VercdPlain *make_copy(const Copies *copies, const char *folder, GError **error)
{
    g_autoptr(GError) problem = NULL;
    VercdStage *stage =
        vercd_stage_create(copies->store, folder, vercd_plain_interval(copies->workshop), &problem);
    if (stage == NULL) {
        if (!vercd_error_is(problem, VERCD_ERROR_EXISTS))
            vercd_propagate(error, &problem);
        return NULL;
    }
    g_autoptr(VercdPlain) self = new_copy(copies, stage);
    if (fill_copy(copies, self, error))
        return g_steal_pointer(&self);
    vercd_stage_discard(g_steal_pointer(&self->stage));
    return NULL;
}

typedef struct {
    size_t prefix;
    guint64 last;
} Numbers;

static bool note_number(const VercdStoreItem *item, void *data, GError **error)
{
    Numbers *numbers = data;
    guint64 number =
        g_ascii_strtoull(item->key + MIN(numbers->prefix, strlen(item->key)), NULL, 10);
    if (number < COPY_LIMIT)
        numbers->last = MAX(numbers->last, number);
    return true;
}

static VercdPlain *find_or_make_copy(const Copies *copies, GError **error)
{
    Numbers numbers = {strlen(copies->group) + 1};
    if (!vercd_store_list(copies->store, copies->group, note_number, &numbers, error))
        return NULL;
    g_autoptr(GError) problem = NULL;
    VercdPlain *self = NULL;
    for (guint64 number = MAX(numbers.last, 1); self == NULL && problem == NULL; number++) {
        g_autofree char *folder = g_strdup_printf("%s/%" G_GUINT64_FORMAT, copies->group, number);
        if (number > numbers.last)
            self = make_copy(copies, folder, &problem);
        if (self == NULL && problem == NULL)
            self = use_copy(copies, folder, &problem);
    }
    if (self == NULL)
        vercd_propagate(error, &problem);
    return self;
}

VercdPlain *vercd_plain_open(const VercdWorkshop *workshop, const char *ref, const char *item,
                             bool only_copy, VercdProgress *progress, GError **error)
{
    g_autoptr(json_t) version = vercd_version_get(workshop->meta, ref, error);
    g_autoptr(VercdTree) tree =
        version ? vercd_version_tree(workshop->meta, version, VERCD_FETCH, error) : NULL;
    if (tree == NULL)
        return NULL;
    /* A run's key covers its item alone, so it must not be shown the others. */
    VercdPlain *self = only_copy || item ? NULL : find_in_place(workshop, version, tree);
    if (self != NULL)
        return self;
    g_autofree char *group = g_strdup_printf(
        VERCD_STAGING "/%s%s%.32s", vercd_hash_hex(vercd_tree_info(tree)->id).text, item ? "-" : "",
        item ? vercd_hash_hex(vercd_hash(item, strlen(item))).text : "");
    self =
        find_or_make_copy(&(Copies){workshop, vercd_cache_store(vercd_meta_cache(workshop->meta)),
                                    tree, item, group, progress},
                          error);
    if (self == NULL)
        g_prefix_error(error, "cannot give %s a URL: ", ref);
    return self;
}
