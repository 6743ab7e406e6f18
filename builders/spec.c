#include "builders/spec_private.h"

#include "base/text.h"
#include "meta/ref.h"

#include <string.h>

static void item_free(void *data)
{
    VercdSpecItem *item = data;
    g_free(item->artifact);
    json_decref(item->fields);
    json_decref(item->lines);
    g_free(item);
}

void vercd_spec_free(VercdSpec *self)
{
    g_hash_table_unref(self->index);
    g_ptr_array_unref(self->items);
    g_free(self->branch);
    g_free(self->file);
    g_free(self);
}

const VercdSpecItem *vercd_spec_find(const VercdSpec *self, const char *artifact)
{
    return g_hash_table_lookup(self->index, artifact);
}

const VercdSpecItem *vercd_spec_bound_input(const VercdSpec *self, const char *input)
{
    /* With a selector, it is the name of no artifact. */
    return vercd_spec_find(self, input);
}

static char *line_key(const char *key, const char *member)
{
    return g_strconcat(key ? key : "", key && member ? "/" : NULL, member, NULL);
}

void vercd_spec_note_line(VercdSpecItem *item, const char *key, const char *member, unsigned line)
{
    g_autofree char *name = line_key(key, member);
    if (json_object_get(item->lines, name) == NULL)
        vercd_json_set_int(item->lines, name, line);
}

unsigned vercd_spec_line(const VercdSpecItem *item, const char *key, const char *member)
{
    g_autofree char *name = line_key(key, member);
    int64_t line = vercd_json_int(item->lines, name);
    if (line == 0 && key != NULL)
        line = vercd_json_int(item->lines, key);
    return (unsigned)(line ? line : vercd_json_int(item->lines, ""));
}

void vercd_spec_blame(const VercdSpec *self, const VercdSpecItem *item, const char *key,
                      const char *member, GError **error)
{
    g_prefix_error(error, "%s:%u: %s: ", self->file, vercd_spec_line(item, key, member),
                   item->artifact);
}

char *vercd_spec_variable(const char *prefix, const char *name)
{
    g_autofree char *upper = g_ascii_strup(name, -1);
    return g_strconcat(prefix, g_strdelimit(upper, "-.", '_'), NULL);
}

bool vercd_spec_is_empty(const VercdYaml *value)
{
    return value->type == VERCD_YAML_NULL ||
           (value->type == VERCD_YAML_TEXT && *value->text == '\0') ||
           (value->type == VERCD_YAML_MAP && value->keys->len == 0);
}

const char *vercd_spec_describe(const VercdYaml *value)
{
    static const char *const NAMES[] = {
        [VERCD_YAML_NULL] = "empty",
        [VERCD_YAML_TEXT] = "text",
        [VERCD_YAML_LIST] = "a list",
        [VERCD_YAML_MAP] = "a mapping",
    };
    return NAMES[value->type];
}

static bool read_artifact(VercdSpec *self, const char *kind, const VercdYaml *name,
                          const VercdYaml *definition, const char *folder, GError **error)
{
    g_autofree char *composed = g_utf8_normalize(name->text, -1, G_NORMALIZE_NFC);
    g_autoptr(GError) cause = NULL;
    if (!vercd_name_check(composed, &cause))
        return vercd_yaml_fail(self->file, name->line, error, "%s: %s", kind, cause->message);
    g_autofree char *artifact = g_strjoin("/", kind, composed, NULL);
    const VercdSpecItem *earlier = vercd_spec_find(self, artifact);
    if (earlier != NULL)
        return vercd_yaml_fail(self->file, name->line, error,
                               "%s is already defined on line %u; remove or rename one", artifact,
                               vercd_spec_line(earlier, NULL, NULL));

    VercdSpecItem *item = g_new(VercdSpecItem, 1);
    *item = (VercdSpecItem){g_steal_pointer(&artifact), json_object(), json_object()};
    g_ptr_array_add(self->items, item);
    g_hash_table_insert(self->index, item->artifact, item);
    vercd_spec_note_line(item, NULL, NULL, name->line);
    return vercd_spec_read_item(self, item, definition, folder, error);
}

/* With a name that no branch can have, every version would be an experiment. */
static bool read_branch(VercdSpec *self, unsigned line, const VercdYaml *value, GError **error)
{
    const char *name = value->text;
    if (name == NULL || strpbrk(name, " \t\n~^:?*[\\") || strstr(name, "\u00a0") ||
        g_str_has_prefix(name, "refs/") || g_str_has_suffix(name, ".") ||
        g_str_has_suffix(name, "/"))
        return vercd_yaml_fail(self->file, line, error,
                               "branch must be the short name of one branch, as in 'branch: main'");
    self->branch = g_strdup(name);
    return true;
}

static bool read_section(VercdSpec *self, const VercdYaml *key, const VercdYaml *value,
                         const char *folder, GError **error)
{
    if (key->text[0] == '.' || g_str_has_prefix(key->text, "x-"))
        return true;
    bool is_branch = strcmp(key->text, "branch") == 0;
    if (!is_branch && !g_strv_contains(VERCD_KINDS, key->text)) {
        g_autofree char *problem = vercd_spec_unknown_key(
            key->text, VERCD_KEYS("branch", "sources", "datasets", "models", "metrics"));
        return vercd_yaml_fail(self->file, key->line, error, "%s", problem);
    }
    if (vercd_spec_is_empty(value) || (value->type == VERCD_YAML_LIST && value->values->len == 0))
        return true;
    if (is_branch)
        return read_branch(self, key->line, value, error);
    if (value->type != VERCD_YAML_MAP)
        return vercd_yaml_fail(self->file, key->line, error,
                               "%s is %s; write an indented 'NAME:' for each, with no '-'",
                               key->text, vercd_spec_describe(value));
    for (guint i = 0; i < value->keys->len; i++)
        if (!read_artifact(self, key->text, value->keys->pdata[i], value->values->pdata[i], folder,
                           error))
            return false;
    return true;
}

static bool read_file(VercdSpec *self, GBytes *text, const char *folder, GError **error)
{
    if (g_bytes_get_size(text) > VERCD_SPEC_LIMIT)
        return vercd_yaml_fail(self->file, 1, error,
                               "the file is larger than the limit of %s; split it",
                               vercd_format_size(VERCD_SPEC_LIMIT).text);
    g_autoptr(VercdYaml) root = vercd_yaml_parse(text, self->file, error);
    if (root == NULL)
        return false;
    if (root->type != VERCD_YAML_MAP && root->type != VERCD_YAML_NULL)
        return vercd_yaml_fail(self->file, root->line, error,
                               "the file is %s; write sections named 'sources:', 'datasets:', "
                               "'models:' or 'metrics:'",
                               vercd_spec_describe(root));
    for (guint i = 0; root->keys != NULL && i < root->keys->len; i++)
        if (!read_section(self, root->keys->pdata[i], root->values->pdata[i], folder, error))
            return false;
    return self->items->len > 0 ||
           vercd_yaml_fail(self->file, root->line, error,
                           "the file defines no artifact; add one under sources, datasets, models "
                           "or metrics, as in 'models: {mine: {run: python3 train.py}}'");
}

VercdSpec *vercd_spec_parse(GBytes *text, const char *file, const char *folder, GError **error)
{
    g_autoptr(VercdSpec) self = g_new0(VercdSpec, 1);
    self->file = g_strdup(file);
    self->items = g_ptr_array_new_with_free_func(item_free);
    self->index = g_hash_table_new(g_str_hash, g_str_equal);
    if (!read_file(self, text, folder, error) || !vercd_spec_order(self, error))
        return NULL;
    return g_steal_pointer(&self);
}
