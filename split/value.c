#include "split/value.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define LONGEST_NUMBER 64
#define UNIX_EPOCH_DAY 719163

static bool skip(const char **cursor, const char *text)
{
    size_t length = strlen(text);
    bool found = g_ascii_strncasecmp(*cursor, text, length) == 0;
    *cursor += found ? length : 0;
    return found;
}

static bool skip_space(const char **cursor)
{
    return skip(cursor, " ") || skip(cursor, "\u00a0") || skip(cursor, "\u202f");
}

/* Writes digits as strtod wants them: with '.' for mark, and nothing between the thousands. */
static bool read_plain(const char *digits, char mark, double *value)
{
    char plain[LONGEST_NUMBER], *out = plain, *end = NULL;
    for (const char *cursor = digits; *cursor;) {
        if (g_ascii_isdigit(*cursor) || strchr("eE+-", *cursor) || *cursor == mark) {
            *out++ = *cursor == mark ? '.' : *cursor;
            cursor++;
        } else if (out == plain ||
                   !(skip(&cursor, ".") || skip(&cursor, ",") || skip(&cursor, "'") ||
                     skip(&cursor, "\u2019") || skip_space(&cursor)) ||
                   strspn(cursor, DIGITS) != 3) {
            return false;
        }
    }
    *out = '\0';
    *value = g_ascii_strtod(plain, &end);
    return end != plain && *end == '\0' && isfinite(*value);
}

static bool could_be_thousands(const char *digits)
{
    size_t before = strspn(digits, DIGITS);
    return before >= 1 && before <= 3 && digits[0] != '0' && strlen(digits) == before + 4 &&
           strspn(digits + before + 1, DIGITS) == 3;
}

bool vercd_number_read(VercdDecimals *decimals, const char *text, bool is_small, double *value)
{
    const char *digits = text;
    bool negative = skip(&digits, "-") || skip(&digits, "\u2212");
    const char *point = strrchr(digits, '.'), *comma = strrchr(digits, ',');
    const char *last = point && (!comma || point > comma) ? point : comma;
    char mark = last ? *last : '.';
    if (decimals->mark != 0 && !is_small)
        mark = decimals->mark;
    else if (last != NULL && strchr(digits, mark) != last)
        mark = mark == '.' ? ',' : '.';
    if (strlen(digits) >= LONGEST_NUMBER || !read_plain(digits, mark, value))
        return false;
    *value = negative ? -*value : *value;
    if (last == NULL || decimals->mark != 0)
        return true;
    typeof(decimals->point) *use = mark == '.' ? &decimals->point : &decimals->comma;
    if (is_small || *last != mark || !could_be_thousands(digits)) {
        use->seen = true;
    } else if (use->doubt_line == 0) {
        use->doubt_line = decimals->line;
        g_strlcpy(use->doubt, text, sizeof use->doubt);
    }
    return true;
}

bool vercd_decimals_settle(const VercdDecimals *self, const char *file, bool has_semicolons,
                           GError **error)
{
    bool comma_holds = self->comma.seen && !self->point.seen,
         point_holds = !self->comma.seen && (self->point.seen || !has_semicolons);
    typeof(self->point) *use = self->comma.doubt_line && !comma_holds   ? &self->comma
                               : self->point.doubt_line && !point_holds ? &self->point
                                                                        : NULL;
    return use == NULL ||
           vercd_fail(error, VERCD_ERROR_INVALID,
                      "%s:%u: '%s' may have decimals or thousands; say which mark starts the "
                      "decimals, with --decimal point or --decimal comma",
                      file, use->doubt_line, use->doubt);
}

static bool read_digits(const char **cursor, size_t least, size_t most, int *value)
{
    size_t count = strspn(*cursor, DIGITS);
    if (count < least || count > most)
        return false;
    for (*value = 0; count > 0; count--)
        *value = *value * 10 + *(*cursor)++ - '0';
    return true;
}

/* 2024-01-31, 2024/01/31 and 31.01.2024 have one reading each. */
static bool read_date(const char **cursor, VercdMoment *moment)
{
    int first = 0, second = 0, third = 0;
    bool year_first = strspn(*cursor, DIGITS) == 4;
    if (!read_digits(cursor, 1, 4, &first) || **cursor == '\0' || !strchr("-/.", **cursor))
        return false;
    const char mark[] = {*(*cursor)++, '\0'};
    if (!read_digits(cursor, 1, 2, &second) || !skip(cursor, mark))
        return false;
    bool year_last = strspn(*cursor, DIGITS) == 4;
    if (!read_digits(cursor, 1, year_first ? 2 : 4, &third))
        return false;
    if (!year_first && !(year_last && mark[0] == '.')) {
        moment->unknown_day = VERCD_DAY_MISSING + 1 + (first * 100 + second) * 10000 + third;
        return true;
    }
    int year = year_first ? first : third, day = year_first ? third : first;
    if (day > 31 || !g_date_valid_dmy(day, second, year))
        return false;
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, day, second, year);
    moment->seconds = ((double)g_date_get_julian(&date) - UNIX_EPOCH_DAY) * VERCD_DAY_SECONDS;
    return true;
}

static bool read_zone(const char **cursor, VercdMoment *moment)
{
    skip_space(cursor);
    if (skip(cursor, "Z") || skip(cursor, "UTC") || **cursor == '\0')
        return true;
    int sign = skip(cursor, "+") ? 1 : skip(cursor, "-") ? -1 : 0, hours = 0, minutes = 0;
    if (sign != 0 && read_digits(cursor, 4, 4, &minutes)) {
        hours = minutes / 100;
        minutes %= 100;
    } else if (sign == 0 || !read_digits(cursor, 2, 2, &hours) ||
               (skip(cursor, ":") && !read_digits(cursor, 2, 2, &minutes))) {
        return false;
    }
    moment->seconds -= sign * (hours * 3600 + minutes * 60);
    return true;
}

static bool read_clock(const char **cursor, VercdMoment *moment)
{
    int hour = 0, minute = 0, second = 0;
    if (!read_digits(cursor, 1, 2, &hour) || !skip(cursor, ":") ||
        !read_digits(cursor, 2, 2, &minute))
        return false;
    double fraction = 0, unit = 1;
    if (skip(cursor, ":")) {
        if (!read_digits(cursor, 2, 2, &second))
            return false;
        if (skip(cursor, ".") || skip(cursor, ","))
            while (g_ascii_isdigit(**cursor))
                fraction += (*(*cursor)++ - '0') * (unit /= 10);
    }
    skip_space(cursor);
    if (skip(cursor, "AM"))
        hour %= 12;
    else if (skip(cursor, "PM"))
        hour = hour % 12 + 12;
    moment->seconds += hour * 3600 + minute * 60 + second + fraction;
    return hour <= 24 && minute < 60 && second <= 60 && read_zone(cursor, moment);
}

bool vercd_moment_read(const char *text, VercdMoment *moment)
{
    *moment = (VercdMoment){0};
    if (text[strspn(text, DIGITS)] == ':') {
        moment->unknown_day = VERCD_DAY_MISSING;
    } else {
        if (!read_date(&text, moment))
            return false;
        moment->is_whole_day = *text == '\0';
        if (!skip(&text, "T") && !skip(&text, ", ") && !skip_space(&text))
            return moment->is_whole_day;
    }
    return read_clock(&text, moment) && *text == '\0';
}

bool vercd_value_is_missing(const char *text)
{
    static const char *const WORDS[] = {"", "nan", "na", "n/a", "#n/a", "null", "none"};
    for (size_t i = 0; !g_ascii_isdigit(*text) && i < G_N_ELEMENTS(WORDS); i++)
        if (g_ascii_strcasecmp(text, WORDS[i]) == 0)
            return true;
    return false;
}

char *vercd_value_fold(const char *text)
{
    if (g_str_is_ascii(text))
        return g_ascii_strdown(text, -1);
    g_autofree char *valid = g_utf8_make_valid(text, -1), *folded = g_utf8_casefold(valid, -1);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFKC);
}
