#include "base/json.h"

#include <string.h>

const char *vercd_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t vercd_json_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double vercd_json_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool vercd_json_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

const char *vercd_json_text(const json_t *object, const char *key)
{
    const char *text = vercd_json_string(object, key);
    return text ? text : "";
}

bool vercd_json_is(const json_t *object, const char *key, const char *value)
{
    const char *text = vercd_json_string(object, key);
    return text != NULL && value != NULL && strcmp(text, value) == 0;
}

json_t *vercd_json_message(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

void vercd_json_set_string(json_t *object, const char *key, const char *text)
{
    if (text == NULL)
        json_object_del(object, key);
    else
        json_object_set_new(object, key, vercd_json_message(text));
}

void vercd_json_set_int(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

void vercd_json_copy(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            json_object_set(to, *keys, json_object_get(from, *keys));
}

const char **vercd_json_strings(const json_t *array)
{
    const char **strings = g_new0(const char *, json_array_size(array) + 1), **next = strings;
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            *next++ = json_string_value(json_array_get(array, i));
    return strings;
}

bool vercd_json_contains(const json_t *array, const char *text)
{
    g_autofree const char **strings = vercd_json_strings(array);
    return g_strv_contains(strings, text);
}

char *vercd_json_join(const json_t *array, const char *separator)
{
    g_autofree const char **strings = vercd_json_strings(array);
    return g_strjoinv(separator, (char **)strings);
}

static int compare_at(gconstpointer a, gconstpointer b, void *key)
{
    int64_t left = vercd_json_int(*(json_t *const *)a, key),
            right = vercd_json_int(*(json_t *const *)b, key);
    return (left > right) - (left < right);
}

void vercd_json_sort_by(json_t *array, const char *key)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(array); i++)
        g_ptr_array_add(sorted, json_incref(json_array_get(array, i)));
    g_ptr_array_sort_with_data(sorted, compare_at, (char *)key);
    for (guint i = 0; i < sorted->len; i++)
        json_array_set_new(array, i, sorted->pdata[i]);
}

GBytes *vercd_json_encode(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY |
                                       JSON_REAL_PRECISION(15));
    g_assert(text != NULL);
    return g_bytes_new_with_free_func(text, strlen(text), free, text);
}

char *vercd_json_pretty(const json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_ENCODE_ANY |
                                       JSON_REAL_PRECISION(15));
    char *lines = g_strconcat(text, "\n", NULL);
    free(text);
    return lines;
}

VercdHex vercd_json_digest(const json_t *value)
{
    g_autoptr(GBytes) data = vercd_json_encode(value);
    return vercd_hash_hex(vercd_hash_bytes(data));
}

json_t *vercd_json_decode(GBytes *data, const char *what, GError **error)
{
    gsize size = 0;
    const char *text = g_bytes_get_data(data, &size);
    json_error_t problem;
    g_autoptr(json_t) value = json_loadb(size ? text : "", size, JSON_REJECT_DUPLICATES, &problem);
    if (!json_is_object(value))
        return vercd_fail_null(error, VERCD_ERROR_DAMAGED, "%s is not a JSON object%s%s", what,
                               value ? "" : ": ", value ? "" : problem.text);
    return g_steal_pointer(&value);
}

json_t *vercd_json_keys(const json_t *object)
{
    json_t *keys = json_array(), *unused = NULL;
    const char *key = NULL;
    json_object_foreach ((json_t *)object, key, unused)
        json_array_append_new(keys, json_string(key));
    return keys;
}
