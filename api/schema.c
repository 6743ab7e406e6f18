#include "api/schema.h"

#include <string.h>

typedef struct {
    const json_t *document, *schema, *value;
    const char *name;
} Check;

const json_t *vercd_schema_follow(const json_t *document, const json_t *node)
{
    const char *pointer = vercd_json_string(node, "$ref");
    if (pointer == NULL)
        return node;
    g_auto(GStrv) parts = g_strsplit(pointer + strlen("#/"), "/", -1);
    node = document;
    for (char **part = parts; *part; part++)
        node = json_object_get(node, *part);
    return vercd_schema_follow(document, node);
}

/* What value would have to be, if it is not of the type; otherwise NULL. */
static const char *misses_type(const json_t *value, const char *type)
{
    const struct {
        const char *type, *words;
        bool holds;
    } TYPES[] = {
        {"string", "text", json_is_string(value)},
        {"integer", "a whole number", json_is_integer(value)},
        {"number", "a number", json_is_number(value)},
        {"boolean", "true or false", json_is_boolean(value)},
        {"array", "a list", json_is_array(value)},
        {"object", "an object", json_is_object(value)},
        {"null", "null", json_is_null(value)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (strcmp(TYPES[i].type, type) == 0)
            return TYPES[i].holds ? NULL : TYPES[i].words;
    return type;
}

static bool check_type(const Check *self, GError **error)
{
    const char *one = vercd_json_string(self->schema, "type");
    g_autofree const char **several = vercd_json_strings(json_object_get(self->schema, "type"));
    g_autoptr(GString) wanted = g_string_new(NULL);
    for (const char *const *type = one ? VERCD_KEYS(one) : several; *type; type++) {
        const char *words = misses_type(self->value, *type);
        if (words == NULL)
            return true;
        g_string_append_printf(wanted, "%s%s", wanted->len > 0 ? " or " : "", words);
    }
    return wanted->len == 0 ||
           vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must be %s", self->name, wanted->str);
}

static bool check_number(const Check *self, GError **error)
{
    const json_t *least = json_object_get(self->schema, "minimum"),
                 *most = json_object_get(self->schema, "maximum");
    double number = json_number_value(self->value);
    if (least && number < json_number_value(least))
        return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must be at least %.16g", self->name,
                          json_number_value(least));
    if (most && number > json_number_value(most))
        return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must be at most %.16g", self->name,
                          json_number_value(most));
    return true;
}

static bool check_text(const Check *self, GError **error)
{
    const char *text = json_string_value(self->value),
               *pattern = vercd_json_string(self->schema, "pattern");
    if (vercd_json_is(self->schema, "format", "file-path"))
        return true;
    if (!g_utf8_validate(text, -1, NULL))
        return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must be UTF-8", self->name);
    if (*text == '\0' && vercd_json_int(self->schema, "minLength") > 0)
        return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must not be empty", self->name);
    if (pattern && !g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY, 0))
        return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must be %s", self->name,
                          vercd_json_text(self->schema, "title"));
    const json_t *choices = json_object_get(self->schema, "enum");
    g_autofree char *listed = vercd_json_join(choices, ", ");
    return choices == NULL || vercd_json_contains(choices, text) ||
           vercd_fail(error, VERCD_ERROR_USAGE, "'%s' cannot be '%.200s'; choose from %s",
                      self->name, text, listed);
}

static bool check_list(const Check *self, GError **error)
{
    int64_t least = vercd_json_int(self->schema, "minItems");
    if ((int64_t)json_array_size(self->value) < least)
        return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must list at least %d", self->name,
                          (int)least);
    int64_t most = vercd_json_int(self->schema, "maxItems");
    if (most > 0 && (int64_t)json_array_size(self->value) > most)
        return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' must list at most %d", self->name,
                          (int)most);
    for (size_t i = 0; i < json_array_size(self->value); i++) {
        g_autofree char *name = json_array_size(self->value) == 1
                                    ? g_strdup(self->name)
                                    : g_strdup_printf("%s[%zu]", self->name, i);
        if (!vercd_schema_check(self->document, json_object_get(self->schema, "items"),
                                json_array_get(self->value, i), name, error))
            return false;
    }
    return true;
}

static bool check_member(const Check *self, const char *key, const json_t *member, GError **error)
{
    const json_t *known = json_object_get(self->schema, "properties"),
                 *schema = json_object_get(known, key);
    schema = schema ? schema : json_object_get(self->schema, "additionalProperties");
    g_autofree char *name = g_strconcat(self->name, *self->name ? "." : "", key, NULL);
    if (!json_is_false(schema))
        return vercd_schema_check(self->document, schema, member, name, error);
    g_autoptr(json_t) keys = vercd_json_keys(known);
    g_autofree char *listed = vercd_json_join(keys, ", ");
    return vercd_fail(error, VERCD_ERROR_USAGE, "there is no argument '%.200s'; this takes %s",
                      name, *listed ? listed : "none");
}

static bool check_object(const Check *self, GError **error)
{
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)self->value, key, member)
        if (!check_member(self, key, member, error))
            return false;
    g_autofree const char **required =
        vercd_json_strings(json_object_get(self->schema, "required"));
    for (const char **name = required; *name; name++)
        if (json_object_get(self->value, *name) == NULL)
            return vercd_fail(error, VERCD_ERROR_USAGE, "'%s%s%s' is missing", self->name,
                              *self->name ? "." : "", *name);
    return true;
}

bool vercd_schema_check(const json_t *document, const json_t *schema, const json_t *value,
                        const char *name, GError **error)
{
    Check self = {document, vercd_schema_follow(document, schema), value, name};
    if (!json_is_object(self.schema))
        return true;
    return check_type(&self, error) && (json_is_number(value)   ? check_number(&self, error)
                                        : json_is_string(value) ? check_text(&self, error)
                                        : json_is_array(value)  ? check_list(&self, error)
                                        : json_is_object(value) ? check_object(&self, error)
                                                                : true);
}
