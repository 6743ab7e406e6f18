/* vercd.yaml is understood, or refused with its name and a message that is safe to show. */
#include "base/text.h"
#include "builders/spec.h"
#include "tests/fuzz/support.h"

static void check_order(const VercdSpec *spec, guint index)
{
    const VercdSpecItem *item = spec->items->pdata[index];
    g_assert_true(vercd_spec_find(spec, item->artifact) == item);
    g_bytes_unref(vercd_json_encode(item->fields));
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (json_object_get(item->fields, "inputs"), alias, input) {
        const VercdSpecItem *bound = vercd_spec_bound_input(spec, json_string_value(input));
        guint place = 0;
        g_assert_true(bound == NULL ||
                      (g_ptr_array_find(spec->items, bound, &place) && place < index));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) text = g_bytes_new(data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(VercdSpec) spec = vercd_spec_parse(text, VERCD_SPEC_NAME, "project", &error);
    if (spec == NULL) {
        g_assert_error(error, VERCD_ERROR, VERCD_ERROR_INVALID);
        g_assert_true(g_str_has_prefix(error->message, VERCD_SPEC_NAME ":"));
        g_autofree char *shown = vercd_printable(error->message);
        g_assert_cmpstr(shown, ==, error->message);
        return 0;
    }
    g_assert_no_error(error);
    for (guint i = 0; i < spec->items->len; i++)
        check_order(spec, i);
    return 0;
}
