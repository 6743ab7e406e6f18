/* The keys of one recipe in vercd.yaml. */
#include "builders/spec_field.h"

#include "base/text.h"
#include "builders/recipe.h"
#include "meta/ref.h"

#include <string.h>

#define RETRY_LIMIT 100
#define DEVICE_LIMIT 1000000

static bool expect_mapping(const VercdField *field, const char *example, GError **error)
{
    return field->value->type == VERCD_YAML_MAP ||
           vercd_field_fail(field, error, "%s is %s; write a mapping, as in '%s: {%s}'", field->key,
                            vercd_spec_describe(field->value), field->key, example);
}

static bool read_lazy(const VercdField *field, GError **error)
{
    return vercd_field_read_flag(field, true, error);
}

static bool read_urls(const VercdField *field, GError **error)
{
    return vercd_field_read_flag(field, false, error);
}

static bool read_count(const VercdField *field, unsigned limit, GError **error)
{
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(field->value->text, 10, 0, limit, &count, NULL))
        return vercd_field_fail(field, error, "%s is '%s'; write a whole number from 0 to %u",
                                field->key, field->value->text, limit);
    return count == 0 || vercd_field_put(field, json_integer((json_int_t)count));
}

static bool read_retries(const VercdField *field, GError **error)
{
    return read_count(field, RETRY_LIMIT, error);
}

static bool read_gpus(const VercdField *field, GError **error)
{
    return read_count(field, DEVICE_LIMIT, error);
}

static bool read_nodes(const VercdField *field, GError **error)
{
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(field->value->text, 10, 1, VERCD_NODE_LIMIT, &count, NULL))
        return vercd_field_fail(field, error, "nodes is '%s'; write a whole number from 1 to %d",
                                field->value->text, VERCD_NODE_LIMIT);
    return vercd_field_put(field, json_integer((json_int_t)count));
}

static bool read_executor(const VercdField *field, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return vercd_name_check(field->value->text, &cause)
               ? vercd_field_put(field, json_string(field->value->text))
               : vercd_field_fail(field, error, "executor: %s", cause->message);
}

static bool read_cpus(const VercdField *field, GError **error)
{
    const char *text = field->value->text;
    char *end = NULL;
    double cpus = g_ascii_strtod(text, &end);
    if (*end != '\0' || text[strspn(text, G_CSET_DIGITS ".")] != '\0' || cpus <= 0 ||
        cpus > DEVICE_LIMIT)
        return vercd_field_fail(field, error,
                                "cpus is '%s'; write a number above 0, such as 4 or 0.5", text);
    return vercd_field_put(field, json_real(cpus));
}

static bool read_memory(const VercdField *field, GError **error)
{
    g_autoptr(GError) cause = NULL;
    uint64_t bytes = 0;
    if (!vercd_parse_size(field->value->text, &bytes, &cause))
        return vercd_field_fail_with(field, error, cause);
    if (bytes == 0)
        return vercd_field_fail(field, error,
                                "memory must be above 0; leave it out to ask for no amount");
    return vercd_field_put(field, json_integer((json_int_t)bytes));
}

static bool read_timeout(const VercdField *field, GError **error)
{
    g_autoptr(GError) cause = NULL;
    double seconds = 0;
    if (!vercd_parse_duration(field->value->text, &seconds, &cause))
        return vercd_field_fail_with(field, error, cause);
    if (seconds <= 0)
        return vercd_field_fail(field, error, "timeout must be above 0; leave it out for no limit");
    return vercd_field_put(field, json_real(seconds));
}

/* path as seen from folder, without ".", ".." or spare slashes; NULL if it climbs above the top. */
static char *clean_path(const char *folder, const char *path)
{
    g_autofree char *joined = g_strjoin("/", folder, path, NULL);
    g_auto(GStrv) parts = g_strsplit(joined, "/", -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (char **part = parts; *part; part++) {
        if (strcmp(*part, "..") == 0) {
            if (kept->len == 0)
                return NULL;
            g_ptr_array_remove_index(kept, kept->len - 1);
        } else if (**part != '\0' && strcmp(*part, ".") != 0) {
            g_ptr_array_add(kept, *part);
        }
    }
    g_ptr_array_add(kept, NULL);
    return g_strjoinv("/", (char **)kept->pdata);
}

/* The next three check the text of field, and return the form in which it is kept. */

static char *repository_path(const VercdField *field, GError **error)
{
    const char *text = field->value->text;
    if (text[0] == '/' || g_str_has_prefix(text, "~/")) {
        vercd_field_fail(field, error,
                         "%s: '%s' is an absolute path; write it relative to the folder of %s",
                         field->key, text, VERCD_SPEC_NAME);
        return NULL;
    }
    char *path = clean_path(field->folder, text);
    if (path == NULL) {
        vercd_field_fail(field, error,
                         "%s: '%s' leaves the repository; commit it inside, or make it a source",
                         field->key, text);
    } else if (!g_utf8_validate(path, -1, NULL)) {
        vercd_field_fail(field, error, "%s: the name of the folder '%s' is not UTF-8; rename it",
                         field->key, field->folder);
        g_clear_pointer(&path, g_free);
    }
    return path;
}

static char *output_path(const VercdField *field, GError **error)
{
    const char *text = field->value->text;
    g_autofree char *enclosed = g_strdup_printf("/%s/", text);
    g_autofree char *path = clean_path("", text);
    if (text[0] != '/' && !strstr(enclosed, "/../") && *path != '\0' &&
        !g_str_has_prefix(text, "$VERCD_OUT") && !g_str_has_prefix(text, "${VERCD_OUT}"))
        return g_steal_pointer(&path);
    vercd_field_fail(
        field, error,
        "outputs: '%s' is no name inside VERCD_OUT; write a relative path without '..', such as "
        "weights.npz",
        text);
    return NULL;
}

static bool check_variable(const VercdField *field, const char *key, const char *name,
                           GError **error)
{
    if (*name == '\0' || g_ascii_isdigit(*name) || name[strspn(name, VERCD_WORD_LETTERS)] != '\0') {
        /* What follows a '=' may be a secret. */
        size_t length = strcspn(name, "=");
        return vercd_field_fail(
            field, error,
            "%s: '%.*s%s' is not a variable's name; use ASCII letters, digits and '_', "
            "with no digit first",
            key, (int)length, name, name[length] ? "=..." : "");
    }
    return !g_str_has_prefix(name, "VERCD_") ||
           vercd_field_fail(field, error,
                            "%s: names that start with VERCD_ are vercd's own; rename %s", key,
                            name);
}

static char *passed_variable(const VercdField *field, GError **error)
{
    const char *name = field->value->text;
    return check_variable(field, field->key, name, error) ? g_strdup(name) : NULL;
}

/* One text or a list of them, as a sorted array without repeats. */
static bool read_set(const VercdField *field, char *(*read)(const VercdField *, GError **),
                     GError **error)
{
    const VercdYaml *value = field->value;
    bool is_list = value->type == VERCD_YAML_LIST;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < (is_list ? value->values->len : 1); i++) {
        VercdField member = *field;
        if (is_list) {
            member.value = value->values->pdata[i];
            member.line = member.value->line;
        }
        if (member.value->type != VERCD_YAML_TEXT || vercd_spec_is_empty(member.value))
            return vercd_field_fail(
                &member, error, "%s%s is %s; write one name, or a list such as [a, b]",
                is_list ? "an entry of " : "", field->key,
                member.value->text ? "empty" : vercd_spec_describe(member.value));
        char *text = read(&member, error);
        if (text == NULL)
            return false;
        g_ptr_array_add(texts, text);
        vercd_spec_note_line(field->item, field->key, text, member.line);
    }
    g_ptr_array_sort(texts, vercd_compare_strings);
    json_t *array = json_array();
    for (guint i = 0; i < texts->len; i++)
        if (i == 0 || strcmp(texts->pdata[i - 1], texts->pdata[i]) != 0)
            json_array_append_new(array, json_string(texts->pdata[i]));
    return vercd_field_put(field, array);
}

static bool read_code(const VercdField *field, GError **error)
{
    return read_set(field, repository_path, error);
}

static bool read_outputs(const VercdField *field, GError **error)
{
    return read_set(field, output_path, error);
}

static bool read_pass_env(const VercdField *field, GError **error)
{
    return read_set(field, passed_variable, error);
}

static bool read_config(const VercdField *field, GError **error)
{
    g_autofree char *path = repository_path(field, error);
    if (path == NULL)
        return false;
    if (*path == '\0')
        return vercd_field_fail(field, error,
                                "config: '%s' is the whole repository; name a file in it",
                                field->value->text);
    return vercd_field_put(field, json_string(path));
}

/* Checks that each key of the mapping gives a variable of its own. */
static bool check_names(const VercdField *field, const char *prefix, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < field->value->keys->len; i++) {
        VercdField pair = vercd_field_pair(field, i, NULL);
        if (*pair.key == '\0' || pair.key[strspn(pair.key, VERCD_WORD_LETTERS "-.")] != '\0')
            return vercd_field_fail(
                &pair, error,
                "%s: '%s' cannot be part of a variable's name; use ASCII letters, digits, "
                "'_', '-' and '.'%s",
                field->key, pair.key,
                strpbrk(pair.key, ":=") ? ", and then a colon and a space" : "");
        g_autofree char *variable = vercd_spec_variable(prefix, pair.key);
        const char *earlier = g_hash_table_lookup(names, variable);
        if (earlier != NULL)
            return vercd_field_fail(&pair, error, "%s: '%s' and '%s' would both be %s; rename one",
                                    field->key, earlier, pair.key, variable);
        g_hash_table_insert(names, g_steal_pointer(&variable), (char *)pair.key);
    }
    return true;
}

/* A mapping whose keys are the user's own. */
static bool read_pairs(const VercdField *field, bool (*read)(const VercdField *, GError **),
                       GError **error)
{
    json_t *object = json_object();
    vercd_field_put(field, object);
    for (guint i = 0; i < field->value->keys->len; i++) {
        VercdField pair = vercd_field_pair(field, i, object);
        vercd_spec_note_line(field->item, field->key, pair.key, pair.line);
        if (!read(&pair, error))
            return false;
    }
    return true;
}

static bool read_param(const VercdField *pair, GError **error)
{
    if (pair->value->type == VERCD_YAML_NULL)
        return vercd_field_fail(pair, error,
                                "params: %s has no value; give it one, or write \"%s\" in quotes",
                                pair->key, pair->value->text);
    if (pair->value->type != VERCD_YAML_TEXT)
        return vercd_field_fail(
            pair, error,
            "params: %s is %s; quote it, or move it to a file that 'config' names; to sweep, "
            "give one value here and the others to 'vercd register --set'",
            pair->key, vercd_spec_describe(pair->value));
    return vercd_field_put(pair, json_string(pair->value->text));
}

static bool read_params(const VercdField *field, GError **error)
{
    return expect_mapping(field, "lr: 0.1", error) && check_names(field, "VERCD_PARAM_", error) &&
           read_pairs(field, read_param, error);
}

static bool read_input(const VercdField *pair, GError **error)
{
    if (pair->value->type != VERCD_YAML_TEXT)
        return vercd_field_fail(pair, error,
                                "inputs: %s is %s; write one artifact, such as datasets/images",
                                pair->key, vercd_spec_describe(pair->value));
    if (strspn(pair->value->text, "/~.") > 0 || strstr(pair->value->text, "://"))
        return vercd_field_fail(
            pair, error,
            "inputs: %s is a path or URL; name it under 'sources', and write sources/NAME here",
            pair->key);
    g_autoptr(GError) cause = NULL;
    g_autoptr(VercdRef) ref = vercd_ref_parse(pair->value->text, &cause);
    if (ref == NULL)
        return vercd_field_fail(pair, error, "inputs: %s: %s", pair->key, cause->message);
    g_autofree char *text = g_strjoin("/", ref->artifact, ref->selector, NULL);
    vercd_spec_note_line(pair->item, "inputs", text, pair->line);
    return vercd_field_put(pair, json_string(text));
}

static bool read_inputs(const VercdField *field, GError **error)
{
    return expect_mapping(field, "data: datasets/images", error) &&
           check_names(field, "VERCD_IN_", error) && read_pairs(field, read_input, error);
}

static bool read_variable(const VercdField *pair, GError **error)
{
    if (!check_variable(pair, "env", pair->key, error))
        return false;
    if (pair->value->type == VERCD_YAML_NULL)
        return vercd_field_fail(
            pair, error,
            "env: %s has no value; write \"%s\" in quotes, or list it under pass_env to "
            "take it from your shell",
            pair->key, pair->value->text);
    if (pair->value->type != VERCD_YAML_TEXT)
        return vercd_field_fail(pair, error, "env: %s is %s; put it in quotes", pair->key,
                                vercd_spec_describe(pair->value));
    return vercd_field_put(pair, json_string(pair->value->text));
}

static bool read_env(const VercdField *field, GError **error)
{
    return expect_mapping(field, "NAME: value", error) && read_pairs(field, read_variable, error);
}

static bool read_resources(const VercdField *field, GError **error)
{
    static const VercdFieldKey KEYS[] = {
        {"cpus", read_cpus, true},
        {"memory", read_memory, true},
        {"gpus", read_gpus, true},
        {"nodes", read_nodes, true},
        {NULL},
    };
    g_autoptr(json_t) resources = json_object();
    if (!expect_mapping(field, "cpus: 4, memory: 8G", error) ||
        !vercd_field_read_keys(field, field->key, KEYS, resources, error))
        return false;
    return json_object_size(resources) == 0 || vercd_field_put(field, g_steal_pointer(&resources));
}

static bool read_checks(const VercdField *field, GError **error)
{
    return vercd_spec_read_checks(field->spec, field->item, field->value, error);
}

static bool check_each(const VercdField *recipe, GError **error)
{
    const char *alias = vercd_json_string(recipe->into, "each");
    VercdField each = *recipe;
    each.line = vercd_spec_line(recipe->item, "each", NULL);
    if (alias != NULL && vercd_recipe_nodes(recipe->into) > 1)
        return vercd_field_fail(
            &each, error,
            "each spreads its items over a cluster by itself; remove 'nodes', which is for "
            "one command that spans several");
    return alias == NULL || json_object_get(json_object_get(recipe->into, "inputs"), alias) ||
           vercd_field_fail(
               &each, error,
               "each: '%s' is not one of its inputs; write an input's alias, as in 'each: logs' "
               "with 'inputs: {logs: sources/logs}'",
               alias);
}

static bool read_recipe(const VercdField *field, GError **error)
{
    static const VercdFieldKey KEYS[] = {
        {"run", vercd_field_read_text, true},
        /* `code: []` is no code, where leaving it out is all of it. */
        {"code", read_code, .reads_empty_list = true},
        {"config", read_config, true},
        {"params", read_params},
        {"inputs", read_inputs},
        {"outputs", read_outputs},
        {"validate", vercd_field_read_text, true},
        {"description", vercd_field_read_text, true},
        {"env", read_env},
        {"pass_env", read_pass_env},
        {"fingerprint", vercd_field_read_text, true},
        {"lazy", read_lazy, true},
        {"timeout", read_timeout, true},
        {"retries", read_retries, true},
        {"resources", read_resources},
        {"each", vercd_field_read_text, true},
        {"urls", read_urls, true},
        {"checks", read_checks},
        {"executor", read_executor, true},
        {"image", vercd_field_read_text, true},
        {NULL},
    };
    if (field->value->type == VERCD_YAML_MAP &&
        !vercd_field_read_keys(field, NULL, KEYS, field->into, error))
        return false;
    if (json_object_get(field->into, "run") == NULL)
        return vercd_field_fail(
            field, error,
            "it has no command; indent one below its name, as in 'run: python3 train.py'");
    const json_t *passed = json_object_get(field->into, "pass_env");
    for (size_t i = 0; i < json_array_size(passed); i++) {
        const char *name = json_string_value(json_array_get(passed, i));
        VercdField member = *field;
        member.line = vercd_spec_line(field->item, "pass_env", name);
        if (json_object_get(json_object_get(field->into, "env"), name) != NULL)
            return vercd_field_fail(&member, error, "%s is in both env and pass_env; remove one",
                                    name);
    }
    return check_each(field, error);
}

bool vercd_spec_read_item(const VercdSpec *spec, VercdSpecItem *item, const VercdYaml *definition,
                          const char *folder, GError **error)
{
    VercdField field = {
        .spec = spec,
        .item = item,
        .folder = folder,
        .into = item->fields,
        .value = definition,
        .line = vercd_spec_line(item, NULL, NULL),
    };
    return g_str_has_prefix(item->artifact, "sources/") ? vercd_spec_read_source(&field, error)
                                                        : read_recipe(&field, error);
}
