/* What people type: REFs, URLs, sizes and durations. The form that each is brought to is stable. */
#include "base/text.h"
#include "meta/ref.h"
#include "store/store.h"
#include "tests/fuzz/support.h"

#include <math.h>

static void check_ref(const char *text)
{
    GError *error = NULL;
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, &error);
    if (!check_outcome(ref != NULL, &error))
        return;
    g_autoptr(VercdRef) again = vercd_ref_parse(ref->artifact, &error);
    g_assert_no_error(error);
    g_assert_cmpstr(again->artifact, ==, ref->artifact);
    g_assert_null(again->selector);
    g_autofree char *version = vercd_ref_format(ref->artifact, ref->number);
    g_assert_true(ref->number == 0 || g_str_equal(strrchr(version, '/') + 1, ref->selector));
}

static void check_url(const char *text)
{
    GError *error = NULL;
    g_autofree char *url = vercd_store_canonical_url(text, &error);
    if (!check_outcome(url != NULL, &error))
        return;
    g_autofree char *again = vercd_store_canonical_url(url, &error);
    g_assert_no_error(error);
    g_assert_cmpstr(again, ==, url);
    g_autofree char *key = NULL, *top = vercd_store_split_url(url, &key);
    g_autofree char *joined = vercd_store_join_url(top, key);
    g_assert_cmpstr(joined, ==, url);
    g_assert_true(vercd_store_url_lies_in(url, top));
}

static void check_amounts(const char *text)
{
    GError *error = NULL;
    uint64_t bytes = 0;
    if (check_outcome(vercd_parse_size(text, &bytes, &error), &error))
        g_assert_cmpstr(vercd_format_size(bytes).text, !=, "");
    double seconds = 0;
    if (check_outcome(vercd_parse_duration(text, &seconds, &error), &error))
        g_assert_true(isfinite(seconds) && seconds >= 0 && *vercd_format_duration(seconds).text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    check_ref(text);
    check_url(text);
    check_amounts(text);
    g_autofree char *shown = vercd_printable(text);
    g_assert_true(g_utf8_validate(shown, -1, NULL) && strpbrk(shown, "\x1b\r\b") == NULL);
    return 0;
}
