#include "builders/spec_field.h"

#include "base/text.h"

#include <string.h>

bool vercd_field_fail(const VercdField *field, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    return vercd_yaml_fail(field->spec->file, field->line, error, "%s: %s", field->item->artifact,
                           message);
}

bool vercd_field_fail_with(const VercdField *field, GError **error, const GError *cause)
{
    return vercd_field_fail(field, error, "%s: %s", field->key, cause->message);
}

bool vercd_field_put(const VercdField *field, json_t *value)
{
    json_object_set_new(field->into, field->key, value);
    return true;
}

VercdField vercd_field_pair(const VercdField *field, guint index, json_t *into)
{
    const VercdYaml *key = field->value->keys->pdata[index];
    VercdField pair = *field;
    pair.into = into;
    pair.key = key->text;
    pair.value = field->value->values->pdata[index];
    pair.line = key->line;
    return pair;
}

bool vercd_field_read_text(const VercdField *field, GError **error)
{
    const char *text = field->value->text;
    return text[strspn(text, " \t\n")] == '\0' || vercd_field_put(field, json_string(text));
}

bool vercd_field_read_flag(const VercdField *field, bool usual, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool value = false;
    if (!vercd_parse_bool(field->value->text, &value, &cause))
        return vercd_field_fail_with(field, error, cause);
    return value == usual || vercd_field_put(field, json_boolean(value));
}

static bool fail_unknown_key(const VercdField *field, const VercdFieldKey *keys, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (const VercdFieldKey *key = keys; key->name; key++)
        g_ptr_array_add(known, (char *)key->name);
    g_autofree char *problem = vercd_spec_unknown_key(field->key, (const char **)known->pdata);
    return vercd_field_fail(field, error, "%s", problem);
}

bool vercd_field_read_key(const VercdField *field, const VercdFieldKey *keys, GError **error)
{
    const VercdFieldKey *key = keys;
    while (key->name != NULL && strcmp(key->name, field->key) != 0)
        key++;
    if (key->name == NULL)
        return fail_unknown_key(field, keys, error);
    const VercdYaml *value = field->value;
    if (vercd_spec_is_empty(value) ||
        (value->type == VERCD_YAML_LIST && value->values->len == 0 && !key->reads_empty_list))
        return true;
    if (key->is_text && value->type != VERCD_YAML_TEXT)
        return vercd_field_fail(
            field, error,
            "%s is %s; write one text, in quotes if it starts with a bracket or holds "
            "': ', or after '|' if it has several lines",
            field->key, vercd_spec_describe(value));
    return key->read(field, error);
}

bool vercd_field_read_keys(const VercdField *field, const char *parent, const VercdFieldKey *keys,
                           json_t *into, GError **error)
{
    for (guint i = 0; i < field->value->keys->len; i++) {
        VercdField pair = vercd_field_pair(field, i, into);
        vercd_spec_note_line(field->item, parent ? parent : pair.key, parent ? pair.key : NULL,
                             pair.line);
        if (!vercd_field_read_key(&pair, keys, error))
            return false;
    }
    return true;
}
