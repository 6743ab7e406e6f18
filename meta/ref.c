#include "meta/ref.h"

#include <string.h>

const char *const VERCD_KINDS[VERCD_KIND_COUNT + 1] = {"sources", "datasets", "models", "metrics",
                                                       NULL};

bool vercd_name_check(const char *name, GError **error)
{
    if (strlen(name) > VERCD_NAME_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "a name may take at most %d bytes; shorten '%s'", VERCD_NAME_LIMIT, name);
    bool valid = *name != '\0' && g_utf8_validate(name, -1, NULL);
    for (const char *cursor = name; valid && *cursor; cursor = g_utf8_next_char(cursor)) {
        gunichar letter = g_utf8_get_char(cursor);
        valid = g_unichar_isalnum(letter) ||
                (cursor != name && (g_unichar_ismark(letter) || strchr("._-", *cursor)));
    }
    if (!valid)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "'%s' is not a valid name; use letters and digits, with '.', '_' or '-' "
                          "after the first",
                          name);
    return true;
}

uint32_t vercd_version_number(const char *name)
{
    guint64 number = 0;
    if (name[0] != 'v' || name[1] == '0' ||
        !g_ascii_string_to_unsigned(name + 1, 10, 1, INT32_MAX, &number, NULL))
        return 0;
    return (uint32_t)number;
}

VercdRef *vercd_ref_parse(const char *text, GError **error)
{
    g_autofree char *composed = g_utf8_validate(text, -1, NULL)
                                    ? g_utf8_normalize(text, -1, G_NORMALIZE_NFC)
                                    : g_strdup(text);
    if (g_str_has_suffix(composed, "/"))
        composed[strlen(composed) - 1] = '\0';
    g_auto(GStrv) parts = g_strsplit(composed, "/", 4);
    guint count = g_strv_length(parts);
    if (count < 2 || count > 3 || !g_strv_contains(VERCD_KINDS, parts[0]))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "'%s' does not name an artifact; write KIND/NAME or KIND/NAME/vN, "
                               "where KIND is sources, datasets, models or metrics",
                               text);
    for (guint i = 1; i < count; i++)
        if (!vercd_name_check(parts[i], error))
            return NULL;
    VercdRef *self = g_new(VercdRef, 1);
    self->artifact = g_strjoin("/", parts[0], parts[1], NULL);
    self->selector = g_strdup(parts[2]);
    self->number = parts[2] ? vercd_version_number(parts[2]) : 0;
    return self;
}

void vercd_ref_free(VercdRef *self)
{
    g_free(self->artifact);
    g_free(self->selector);
    g_free(self);
}
