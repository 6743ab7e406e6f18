#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

/* Reads a plain decimal number and the spaces after it. */
static bool take_number(const char **cursor, double *value)
{
    size_t length = strspn(*cursor, "0123456789.");
    char *end = NULL;
    *value = g_ascii_strtod(*cursor, &end);
    if (length == 0 || end != *cursor + length)
        return false;
    *cursor = end + strspn(end, " ");
    return true;
}

bool vercd_parse_size(const char *text, uint64_t *bytes, GError **error)
{
    static const char UNITS[] = "kmgt";
    const char *cursor = text;
    double value = 0;
    bool valid = take_number(&cursor, &value);
    const char *unit = *cursor ? strchr(UNITS, g_ascii_tolower(*cursor)) : NULL;
    if (unit != NULL) {
        value *= (double)(1ULL << (10 * (unit - UNITS + 1)));
        cursor += g_ascii_tolower(cursor[1]) == 'i' ? 2 : 1;
    }
    if (g_ascii_tolower(*cursor) == 'b')
        cursor++;
    if (!valid || *cursor != '\0' || value > 0x1p60)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "'%s' is not a size; write one like 512M or 1.5G", text);
    *bytes = (uint64_t)value;
    return true;
}

static double seconds_in(const char *unit, size_t length)
{
    static const struct {
        const char *names;
        double seconds;
    } UNITS[] = {
        {" s sec secs second seconds ", 1},
        {" m min mins minute minutes ", 60},
        {" h hr hrs hour hours ", 3600},
        {" d day days ", 86400},
    };
    g_autofree char *lower = g_ascii_strdown(unit, (gssize)length);
    g_autofree char *word = g_strdup_printf(" %s ", lower);
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (strstr(UNITS[i].names, word))
            return UNITS[i].seconds;
    return 0;
}

bool vercd_parse_duration(const char *text, double *seconds, GError **error)
{
    const char *cursor = text;
    double total = 0, value = 0;
    for (bool first = true; take_number(&cursor, &value); first = false) {
        size_t length = 0;
        while (g_ascii_isalpha(cursor[length]))
            length++;
        double unit = first && *cursor == '\0' ? 1 : seconds_in(cursor, length);
        total += value * unit;
        if (unit == 0 || total > 1e9)
            break;
        cursor += length + strspn(cursor + length, " ");
        if (*cursor == '\0') {
            *seconds = total;
            return true;
        }
    }
    return vercd_fail(error, VERCD_ERROR_INVALID,
                      "'%s' is not a duration; write one like 90s, 20m or 1h30m", text);
}

bool vercd_parse_bool(const char *text, bool *value, GError **error)
{
    static const char *const YES[] = {"true", "yes", "on", "1", NULL};
    static const char *const NO[] = {"false", "no", "off", "0", NULL};
    g_autofree char *lower = g_ascii_strdown(text, -1);
    *value = g_strv_contains(YES, lower);
    if (!*value && !g_strv_contains(NO, lower))
        return vercd_fail(error, VERCD_ERROR_INVALID, "'%s' is neither true nor false", text);
    return true;
}

G_GNUC_PRINTF(1, 2) static VercdLabel label(const char *format, ...)
{
    VercdLabel result;
    va_list args;
    va_start(args, format);
    g_vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

VercdLabel vercd_format_size(uint64_t bytes)
{
    if (bytes < 1024)
        return label("%" PRIu64 " B", bytes);
    int power = (int)(g_bit_storage(bytes) - 1) / 10;
    return label("%.1f %ciB", (double)bytes / (double)(1ULL << (10 * power)), " KMGTPE"[power]);
}

VercdLabel vercd_format_duration(double seconds)
{
    long whole = (long)seconds;
    if (whole < 60)
        return label("%.1fs", seconds);
    if (whole < 3600)
        return label("%ldm%02lds", whole / 60, whole % 60);
    return label("%ldh%02ldm", whole / 3600, whole / 60 % 60);
}

VercdLabel vercd_format_time(int64_t seconds)
{
    VercdLabel result = {"?"};
    time_t when = seconds;
    struct tm parts;
    if (gmtime_r(&when, &parts) != NULL)
        (void)strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

VercdLabel vercd_format_count(uint64_t count, const char *noun)
{
    return label("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

char *vercd_text_of(GBytes *data)
{
    gsize size = 0;
    const char *text = g_bytes_get_data(data, &size);
    return g_strndup(size ? text : "", size);
}

char *vercd_last_lines(GBytes *log)
{
    gsize size = 0;
    const char *text = g_bytes_get_data(log, &size);
    gsize start = size;
    for (int lines = 0; start > 0 && size - start < VERCD_LAST_LINES_LIMIT &&
                        (text[start - 1] != '\n' || ++lines <= 12);)
        start--;
    return size > 0 ? g_strchomp(g_utf8_make_valid(text + start, (gssize)(size - start))) : NULL;
}

char *vercd_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_new(NULL);
    for (const char *cursor = valid; *cursor; cursor = g_utf8_next_char(cursor)) {
        gunichar letter = g_utf8_get_char(cursor);
        if (g_unichar_iscntrl(letter) && letter != '\n' && letter != '\t')
            g_string_append_printf(result, "\\x%02x", letter);
        else
            g_string_append_unichar(result, letter);
    }
    return g_string_free(result, FALSE);
}

int vercd_compare_strings(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}
