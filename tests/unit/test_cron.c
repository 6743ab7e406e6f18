#include "base/cron.h"
#include "tests/unit/support.h"

/* Central Europe's rules, written out so that the test needs no zone files. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

/* times is "START TIME TIME...", all in UTC as 2027-01-01T00:00. */
static void assert_times(const char *text, const char *zone, const char *times)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VercdCron) cron = vercd_cron_parse(text, zone, &error);
    g_assert_no_error(error);
    g_auto(GStrv) expected = g_strsplit(times, " ", -1);
    for (char **at = expected; at[1] != NULL; at++) {
        g_autofree char *whole = g_strconcat(*at, ":00Z", NULL);
        g_autoptr(GDateTime) after = g_date_time_new_from_iso8601(whole, NULL);
        g_autoptr(GDateTime) next =
            g_date_time_new_from_unix_utc(vercd_cron_next(cron, g_date_time_to_unix(after)));
        g_autofree char *found = g_date_time_format(next, "%FT%R");
        g_assert_cmpstr(found, ==, at[1]);
    }
}

/* 1 January 2027 is a Friday. */
static void test_fields(void)
{
    assert_times("*/25 * * * *", "UTC", "2027-01-01T00:25 2027-01-01T00:50 2027-01-01T01:00");
    assert_times("50/5 22-1/3 * * ?", "UTC", "2027-01-01T01:50 2027-01-01T01:55 2027-01-01T22:50");
    assert_times(" 05\t02  * *  Mon-FRI\n", "UTC",
                 "2027-01-01T00:00 2027-01-01T02:05 2027-01-04T02:05");
    assert_times("0 0 * * sat-mon", "UTC",
                 "2027-01-01T00:00 2027-01-02T00:00 2027-01-03T00:00 2027-01-04T00:00 "
                 "2027-01-09T00:00");
    assert_times("0 0 * * tues, thursday ,7", "UTC",
                 "2027-01-01T00:00 2027-01-03T00:00 2027-01-05T00:00 2027-01-07T00:00");
    assert_times("0 0 31 nov-feb *", "UTC", "2027-01-31T00:00 2027-12-31T00:00");
    assert_times("0 0 29 2 *", "UTC", "2096-02-29T00:00 2104-02-29T00:00");
    assert_times("@Daily", "+05:30", "2027-01-01T00:00 2027-01-01T18:30 2027-01-02T18:30");
    assert_times("@weekly", "-10:00", "2027-01-01T00:00 2027-01-03T10:00");
}

static void test_either_day(void)
{
    assert_times("0 0 13 * fri", "UTC",
                 "2027-01-01T00:00 2027-01-08T00:00 2027-01-13T00:00 2027-01-15T00:00");
    assert_times("0 0 */2 * fri", "UTC", "2027-01-01T00:00 2027-01-15T00:00");
}

static void test_skipped_time(void)
{
    assert_times("15,30 2 * * *", BERLIN,
                 "2027-03-27T01:15 2027-03-27T01:30 2027-03-28T01:00 2027-03-29T00:15");
}

static void test_repeated_time(void)
{
    assert_times("30 2 * * *", BERLIN, "2027-10-30T00:30 2027-10-31T00:30 2027-11-01T01:30");
    assert_times("*/30 * * * *", BERLIN,
                 "2027-10-31T00:00 2027-10-31T00:30 2027-10-31T01:00 2027-10-31T01:30 "
                 "2027-10-31T02:00");
}

static void test_mistakes(void)
{
    static const char *const CASES[][3] = {
        {"", "UTC", "five fields"},
        {"0 0 2 * * *", "UTC", "five fields"},
        {"@reboot", "UTC", "@daily"},
        {"0 24 * * *", "UTC", "'24' is no hour"},
        {"H 2 * * *", "UTC", "is no minute"},
        {"0 0 0 * *", "UTC", "day of the month"},
        {"0 0 * * mo", "UTC", "day of the week"},
        {"1,,2 0 * * *", "UTC", "is no minute"},
        {"1- 0 * * *", "UTC", "is no minute"},
        {"*/90 * * * *", "UTC", "1 to 60"},
        {"*/0 * * * *", "UTC", "1 to 60"},
        {"0 0 30 feb *", "UTC", "never comes"},
        {"@daily", "Europe/Berln", "time zone"},
        {"@daily", "PST", "time zone"},
        {"@daily", "", "time zone"},
        {"@daily", "UTC+2", "opposite"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        g_test_message("%s in %s", CASES[i][0], CASES[i][1]);
        g_assert_null(vercd_cron_parse(CASES[i][0], CASES[i][1], &error));
        g_assert_error(error, VERCD_ERROR, VERCD_ERROR_INVALID);
        g_assert_nonnull(strstr(error->message, CASES[i][2]));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cron/fields-are-read-as-people-type-them", test_fields);
    g_test_add_func("/cron/day-of-month-or-of-week-is-enough", test_either_day);
    g_test_add_func("/cron/skipped-time-comes-once-as-clocks-change", test_skipped_time);
    g_test_add_func("/cron/repeated-time-comes-once-unless-hourly", test_repeated_time);
    g_test_add_func("/cron/mistakes-name-their-cause", test_mistakes);
    return g_test_run();
}
