/* metrics.json gives a flat object that can be sent on as JSON, or is refused. */
#include "meta/numbers.h"
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) text = g_bytes_new(data, size);
    GError *error = NULL;
    g_autoptr(json_t) numbers = vercd_numbers_parse(text, &error);
    if (!check_outcome(numbers != NULL, &error))
        return 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (numbers, key, value)
        g_assert_true(json_is_number(value) || json_is_string(value) || json_is_null(value));
    g_autoptr(GBytes) encoded = vercd_json_encode(numbers);
    g_autoptr(json_t) again = vercd_json_decode(encoded, "the numbers", &error);
    g_assert_no_error(error);
    g_assert_cmpuint(json_object_size(again), ==, json_object_size(numbers));
    return 0;
}
