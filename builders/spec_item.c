/* The keys of one source or recipe in vercd.yaml. */
#include "builders/spec_private.h"

#include "base/text.h"
#include "builders/recipe.h"
#include "meta/ref.h"
#include "store/store.h"

#include <string.h>

#define RETRY_LIMIT 100
#define DEVICE_LIMIT 1000000
#define WORD_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

/* One key and its value, on their way into an item's fields. */
typedef struct {
    const VercdSpec *spec;
    VercdSpecItem *item;
    const char *folder;
    json_t *into;
    const char *key;
    const VercdYaml *value;
    unsigned line;
} Field;

typedef struct {
    const char *name;
    bool (*read)(const Field *field, GError **error); /* NULL: not supported */
    bool is_text;
} Key;

G_GNUC_PRINTF(3, 4) static bool fail(const Field *field, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    return vercd_yaml_fail(field->spec->file, field->line, error, "%s: %s", field->item->artifact,
                           message);
}

static bool fail_with(const Field *field, GError **error, const GError *cause)
{
    return fail(field, error, "%s: %s", field->key, cause->message);
}

static bool put(const Field *field, json_t *value)
{
    json_object_set_new(field->into, field->key, value);
    return true;
}

/* The pair at index in the mapping that is field's value. */
static Field pair_of(const Field *field, guint index, json_t *into)
{
    const VercdYaml *key = field->value->keys->pdata[index];
    Field pair = *field;
    pair.into = into;
    pair.key = key->text;
    pair.value = field->value->values->pdata[index];
    pair.line = key->line;
    return pair;
}

static bool expect_mapping(const Field *field, const char *example, GError **error)
{
    return field->value->type == VERCD_YAML_MAP ||
           fail(field, error, "%s is %s; write a mapping, as in '%s: {%s}'", field->key,
                vercd_spec_describe(field->value), field->key, example);
}

static bool read_text(const Field *field, GError **error)
{
    const char *text = field->value->text;
    return text[strspn(text, " \t\n")] == '\0' || put(field, json_string(text));
}

static bool read_flag(const Field *field, bool usual, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool value = false;
    if (!vercd_parse_bool(field->value->text, &value, &cause))
        return fail_with(field, error, cause);
    return value == usual || put(field, json_boolean(value));
}

static bool read_lazy(const Field *field, GError **error)
{
    return read_flag(field, true, error);
}

static bool read_urls(const Field *field, GError **error)
{
    return read_flag(field, false, error);
}

static bool read_count(const Field *field, unsigned limit, GError **error)
{
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(field->value->text, 10, 0, limit, &count, NULL))
        return fail(field, error, "%s is '%s'; write a whole number from 0 to %u", field->key,
                    field->value->text, limit);
    return count == 0 || put(field, json_integer((json_int_t)count));
}

static bool read_retries(const Field *field, GError **error)
{
    return read_count(field, RETRY_LIMIT, error);
}

static bool read_gpus(const Field *field, GError **error)
{
    return read_count(field, DEVICE_LIMIT, error);
}

static bool read_nodes(const Field *field, GError **error)
{
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(field->value->text, 10, 1, VERCD_NODE_LIMIT, &count, NULL))
        return fail(field, error, "nodes is '%s'; write a whole number from 1 to %d",
                    field->value->text, VERCD_NODE_LIMIT);
    return put(field, json_integer((json_int_t)count));
}

static bool read_executor(const Field *field, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return vercd_name_check(field->value->text, &cause)
               ? put(field, json_string(field->value->text))
               : fail(field, error, "executor: %s", cause->message);
}

static bool read_cpus(const Field *field, GError **error)
{
    const char *text = field->value->text;
    char *end = NULL;
    double cpus = g_ascii_strtod(text, &end);
    if (*end != '\0' || text[strspn(text, G_CSET_DIGITS ".")] != '\0' || cpus <= 0 ||
        cpus > DEVICE_LIMIT)
        return fail(field, error, "cpus is '%s'; write a number above 0, such as 4 or 0.5", text);
    return put(field, json_real(cpus));
}

static bool read_memory(const Field *field, GError **error)
{
    g_autoptr(GError) cause = NULL;
    uint64_t bytes = 0;
    if (!vercd_parse_size(field->value->text, &bytes, &cause))
        return fail_with(field, error, cause);
    if (bytes == 0)
        return fail(field, error, "memory must be above 0; leave it out to ask for no amount");
    return put(field, json_integer((json_int_t)bytes));
}

static bool read_timeout(const Field *field, GError **error)
{
    g_autoptr(GError) cause = NULL;
    double seconds = 0;
    if (!vercd_parse_duration(field->value->text, &seconds, &cause))
        return fail_with(field, error, cause);
    if (seconds <= 0)
        return fail(field, error, "timeout must be above 0; leave it out for no limit");
    return put(field, json_real(seconds));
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

static char *repository_path(const Field *field, GError **error)
{
    const char *text = field->value->text;
    if (text[0] == '/' || g_str_has_prefix(text, "~/")) {
        fail(field, error, "%s: '%s' is an absolute path; write it relative to the folder of %s",
             field->key, text, VERCD_SPEC_NAME);
        return NULL;
    }
    char *path = clean_path(field->folder, text);
    if (path == NULL) {
        fail(field, error, "%s: '%s' leaves the repository; commit it inside, or make it a source",
             field->key, text);
    } else if (!g_utf8_validate(path, -1, NULL)) {
        fail(field, error, "%s: the name of the folder '%s' is not UTF-8; rename it", field->key,
             field->folder);
        g_clear_pointer(&path, g_free);
    }
    return path;
}

static char *output_path(const Field *field, GError **error)
{
    const char *text = field->value->text;
    g_autofree char *enclosed = g_strdup_printf("/%s/", text);
    g_autofree char *path = clean_path("", text);
    if (text[0] != '/' && !strstr(enclosed, "/../") && *path != '\0' &&
        !g_str_has_prefix(text, "$VERCD_OUT") && !g_str_has_prefix(text, "${VERCD_OUT}"))
        return g_steal_pointer(&path);
    fail(field, error,
         "outputs: '%s' is no name inside VERCD_OUT; write a relative path without '..', such as "
         "weights.npz",
         text);
    return NULL;
}

static bool check_variable(const Field *field, const char *key, const char *name, GError **error)
{
    if (*name == '\0' || g_ascii_isdigit(*name) || name[strspn(name, WORD_LETTERS)] != '\0') {
        /* What follows a '=' may be a secret. */
        size_t length = strcspn(name, "=");
        return fail(field, error,
                    "%s: '%.*s%s' is not a variable's name; use ASCII letters, digits and '_', "
                    "with no digit first",
                    key, (int)length, name, name[length] ? "=..." : "");
    }
    return !g_str_has_prefix(name, "VERCD_") ||
           fail(field, error, "%s: names that start with VERCD_ are vercd's own; rename %s", key,
                name);
}

static char *passed_variable(const Field *field, GError **error)
{
    const char *name = field->value->text;
    return check_variable(field, field->key, name, error) ? g_strdup(name) : NULL;
}

/* One text or a list of them, as a sorted array without repeats. */
static bool read_set(const Field *field, char *(*read)(const Field *, GError **), GError **error)
{
    const VercdYaml *value = field->value;
    bool is_list = value->type == VERCD_YAML_LIST;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < (is_list ? value->values->len : 1); i++) {
        Field member = *field;
        if (is_list) {
            member.value = value->values->pdata[i];
            member.line = member.value->line;
        }
        if (member.value->type != VERCD_YAML_TEXT || vercd_spec_is_empty(member.value))
            return fail(&member, error, "%s%s is %s; write one name, or a list such as [a, b]",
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
    return put(field, array);
}

static bool read_code(const Field *field, GError **error)
{
    return read_set(field, repository_path, error);
}

static bool read_outputs(const Field *field, GError **error)
{
    return read_set(field, output_path, error);
}

static bool read_pass_env(const Field *field, GError **error)
{
    return read_set(field, passed_variable, error);
}

static bool read_config(const Field *field, GError **error)
{
    g_autofree char *path = repository_path(field, error);
    if (path == NULL)
        return false;
    if (*path == '\0')
        return fail(field, error, "config: '%s' is the whole repository; name a file in it",
                    field->value->text);
    return put(field, json_string(path));
}

/* Checks that each key of the mapping gives a variable of its own. */
static bool check_names(const Field *field, const char *prefix, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < field->value->keys->len; i++) {
        Field pair = pair_of(field, i, NULL);
        if (*pair.key == '\0' || pair.key[strspn(pair.key, WORD_LETTERS "-.")] != '\0')
            return fail(&pair, error,
                        "%s: '%s' cannot be part of a variable's name; use ASCII letters, digits, "
                        "'_', '-' and '.'%s",
                        field->key, pair.key,
                        strpbrk(pair.key, ":=") ? ", and then a colon and a space" : "");
        g_autofree char *variable = vercd_spec_variable(prefix, pair.key);
        const char *earlier = g_hash_table_lookup(names, variable);
        if (earlier != NULL)
            return fail(&pair, error, "%s: '%s' and '%s' would both be %s; rename one", field->key,
                        earlier, pair.key, variable);
        g_hash_table_insert(names, g_steal_pointer(&variable), (char *)pair.key);
    }
    return true;
}

/* A mapping whose keys are the user's own. */
static bool read_pairs(const Field *field, bool (*read)(const Field *, GError **), GError **error)
{
    json_t *object = json_object();
    put(field, object);
    for (guint i = 0; i < field->value->keys->len; i++) {
        Field pair = pair_of(field, i, object);
        vercd_spec_note_line(field->item, field->key, pair.key, pair.line);
        if (!read(&pair, error))
            return false;
    }
    return true;
}

static bool read_param(const Field *pair, GError **error)
{
    if (pair->value->type == VERCD_YAML_NULL)
        return fail(pair, error, "params: %s has no value; give it one, or write \"%s\" in quotes",
                    pair->key, pair->value->text);
    if (pair->value->type != VERCD_YAML_TEXT)
        return fail(
            pair, error,
            "params: %s is %s; quote it, or move it to a file that 'config' names; to sweep, "
            "give one value here and the others to 'vercd register --set'",
            pair->key, vercd_spec_describe(pair->value));
    return put(pair, json_string(pair->value->text));
}

static bool read_params(const Field *field, GError **error)
{
    return expect_mapping(field, "lr: 0.1", error) && check_names(field, "VERCD_PARAM_", error) &&
           read_pairs(field, read_param, error);
}

static bool read_input(const Field *pair, GError **error)
{
    if (pair->value->type != VERCD_YAML_TEXT)
        return fail(pair, error, "inputs: %s is %s; write one artifact, such as datasets/images",
                    pair->key, vercd_spec_describe(pair->value));
    if (strspn(pair->value->text, "/~.") > 0 || strstr(pair->value->text, "://"))
        return fail(
            pair, error,
            "inputs: %s is a path or URL; name it under 'sources', and write sources/NAME here",
            pair->key);
    g_autoptr(GError) cause = NULL;
    g_autoptr(VercdRef) ref = vercd_ref_parse(pair->value->text, &cause);
    if (ref == NULL)
        return fail(pair, error, "inputs: %s: %s", pair->key, cause->message);
    g_autofree char *text = g_strjoin("/", ref->artifact, ref->selector, NULL);
    vercd_spec_note_line(pair->item, "inputs", text, pair->line);
    return put(pair, json_string(text));
}

static bool read_inputs(const Field *field, GError **error)
{
    return expect_mapping(field, "data: datasets/images", error) &&
           check_names(field, "VERCD_IN_", error) && read_pairs(field, read_input, error);
}

static bool read_variable(const Field *pair, GError **error)
{
    if (!check_variable(pair, "env", pair->key, error))
        return false;
    if (pair->value->type == VERCD_YAML_NULL)
        return fail(pair, error,
                    "env: %s has no value; write \"%s\" in quotes, or list it under pass_env to "
                    "take it from your shell",
                    pair->key, pair->value->text);
    if (pair->value->type != VERCD_YAML_TEXT)
        return fail(pair, error, "env: %s is %s; put it in quotes", pair->key,
                    vercd_spec_describe(pair->value));
    return put(pair, json_string(pair->value->text));
}

static bool read_env(const Field *field, GError **error)
{
    return expect_mapping(field, "NAME: value", error) && read_pairs(field, read_variable, error);
}

static bool fail_unknown_key(const Field *field, const Key *keys, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (const Key *key = keys; key->name; key++)
        g_ptr_array_add(known, (char *)key->name);
    g_autofree char *problem = vercd_spec_unknown_key(field->key, (const char **)known->pdata);
    return fail(field, error, "%s", problem);
}

static bool read_key(const Field *field, const Key *keys, GError **error)
{
    const Key *key = keys;
    while (key->name != NULL && strcmp(key->name, field->key) != 0)
        key++;
    if (key->name == NULL)
        return fail_unknown_key(field, keys, error);
    const VercdYaml *value = field->value;
    /* `code: []` is no code, where leaving it out is all of it. */
    if (vercd_spec_is_empty(value) ||
        (value->type == VERCD_YAML_LIST && value->values->len == 0 && key->read != read_code))
        return true;
    if (key->is_text && value->type != VERCD_YAML_TEXT)
        return fail(field, error,
                    "%s is %s; write one text, in quotes if it starts with a bracket or holds "
                    "': ', or after '|' if it has several lines",
                    field->key, vercd_spec_describe(value));
    return key->read(field, error);
}

/* A mapping whose keys are vercd's. parent is the item's key that holds it, if any. */
static bool read_keys(const Field *field, const char *parent, const Key *keys, json_t *into,
                      GError **error)
{
    for (guint i = 0; i < field->value->keys->len; i++) {
        Field pair = pair_of(field, i, into);
        vercd_spec_note_line(field->item, parent ? parent : pair.key, parent ? pair.key : NULL,
                             pair.line);
        if (!read_key(&pair, keys, error))
            return false;
    }
    return true;
}

static bool read_resources(const Field *field, GError **error)
{
    static const Key KEYS[] = {
        {"cpus", read_cpus, true},
        {"memory", read_memory, true},
        {"gpus", read_gpus, true},
        {"nodes", read_nodes, true},
        {NULL},
    };
    g_autoptr(json_t) resources = json_object();
    if (!expect_mapping(field, "cpus: 4, memory: 8G", error) ||
        !read_keys(field, field->key, KEYS, resources, error))
        return false;
    return json_object_size(resources) == 0 || put(field, g_steal_pointer(&resources));
}

static bool read_checks(const Field *field, GError **error)
{
    return vercd_spec_read_checks(field->spec, field->item, field->value, error);
}

static bool check_each(const Field *recipe, GError **error)
{
    const char *alias = vercd_json_string(recipe->into, "each");
    Field each = *recipe;
    each.line = vercd_spec_line(recipe->item, "each", NULL);
    if (alias != NULL && vercd_recipe_nodes(recipe->into) > 1)
        return fail(&each, error,
                    "each spreads its items over a cluster by itself; remove 'nodes', which is for "
                    "one command that spans several");
    return alias == NULL || json_object_get(json_object_get(recipe->into, "inputs"), alias) ||
           fail(&each, error,
                "each: '%s' is not one of its inputs; write an input's alias, as in 'each: logs' "
                "with 'inputs: {logs: sources/logs}'",
                alias);
}

static bool read_recipe(const Field *field, GError **error)
{
    static const Key KEYS[] = {
        {"run", read_text, true},
        {"code", read_code},
        {"config", read_config, true},
        {"params", read_params},
        {"inputs", read_inputs},
        {"outputs", read_outputs},
        {"validate", read_text, true},
        {"description", read_text, true},
        {"env", read_env},
        {"pass_env", read_pass_env},
        {"fingerprint", read_text, true},
        {"lazy", read_lazy, true},
        {"timeout", read_timeout, true},
        {"retries", read_retries, true},
        {"resources", read_resources},
        {"each", read_text, true},
        {"urls", read_urls, true},
        {"checks", read_checks},
        {"executor", read_executor, true},
        {"image", read_text, true},
        {NULL},
    };
    if (field->value->type == VERCD_YAML_MAP && !read_keys(field, NULL, KEYS, field->into, error))
        return false;
    if (json_object_get(field->into, "run") == NULL)
        return fail(field, error,
                    "it has no command; indent one below its name, as in 'run: python3 train.py'");
    const json_t *passed = json_object_get(field->into, "pass_env");
    for (size_t i = 0; i < json_array_size(passed); i++) {
        const char *name = json_string_value(json_array_get(passed, i));
        Field member = *field;
        member.line = vercd_spec_line(field->item, "pass_env", name);
        if (json_object_get(json_object_get(field->into, "env"), name) != NULL)
            return fail(&member, error, "%s is in both env and pass_env; remove one", name);
    }
    return check_each(field, error);
}

static bool is_url(const char *text)
{
    size_t length = strspn(text, WORD_LETTERS "+-.");
    return length > 0 && g_str_has_prefix(text + length, "://");
}

static bool read_path(const Field *field, GError **error)
{
    if (is_url(field->value->text))
        return fail(field, error, "path holds a URL; write 'url:' instead");
    return read_text(field, error);
}

static bool read_url(const Field *field, GError **error)
{
    const char *text = field->value->text;
    if (!is_url(text))
        return fail(field, error,
                    "url: '%s' has no scheme such as s3://; write 'path:' for a local one", text);
    g_autofree char *scheme = g_ascii_strdown(text, (gssize)strcspn(text, ":"));
    if (g_strv_contains(VERCD_KEYS("http", "https", "ftp"), scheme))
        return fail(field, error,
                    "%s:// cannot be a source; download it and name its path, or fetch it in a "
                    "dataset's run",
                    scheme);
    g_autoptr(GError) cause = NULL;
    g_autofree char *url = vercd_store_canonical_url(text, &cause);
    if (url == NULL)
        return fail(field, error, "%s", cause->message);
    if (!g_utf8_validate(url, -1, NULL))
        return fail(field, error, "'%s' names a path that is not UTF-8; rename it", text);
    return put(field, json_string(url));
}

/* Keeps a false too, which read_source has to see. */
static bool read_copy(const Field *field, GError **error)
{
    return put(field, json_false()) && read_flag(field, false, error);
}

static bool read_source(const Field *field, GError **error)
{
    static const Key KEYS[] = {
        {"path", read_path, true},
        {"url", read_url, true},
        {"copy", read_copy, true},
        {"description", read_text, true},
        {NULL},
    };
    Field part = *field;
    if (field->value->type == VERCD_YAML_TEXT) {
        part.key = is_url(field->value->text) ? "url" : "path";
        if (!read_key(&part, KEYS, error))
            return false;
    }
    if (field->value->type == VERCD_YAML_MAP && !read_keys(field, NULL, KEYS, field->into, error))
        return false;
    bool has_path = json_object_get(field->into, "path") != NULL;
    if (has_path == (json_object_get(field->into, "url") != NULL))
        return fail(field, error,
                    "a source needs one path or one URL, as in 'NAME: data/raw' or "
                    "'NAME: {url: s3://bucket/raw/}'");
    bool in_place = json_is_false(json_object_get(field->into, "copy"));
    part.line = vercd_spec_line(field->item, "copy", NULL);
    if (has_path && in_place)
        return fail(&part, error,
                    "a path is always copied; remove 'copy', since only what lies in S3 or "
                    "HDFS can be pinned in place");
    if (has_path || in_place)
        json_object_del(field->into, "copy");
    return true;
}

bool vercd_spec_read_item(const VercdSpec *spec, VercdSpecItem *item, const VercdYaml *definition,
                          const char *folder, GError **error)
{
    Field field = {
        .spec = spec,
        .item = item,
        .folder = folder,
        .into = item->fields,
        .value = definition,
        .line = vercd_spec_line(item, NULL, NULL),
    };
    return g_str_has_prefix(item->artifact, "sources/") ? read_source(&field, error)
                                                        : read_recipe(&field, error);
}
