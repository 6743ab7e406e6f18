#include "builders/contrast.h"

#include "base/text.h"
#include "builders/lines.h"
#include "meta/content.h"
#include "meta/difference.h"
#include "meta/version.h"

/* Lines are compared in files up to this size, and until they add up to the second. */
#define TEXT_LIMIT (256 * VERCD_KIB)
#define LINES_LIMIT (4 * VERCD_MIB)

/* Fields of a recipe that have a part of their own, or say only where it came from. */
static const char *const APART[] = {"ref",    "git",    "code",   "tree",
                                    "config", "params", "inputs", NULL};

typedef struct {
    const json_t *version;
    json_t *recipe;
    VercdTree *code; /* NULL for data */
} Party;

typedef struct {
    Party before, after;
    json_t *result;
    size_t limit, lines_size;
} Contrast;

static void party_clear(Party *self)
{
    json_decref(self->recipe);
    g_clear_pointer(&self->code, vercd_tree_unref);
}

static void contrast_clear(Contrast *self)
{
    party_clear(&self->before);
    party_clear(&self->after);
    json_decref(self->result);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Contrast, contrast_clear)

static bool party_load(Party *self, VercdMeta *meta, GError **error)
{
    const char *model = vercd_json_string(self->version, "model");
    g_autoptr(json_t) made =
        model ? vercd_version_get(meta, model, error) : json_incref((json_t *)self->version);
    self->recipe = made ? vercd_version_recipe(meta, made, VERCD_FETCH, error) : NULL;
    const char *code = vercd_json_string(self->recipe, "code");
    self->code = code ? vercd_meta_open_tree(meta, code, VERCD_FETCH, error) : NULL;
    return self->recipe != NULL && (code == NULL || self->code != NULL);
}

static json_t *compare_members(json_t *before, json_t *after, const char *const *except)
{
    g_autoptr(json_t) names = json_object();
    json_object_update(names, before);
    json_object_update(names, after);
    json_t *changes = json_array(), *unused = NULL;
    const char *name = NULL;
    json_object_foreach (names, name, unused) {
        json_t *old = json_object_get(before, name), *new = json_object_get(after, name);
        if (!json_equal(old, new) && !(except && g_strv_contains(except, name)))
            json_array_append_new(
                changes, json_pack("{ss sO* sO*}", "name", name, "before", old, "after", new));
    }
    return changes;
}

static json_t *compare_field(const Contrast *self, const char *key)
{
    return compare_members(json_object_get(self->before.recipe, key),
                           json_object_get(self->after.recipe, key), NULL);
}

static bool hold_the_same(const json_t *a, const json_t *b)
{
    return vercd_json_is(a, "tree", vercd_json_string(b, "tree"));
}

static json_t *compare_inputs(const Contrast *self, VercdMeta *meta)
{
    json_t *changes = compare_field(self, "inputs"), *change = NULL;
    size_t index = 0;
    json_array_foreach (changes, index, change) {
        g_autoptr(json_t) old = vercd_version_get(meta, vercd_json_text(change, "before"), NULL),
                          new = vercd_version_get(meta, vercd_json_text(change, "after"), NULL);
        json_object_set_new(change, "same_files", json_boolean(hold_the_same(old, new)));
    }
    return changes;
}

/* *text stays NULL unless the file is small text. A side that has no such file is empty. */
static bool read_text(VercdTree *tree, const VercdEntry *entry, char **text, GError **error)
{
    if (entry == NULL)
        *text = g_strdup("");
    if (entry == NULL || entry->size > TEXT_LIMIT || !vercd_is_file(entry->type))
        return true;
    g_autoptr(GBytes) data = vercd_content_load(tree, entry, error);
    if (data != NULL && g_utf8_validate_len(g_bytes_get_data(data, NULL), entry->size, NULL))
        *text = vercd_text_of(data);
    return data != NULL;
}

static bool add_lines(Contrast *self, json_t *change, const VercdEntry *before,
                      const VercdEntry *after, GError **error)
{
    g_autofree char *old = NULL, *new = NULL;
    if (self->lines_size < LINES_LIMIT && (!read_text(self->before.code, before, &old, error) ||
                                           !read_text(self->after.code, after, &new, error)))
        return false;
    if (old == NULL || new == NULL)
        return true;
    g_autofree char *lines = vercd_lines_compare(old, new, error);
    self->lines_size += lines ? strlen(lines) : 0;
    vercd_json_set_string(change, "lines", lines);
    return lines != NULL;
}

/* entry is left without a name if there is no config. */
static bool find_config(const Party *party, VercdEntry *entry, GError **error)
{
    const char *path = vercd_json_string(party->recipe, "config");
    g_autoptr(GError) problem = NULL;
    if (path == NULL || party->code == NULL ||
        vercd_tree_resolve(party->code, 0, path, entry, &problem))
        return true;
    entry->name = NULL;
    return vercd_allow_absent(error, &problem);
}

static bool compare_config(Contrast *self, GError **error)
{
    g_auto(VercdEntry) old = {0}, new = {0};
    if (!find_config(&self->before, &old, error) || !find_config(&self->after, &new, error))
        return false;
    const char *old_path = vercd_json_string(self->before.recipe, "config"),
               *new_path = vercd_json_string(self->after.recipe, "config");
    if (g_strcmp0(old_path, new_path) == 0 && vercd_hash_equal(&old.id, &new.id))
        return true;
    json_t *change = json_pack("{ss* ss*}", "before", old_path, "after", new_path);
    json_object_set_new(self->result, "config", change);
    return add_lines(self, change, old.name ? &old : NULL, new.name ? &new : NULL, error);
}

static bool add_code(const char *path, const VercdItem *before, const VercdItem *after, void *data,
                     GError **error)
{
    Contrast *self = data;
    const json_t *config = json_object_get(self->result, "config");
    if ((before == NULL || vercd_json_is(config, "before", path)) &&
        (after == NULL || vercd_json_is(config, "after", path)))
        return true;
    json_t *change = vercd_difference_add(json_object_get(self->result, "code"), self->limit, path,
                                          before, after);
    return change == NULL || add_lines(self, change, before ? before->entry : NULL,
                                       after ? after->entry : NULL, error);
}

static bool compare_files(const Contrast *self, VercdMeta *meta, VercdProgress *progress,
                          GError **error)
{
    const json_t *versions[] = {self->before.version, self->after.version};
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
        if (!vercd_version_is_built(versions[i]) || !vercd_version_is_kept(versions[i])) {
            json_object_set_new(
                self->result, "files_unknown",
                json_sprintf("%s is %s", vercd_json_text(versions[i], "ref"),
                             vercd_version_is_kept(versions[i]) ? "not built" : "retired"));
            return true;
        }
    g_autoptr(VercdTree) old = vercd_version_tree(meta, versions[0], VERCD_FETCH, error),
                         new =
                             old ? vercd_version_tree(meta, versions[1], VERCD_FETCH, error) : NULL;
    json_t *files = new ? vercd_difference_list((VercdSide){old}, (VercdSide){new}, self->limit,
                                                progress, error)
                        : NULL;
    return json_object_set_new(self->result, "files", files) == 0;
}

static void compare_commits(const Contrast *self)
{
    const char *old = vercd_json_string(json_object_get(self->before.recipe, "git"), "commit"),
               *new = vercd_json_string(json_object_get(self->after.recipe, "git"), "commit");
    if (old != NULL && new != NULL && strcmp(old, new) != 0)
        json_object_set_new(self->result, "commits",
                            json_pack("{ss ss}", "before", old, "after", new));
}

static bool is_same(const json_t *result)
{
    size_t count = json_object_size(json_object_get(result, "config"));
    for (const char *const *key = VERCD_KEYS("recipe", "params", "inputs"); *key; key++)
        count += json_array_size(json_object_get(result, *key));
    for (const char *const *key = VERCD_KEYS("added", "removed", "changed"); *key; key++)
        count += vercd_json_int(json_object_get(result, "code"), *key) +
                 vercd_json_int(json_object_get(result, "files"), *key);
    return count == 0;
}

json_t *vercd_contrast(VercdMeta *meta, const json_t *before, const json_t *after, size_t limit,
                       VercdProgress *progress, GError **error)
{
    g_auto(Contrast) self = {{before}, {after}, .limit = limit};
    if (!party_load(&self.before, meta, error) || !party_load(&self.after, meta, error))
        return NULL;
    self.result = json_pack("{ss ss so so so sn so sn}", "before", vercd_json_text(before, "ref"),
                            "after", vercd_json_text(after, "ref"), "recipe",
                            compare_members(self.before.recipe, self.after.recipe, APART), "params",
                            compare_field(&self, "params"), "inputs", compare_inputs(&self, meta),
                            "config", "code", vercd_difference_new(), "files");
    compare_commits(&self);
    if (!compare_config(&self, error) ||
        !vercd_difference_walk((VercdSide){self.before.code}, (VercdSide){self.after.code},
                               add_code, &self, progress, error) ||
        !compare_files(&self, meta, progress, error))
        return NULL;
    json_object_set_new(self.result, "same", json_boolean(is_same(self.result)));
    return g_steal_pointer(&self.result);
}
