/* A cron line is refused, or has times that keep coming, also where the clocks change. */
#include "base/cron.h"
#include "tests/fuzz/support.h"

#define BEFORE_CLOCKS_CHANGE 1711839600 /* 2024-03-30 23:00 UTC */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    GError *error = NULL;
    g_autoptr(VercdCron) cron = vercd_cron_parse(text, "CET-1CEST,M3.5.0,M10.5.0/3", &error);
    if (!check_outcome(cron != NULL, &error))
        return 0;
    int64_t first = vercd_cron_next(cron, BEFORE_CLOCKS_CHANGE);
    g_assert_cmpint(first, >, BEFORE_CLOCKS_CHANGE);
    g_assert_cmpint(vercd_cron_next(cron, first - 1), ==, first);
    g_assert_cmpint(vercd_cron_next(cron, first), >=, first + 60);
    g_free(vercd_cron_format(cron, first));
    return 0;
}
