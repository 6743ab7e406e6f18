#include "meta/numbers.h"
#include "tests/unit/support.h"

#include <math.h>

static json_t *parse(const char *text, GError **error)
{
    g_autoptr(GBytes) data = text_bytes(text);
    return vercd_numbers_parse(data, error);
}

static void assert_read_as(const char *text, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) numbers = parse(text, &error), wanted = json_loads(expected, 0, NULL);
    g_assert_no_error(error);
    if (!json_equal(numbers, wanted))
        g_error("%s was read as %s", text, vercd_json_pretty(numbers));
}

static void assert_refused(const char *text, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(parse(text, &error));
    assert_failure(error, VERCD_ERROR_INVALID, part);
}

static void test_nesting(void)
{
    assert_read_as("{\"a\": {\"b\": [1, {\"c\": 0.5}], \"d\": {}}, \"ok\": true, \"n\": null}",
                   "{\"a.b.0\": 1, \"a.b.1.c\": 0.5, \"ok\": 1, \"n\": null}");
    assert_read_as("\xef\xbb\xbf[{\"e\\u0301\": 2}]\r\n", "{\"0.\\u00e9\": 2}");
}

static void test_python(void)
{
    assert_read_as("{\"a\": NaN, \"b\": [Infinity,-Infinity], \"\\\"NaN\\\\\": \"a NaN\"}",
                   "{\"a\": \"NaN\", \"b.0\": \"Infinity\", \"b.1\": \"-Infinity\", "
                   "\"\\\"NaN\\\\\": \"a NaN\"}");
    assert_read_as("[9223372036854775807, -100000000000000000000, 1e-05]",
                   "{\"0\": 9223372036854775807, \"1\": -1e20, \"2\": 0.00001}");
    assert_read_as("[\"-0.5\", \"nan\", \"007\"]", "{\"0\": -0.5, \"1\": \"NaN\", \"2\": \"007\"}");
}

static void test_values(void)
{
    g_autoptr(json_t) numbers = parse("[NaN, -Infinity, 2, \"2 ms\", null]", NULL);
    double number = 0;
    g_assert_true(vercd_number_get(json_object_get(numbers, "0"), &number) && isnan(number));
    g_assert_true(vercd_number_get(json_object_get(numbers, "1"), &number) && number == -INFINITY);
    g_assert_true(vercd_number_get(json_object_get(numbers, "2"), &number) && number == 2);
    for (const char *const *key = VERCD_KEYS("3", "4", "5"); *key; key++)
        g_assert_false(vercd_number_get(json_object_get(numbers, *key), &number));
}

static void test_refusals(void)
{
    assert_refused("{\"a\": {\"b\": 1}, \"a.b\": 2}", "both be named 'a.b'");
    assert_refused("{\"a\": 1,\n\"a\": 2}", "line 2: duplicate object key");
    assert_refused("{\"a\": 1}\n{\"a\": 2}", "line 2");
    assert_refused("{\"a\": nan}", "near 'nan'");
    assert_refused("{\"a\": 1e999}", "write Infinity");
    assert_refused("{\"\xe9\": 1}", "not UTF-8");
    assert_refused("{\"a\\", "line 1");
    assert_refused("", "one JSON object");
}

static void test_limits(void)
{
    g_autofree char *opening = g_strnfill(300, '['), *closing = g_strnfill(300, ']'),
                    *deep = g_strconcat(opening, "1", closing, NULL);
    assert_refused(deep, "over 512 bytes");
    g_autoptr(GString) many = g_string_new("[0");
    for (int i = 0; i < VERCD_NUMBERS_COUNT_LIMIT; i++)
        g_string_append(many, ",0");
    assert_refused(g_string_append(many, "]")->str, "over 100000 values");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/numbers/nested-values-get-dotted-keys", test_nesting);
    g_test_add_func("/numbers/what-python-writes-is-read", test_python);
    g_test_add_func("/numbers/text-and-null-are-not-numbers", test_values);
    g_test_add_func("/numbers/what-is-ambiguous-or-wrong-is-named", test_refusals);
    g_test_add_func("/numbers/limits-are-stated", test_limits);
    return g_test_run();
}
