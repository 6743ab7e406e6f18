#include "meta/ref.h"

#include "base/suggest.h"

#include <inttypes.h>
#include <string.h>

#define MINORS (VERCD_RELEASE_PART_LIMIT + 1)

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

bool vercd_tag_check(const char *tag, GError **error)
{
    const char *digits = tag + (tag[0] == 'v');
    bool is_number = *digits != '\0' &&
                     digits[strspn(digits, tag[0] == 'v' ? "0123456789" : "0123456789.")] == '\0';
    if (is_number || strcmp(tag, "latest") == 0 || strcmp(tag, "ready") == 0)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "'%s' cannot be a tag, since vercd names versions that way; choose "
                          "another, such as 'baseline'",
                          tag);
    return vercd_name_check(tag, error);
}

bool vercd_is_release(const char *name)
{
    return g_str_has_prefix(name, VERCD_PRODUCTION "/");
}

unsigned vercd_artifact_parts(const char *path)
{
    g_autofree char *first = g_strndup(path, strcspn(path, "/"));
    return strcmp(first, VERCD_PRODUCTION) == 0 ? 3 : g_strv_contains(VERCD_KINDS, first) ? 2 : 0;
}

/* Digits with no needless zero before them. */
static bool read_number(const char *text, guint64 least, guint64 most, guint64 *number)
{
    return text != NULL && (text[0] != '0' || text[1] == '\0') &&
           g_ascii_string_to_unsigned(text, 10, least, most, number, NULL);
}

uint32_t vercd_version_number(const char *artifact, const char *name)
{
    guint64 number = 0, minor = 0;
    if (!vercd_is_release(artifact))
        return name[0] == 'v' && read_number(name + 1, 1, INT32_MAX, &number) ? number : 0;
    g_auto(GStrv) parts = g_strsplit(name, ".", 2);
    return read_number(parts[0], 0, VERCD_RELEASE_PART_LIMIT, &number) &&
                   read_number(parts[1], 0, VERCD_RELEASE_PART_LIMIT, &minor)
               ? number * MINORS + minor + 1
               : 0;
}

char *vercd_ref_format(const char *artifact, int64_t number)
{
    return vercd_is_release(artifact) && number > 0
               ? g_strdup_printf("%s/%" PRId64 ".%" PRId64, artifact, (number - 1) / MINORS,
                                 (number - 1) % MINORS)
               : g_strdup_printf("%s/v%" PRId64, artifact, number);
}

static void *fail_unnamed(const char *text, char **parts, GError **error)
{
    const char *kind = parts[0] ? vercd_closest(parts[0], VERCD_KINDS) : NULL;
    if (kind != NULL && parts[1] != NULL && strcmp(kind, parts[0]) != 0)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "'%s' does not name an artifact; did you mean %s%s?", text, kind,
                               strchr(text, '/'));
    return vercd_fail_null(
        error, VERCD_ERROR_INVALID,
        "'%s' does not name an artifact; write KIND/NAME or KIND/NAME/vN, "
        "where KIND is sources, datasets, models or metrics%s",
        text,
        kind == NULL && g_strv_length(parts) > 1 ? "; a release starts with production/" : "");
}

VercdRef *vercd_ref_parse(const char *text, GError **error)
{
    g_autofree char *composed = g_utf8_validate(text, -1, NULL)
                                    ? g_utf8_normalize(text, -1, G_NORMALIZE_NFC)
                                    : g_strdup(text);
    if (g_str_has_suffix(composed, "/"))
        composed[strlen(composed) - 1] = '\0';
    g_auto(GStrv) parts = g_strsplit(composed, "/", 5);
    guint count = g_strv_length(parts), length = vercd_artifact_parts(composed);
    if (length == 3 && (count < 3 || count > 4))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "'%s' does not name a release; write production/NAMESPACE/NAME, "
                               "perhaps with /MAJOR.MINOR",
                               text);
    if (length == 0 || count < length || count > length + 1)
        return fail_unnamed(text, parts, error);
    if (count == length && strpbrk(parts[length - 1], ":@"))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "'%s' is not a valid name; a version follows a '/', as in %s",
                               parts[length - 1], g_strdelimit(composed, ":@", '/'));
    for (guint i = 1; i < count; i++)
        if (!vercd_name_check(parts[i], error))
            return NULL;
    VercdRef *self = g_new(VercdRef, 1);
    self->selector = g_steal_pointer(&parts[length]);
    self->artifact = g_strjoinv("/", parts);
    self->number = self->selector ? vercd_version_number(self->artifact, self->selector) : 0;
    return self;
}

void vercd_ref_free(VercdRef *self)
{
    g_free(self->artifact);
    g_free(self->selector);
    g_free(self);
}
