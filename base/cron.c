#include "base/cron.h"

#include <string.h>

#define DAY ((int64_t)86400)
#define EVERY_HOUR 0xffffff
/* Of 1 January 1970, as GDate counts. */
#define EPOCH_DAY 719163
/* The calendar's weekdays repeat within this. */
#define HORIZON_DAYS ((int64_t)41 * 366)
#define EXAMPLE "as in '30 2 * * mon-fri'"

enum {
    MINUTES,
    HOURS,
    DAYS,
    MONTHS,
    WEEKDAYS,
    FIELD_COUNT
};

struct VercdCron {
    uint64_t allowed[FIELD_COUNT]; /* a bit for each value */
    bool either_day;               /* a day of the month or a weekday is enough */
    GTimeZone *zone;
};

typedef struct {
    const char *noun;
    unsigned least, most, cycle;
    const char *names[13];
} Field;

static const Field FIELDS[FIELD_COUNT] = {
    {"minute", 0, 59, 60},
    {"hour", 0, 23, 24},
    {"day of the month", 1, 31, 31},
    {"month",
     1,
     12,
     12,
     {"january", "february", "march", "april", "may", "june", "july", "august", "september",
      "october", "november", "december"}},
    {"day of the week",
     0,
     7,
     7,
     {"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}},
};

static const char *const WORDS[][2] = {
    {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
};

static bool read_value(const Field *field, const char *text, guint64 *value)
{
    for (unsigned i = 0; text != NULL && strlen(text) >= 3 && field->names[i] != NULL; i++) {
        *value = field->least + i;
        if (g_str_has_prefix(field->names[i], text))
            return true;
    }
    return text && g_ascii_string_to_unsigned(text, 10, field->least, field->most, value, NULL);
}

/* Reads *, VALUE or FIRST-LAST, each perhaps with /STEP. A range may go round, as fri-mon does. */
static bool read_item(const Field *field, const char *text, uint64_t *allowed, GError **error)
{
    g_autofree char *range = g_strndup(text, strcspn(text, "/"));
    const char *slash = strchr(text, '/');
    g_auto(GStrv) ends = g_strsplit(range, "-", 2);
    guint64 first = field->least, last = field->least + field->cycle - 1, step = 1;
    if (strcmp(range, "*") != 0 && strcmp(range, "?") != 0) {
        if (!read_value(field, ends[0], &first) || (ends[1] && !read_value(field, ends[1], &last)))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "'%s' is no %s; write %u to %u%s, a range with '-', or '*'", text,
                              field->noun, field->least, field->most,
                              field->names[0] ? ", an English name" : "");
        if (ends[1] == NULL && slash == NULL)
            last = first;
    }
    if (slash != NULL && !g_ascii_string_to_unsigned(slash + 1, 10, 1, field->cycle, &step, NULL))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the step of '%s' must be 1 to %u, since the %s starts over after that",
                          text, field->cycle, field->noun);
    for (guint64 value = first; value <= (last < first ? last + field->cycle : last); value += step)
        *allowed |= (uint64_t)1 << (field->least + (value - field->least) % field->cycle);
    return true;
}

static bool read_fields(VercdCron *self, const char *text, GError **error)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *lower = g_strstrip(g_ascii_strdown(valid, -1));
    const char *line = lower;
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        if (strcmp(lower, WORDS[i][0]) == 0)
            line = WORDS[i][1];
    g_auto(GStrv) fields = g_regex_split_simple("(?<![,\\s])\\s+(?![,\\s])", line, 0, 0);
    if (g_strv_length(fields) != FIELD_COUNT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "write five fields (minute, hour, day of the month, month, day of the "
                          "week), " EXAMPLE ", or @hourly, @daily, @weekly, @monthly or @yearly");
    for (int i = 0; i < FIELD_COUNT; i++) {
        g_auto(GStrv) items = g_strsplit(fields[i], ",", -1);
        for (char **item = items; *item; item++)
            if (!read_item(&FIELDS[i], g_strstrip(*item), &self->allowed[i], error))
                return false;
    }
    self->either_day = !strchr("*?", fields[DAYS][0]) && !strchr("*?", fields[WEEKDAYS][0]);
    return true;
}

VercdCron *vercd_cron_parse(const char *text, const char *zone, GError **error)
{
    g_autoptr(VercdCron) self = g_new0(VercdCron, 1);
    if (g_regex_match_simple("^(UTC|GMT)[-+]0*[1-9]", zone, G_REGEX_CASELESS, 0))
        return vercd_fail_null(
            error, VERCD_ERROR_INVALID,
            "people and programs read the sign of the time zone '%s' in opposite "
            "ways; give --timezone a name such as Europe/Berlin, or +02:00",
            zone);
    self->zone = g_time_zone_new_identifier(zone);
    if (self->zone == NULL)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "'%s' is not a time zone that this machine knows; give --timezone a "
                               "name such as Europe/Berlin or UTC",
                               zone);
    if (!read_fields(self, text, error)) {
        g_prefix_error(error, "cannot read the times '%s': ", text);
        return NULL;
    }
    if (vercd_cron_next(self, 0) == INT64_MAX)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "'%s' never comes, since that month has no such day", text);
    return g_steal_pointer(&self);
}

void vercd_cron_free(VercdCron *self)
{
    g_clear_pointer(&self->zone, g_time_zone_unref);
    g_free(self);
}

static bool allows(const VercdCron *self, int field, int64_t value)
{
    return (self->allowed[field] >> value & 1) != 0;
}

static bool allows_day(const VercdCron *self, int64_t day)
{
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_julian(&date, EPOCH_DAY + day);
    bool by_date = allows(self, DAYS, g_date_get_day(&date)),
         by_weekday = allows(self, WEEKDAYS, g_date_get_weekday(&date) % 7);
    return allows(self, MONTHS, g_date_get_month(&date)) &&
           (self->either_day ? by_date || by_weekday : by_date && by_weekday);
}

static int64_t offset_at(const VercdCron *self, int64_t moment)
{
    return g_time_zone_get_offset(
        self->zone, g_time_zone_find_interval(self->zone, G_TIME_TYPE_UNIVERSAL, moment));
}

/* When, later than `after`, the zone's clocks count as showing `local`; INT64_MAX if never. */
static int64_t moment_of(const VercdCron *self, int64_t local, int64_t after)
{
    int64_t before = offset_at(self, local - DAY), later = offset_at(self, local + DAY);
    int64_t moment = local - MAX(before, later), last = local - MIN(before, later);
    while (moment + offset_at(self, moment) < local && moment < last)
        moment += 60;
    if (moment <= after && self->allowed[HOURS] == EVERY_HOUR &&
        last + offset_at(self, last) == local)
        moment = last;
    return moment > after ? moment : INT64_MAX;
}

int64_t vercd_cron_next(const VercdCron *self, int64_t after)
{
    int64_t next = INT64_MAX, first = after / DAY - 1;
    for (int64_t day = first; day < first + HORIZON_DAYS && (day - 1) * DAY < next; day++) {
        if (!allows_day(self, day))
            continue;
        for (int64_t minute = 0; minute < DAY / 60; minute++) {
            if (!allows(self, HOURS, minute / 60) || !allows(self, MINUTES, minute % 60))
                continue;
            int64_t moment = moment_of(self, day * DAY + minute * 60, after);
            next = MIN(next, moment);
        }
    }
    return next;
}

char *vercd_cron_format(const VercdCron *self, int64_t moment)
{
    g_autoptr(GDateTime) universal = g_date_time_new_from_unix_utc(moment);
    g_autoptr(GDateTime) local = universal ? g_date_time_to_timezone(universal, self->zone) : NULL;
    return local ? g_date_time_format(local, "%a %F %R %Z") : g_strdup("never");
}
