/* The keys of one source in vercd.yaml. */
#include "builders/spec_field.h"

#include "store/store.h"

#include <string.h>

static bool is_url(const char *text)
{
    size_t length = strspn(text, VERCD_WORD_LETTERS "+-.");
    return length > 0 && g_str_has_prefix(text + length, "://");
}

static bool read_path(const VercdField *field, GError **error)
{
    if (is_url(field->value->text))
        return vercd_field_fail(field, error, "path holds a URL; write 'url:' instead");
    return vercd_field_read_text(field, error);
}

static bool read_url(const VercdField *field, GError **error)
{
    const char *text = field->value->text;
    if (!is_url(text))
        return vercd_field_fail(
            field, error, "url: '%s' has no scheme such as s3://; write 'path:' for a local one",
            text);
    g_autofree char *scheme = g_ascii_strdown(text, (gssize)strcspn(text, ":"));
    if (g_strv_contains(VERCD_KEYS("http", "https", "ftp"), scheme))
        return vercd_field_fail(
            field, error,
            "%s:// cannot be a source; download it and name its path, or fetch it in a "
            "dataset's run",
            scheme);
    g_autoptr(GError) cause = NULL;
    g_autofree char *url = vercd_store_canonical_url(text, &cause);
    if (url == NULL)
        return vercd_field_fail(field, error, "%s", cause->message);
    if (!g_utf8_validate(url, -1, NULL))
        return vercd_field_fail(field, error, "'%s' names a path that is not UTF-8; rename it",
                                text);
    return vercd_field_put(field, json_string(url));
}

/* Keeps a false too, which vercd_spec_read_source has to see. */
static bool read_copy(const VercdField *field, GError **error)
{
    return vercd_field_put(field, json_false()) && vercd_field_read_flag(field, false, error);
}

bool vercd_spec_read_source(const VercdField *field, GError **error)
{
    static const VercdFieldKey KEYS[] = {
        {"path", read_path, true},
        {"url", read_url, true},
        {"copy", read_copy, true},
        {"description", vercd_field_read_text, true},
        {NULL},
    };
    VercdField part = *field;
    if (field->value->type == VERCD_YAML_TEXT) {
        part.key = is_url(field->value->text) ? "url" : "path";
        if (!vercd_field_read_key(&part, KEYS, error))
            return false;
    }
    if (field->value->type == VERCD_YAML_MAP &&
        !vercd_field_read_keys(field, NULL, KEYS, field->into, error))
        return false;
    bool has_path = json_object_get(field->into, "path") != NULL;
    if (has_path == (json_object_get(field->into, "url") != NULL))
        return vercd_field_fail(field, error,
                                "a source needs one path or one URL, as in 'NAME: data/raw' or "
                                "'NAME: {url: s3://bucket/raw/}'");
    bool in_place = json_is_false(json_object_get(field->into, "copy"));
    part.line = vercd_spec_line(field->item, "copy", NULL);
    if (has_path && in_place)
        return vercd_field_fail(
            &part, error,
            "a path is always copied; remove 'copy', since only what lies in S3 or "
            "HDFS can be pinned in place");
    if (has_path || in_place)
        json_object_del(field->into, "copy");
    return true;
}
