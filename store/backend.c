#include "store/backend.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#define QUOTE_LIMIT 400

const char *vercd_variable(const char *name)
{
    const char *value = g_getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

bool vercd_parse_count(const char *text, uint64_t *number)
{
    guint64 value = 0;
    bool parsed = text != NULL && g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, &value, NULL);
    *number = value;
    return parsed;
}

int64_t vercd_seconds_of_iso_time(const char *text)
{
    /* GDateTime would take GLib's time zone locks, which ThreadSanitizer cannot see. */
    struct tm parts = {0};
    const char *zone = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (zone == NULL)
        return -1;
    zone += strspn(zone, ".0123456789");
    struct tm offset = {0};
    if (*zone != '\0' && strptime(zone, "%z", &offset) == NULL)
        return -1;
    return timegm(&parts) - offset.tm_gmtoff;
}

char *vercd_quote_server(const char *text, const char *secret)
{
    g_autoptr(GString) quote = g_string_new(text);
    if (secret != NULL)
        g_string_replace(quote, secret, "...", 0);
    /* A NameNode puts tokens of its own making into the URLs of DataNodes. */
    char *token = strstr(quote->str, "delegation=");
    size_t length = MIN(token ? (size_t)(token - quote->str) : quote->len, QUOTE_LIMIT);
    if (length < quote->len)
        g_string_append(g_string_truncate(quote, length), "...");
    return vercd_printable(quote->str);
}

bool vercd_source_of_bytes(VercdRange range, void *out, void *bytes, GError **error)
{
    memcpy(out, (const char *)g_bytes_get_data(bytes, NULL) + range.offset, range.length);
    return true;
}

bool vercd_fail_absent(GError **error)
{
    return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "there is no such object");
}

bool vercd_fail_exists(GError **error)
{
    return vercd_fail(error, VERCD_ERROR_EXISTS, "it already exists");
}

bool vercd_fail_changed(GError **error)
{
    return vercd_fail(error, VERCD_ERROR_CHANGED, "it has changed since it was listed");
}

bool vercd_fail_too_short(GError **error, VercdRange range)
{
    return vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "it is shorter than the %" PRIu64 " bytes expected",
                      range.offset + range.length);
}

bool vercd_fail_too_long(GError **error, size_t limit)
{
    return vercd_fail(error, VERCD_ERROR_DAMAGED, "it is larger than the limit of %s",
                      vercd_format_size(limit).text);
}
