#include "api/openapi.h"

#include "api/daemon.h"
#include "api/embedded.h"
#include "api/schema.h"
#include "builders/yaml.h"

#define ROUTE_PREFIX "/v1/{ref}"
#define VERSION_PREFIX "/v1/{kind}/{name}/{version}"
#define RELEASE_PREFIX "/v1/production/{namespace}/{name}/{release}"

/* A number, true or false if text spells one; otherwise text. */
static json_t *scalar_of(const char *text)
{
    g_autoptr(json_t) value = json_loads(text, JSON_DECODE_ANY, NULL);
    return json_is_number(value) || json_is_boolean(value) ? g_steal_pointer(&value)
                                                           : json_string_nocheck(text);
}

static json_t *convert(const VercdYaml *node)
{
    if (node->type == VERCD_YAML_NULL || node->type == VERCD_YAML_TEXT)
        return node->type == VERCD_YAML_NULL ? json_null() : scalar_of(node->text);
    json_t *value = node->type == VERCD_YAML_LIST ? json_array() : json_object();
    for (guint i = 0; i < node->values->len; i++) {
        json_t *member = convert(node->values->pdata[i]);
        if (node->type == VERCD_YAML_LIST)
            json_array_append_new(value, member);
        else
            json_object_set_new(value, ((VercdYaml *)node->keys->pdata[i])->text, member);
    }
    return value;
}

static json_t *release_twin(const json_t *item, json_t *parameters)
{
    json_t *twin = json_deep_copy(item), *operation = NULL;
    const char *method = NULL;
    json_object_foreach (twin, method, operation)
        if (json_is_object(operation))
            json_object_set_new(
                operation, "operationId",
                json_sprintf("%s_of_release", vercd_json_text(operation, "operationId")));
    json_object_set(twin, "parameters", parameters);
    return twin;
}

json_t *vercd_openapi_load(GError **error)
{
    g_autoptr(GBytes) text = vercd_embedded_bytes("openapi.yaml");
    g_autoptr(VercdYaml) tree = vercd_yaml_parse(text, "api/openapi.yaml", error);
    if (tree == NULL)
        return NULL;
    json_t *document = convert(tree), *paths = json_object_get(document, "paths"), *item = NULL;
    g_autoptr(json_t) twins = json_object();
    const char *path = NULL;
    json_object_foreach (paths, path, item) {
        if (!g_str_has_prefix(path, VERSION_PREFIX))
            continue;
        g_autofree char *name = g_strconcat(RELEASE_PREFIX, path + strlen(VERSION_PREFIX), NULL);
        json_object_set_new(
            twins, name,
            release_twin(item, json_object_get(json_object_get(document, "x-parts"), "release")));
    }
    json_object_update(paths, twins);
    json_object_del(document, "x-parts");
    vercd_json_set_string(json_object_get(document, "info"), "version", VERCD_VERSION);
    return document;
}

static const json_t *dig(const json_t *node, const char *const *keys)
{
    for (; *keys; keys++)
        node = json_object_get(node, *keys);
    return node;
}

const json_t *vercd_openapi_operation(const json_t *document, const char *method, const char *path)
{
    g_autofree char *key = g_ascii_strdown(method, -1),
                    *name = g_str_has_prefix(path, ROUTE_PREFIX)
                                ? g_strconcat(VERSION_PREFIX, path + strlen(ROUTE_PREFIX), NULL)
                                : g_strdup(path);
    return dig(document, VERCD_KEYS("paths", name, key));
}

bool vercd_openapi_gives_text(const json_t *operation)
{
    return dig(operation, VERCD_KEYS("responses", "200", "content", "text/plain")) != NULL;
}

/* The operation's parameters as the schema of one object. */
static json_t *query_schema(const json_t *document, const json_t *operation)
{
    json_t *properties = json_object(), *required = json_array(), *parameter = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(operation, "parameters"), index, parameter) {
        if (!vercd_json_is(parameter, "in", "query"))
            continue;
        json_object_set_new(
            properties, vercd_json_text(parameter, "name"),
            json_deep_copy(vercd_schema_follow(document, json_object_get(parameter, "schema"))));
        if (vercd_json_bool(parameter, "required"))
            json_array_append_new(required, json_string(vercd_json_text(parameter, "name")));
    }
    return json_pack("{so so sb}", "properties", properties, "required", required,
                     "additionalProperties", false);
}

/* What does not convert stays text, for the check to refuse. */
static json_t *convert_word(const json_t *schema, const json_t *word)
{
    if (json_is_null(word))
        return vercd_json_is(schema, "type", "boolean") ? json_true() : json_string("");
    return vercd_json_is(schema, "type", "string") ? json_string_nocheck(json_string_value(word))
                                                   : scalar_of(json_string_value(word));
}

static json_t *convert_query(const json_t *document, const json_t *schema, const json_t *query,
                             GError **error)
{
    g_autoptr(json_t) arguments = json_object();
    const char *key = NULL;
    json_t *words = NULL;
    json_object_foreach ((json_t *)query, key, words) {
        const json_t *own = dig(schema, VERCD_KEYS("properties", key)),
                     *items = vercd_schema_follow(document, json_object_get(own, "items"));
        if (own != NULL && items == NULL && json_array_size(words) > 1)
            return vercd_fail_null(error, VERCD_ERROR_USAGE, "'%s' is given more than once", key);
        json_t *value = items ? json_array() : convert_word(own, json_array_get(words, 0));
        for (size_t i = 0; items && i < json_array_size(words); i++)
            json_array_append_new(value, convert_word(items, json_array_get(words, i)));
        json_object_set_new(arguments, key, value);
    }
    return g_steal_pointer(&arguments);
}

json_t *vercd_openapi_arguments(const json_t *document, const json_t *operation,
                                const json_t *query, json_t *body, GError **error)
{
    const json_t *of_body =
        dig(operation, VERCD_KEYS("requestBody", "content", "application/json", "schema"));
    if (of_body != NULL && json_object_size(query) > 0)
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "this takes its arguments as a JSON body, and no query");
    if (of_body != NULL)
        return vercd_schema_check(document, of_body, body, "", error) ? json_incref(body) : NULL;
    if (json_object_size(body) > 0)
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "this takes its arguments as a query, and no body");
    g_autoptr(json_t) of_query = query_schema(document, operation),
                      arguments = convert_query(document, of_query, query, error);
    return arguments && vercd_schema_check(document, of_query, arguments, "", error)
               ? g_steal_pointer(&arguments)
               : NULL;
}
