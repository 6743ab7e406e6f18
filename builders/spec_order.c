/* The order in which the artifacts of one vercd.yaml can be registered. */
#include "builders/spec_private.h"

#define CYCLE_ENDS_SHOWN 10

/* An item whose inputs are being placed. */
typedef struct {
    VercdSpecItem *item;
    void *next_input; /* an iterator over its inputs */
} Visit;

static json_t *inputs_of(const VercdSpecItem *item)
{
    return json_object_get(item->fields, "inputs");
}

static void begin_visit(GArray *path, GHashTable *begun, VercdSpecItem *item)
{
    Visit visit = {item, json_object_iter(inputs_of(item))};
    g_array_append_val(path, visit);
    g_hash_table_add(begun, item);
}

/* The last item of path names input, which is on path too, under alias. */
static bool fail_cycle(const VercdSpec *self, const GArray *path, const VercdSpecItem *input,
                       const char *alias, GError **error)
{
    const VercdSpecItem *item = g_array_index(path, Visit, path->len - 1).item;
    unsigned line = vercd_spec_line(item, "inputs", alias);
    if (item == input)
        return vercd_yaml_fail(self->file, line, error,
                               "%s: it takes itself as an input; for an earlier version, write "
                               "%s/latest or %s/vN",
                               item->artifact, item->artifact, item->artifact);
    guint first = 0;
    while (g_array_index(path, Visit, first).item != input)
        first++;
    g_autoptr(GString) cycle = g_string_new(NULL);
    for (guint i = first; i < path->len; i++) {
        if (i - first < CYCLE_ENDS_SHOWN || path->len - i <= CYCLE_ENDS_SHOWN)
            g_string_append_printf(cycle, "%s -> ", g_array_index(path, Visit, i).item->artifact);
        else if (i - first == CYCLE_ENDS_SHOWN)
            g_string_append(cycle, "... -> ");
    }
    return vercd_yaml_fail(self->file, line, error,
                           "%s: the inputs form a cycle: %s%s; remove one, or name an earlier "
                           "version with /latest or /vN",
                           item->artifact, cycle->str, input->artifact);
}

bool vercd_spec_order(VercdSpec *self, GError **error)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    g_autoptr(GHashTable) begun = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(Visit));
    for (guint i = 0; i < self->items->len; i++) {
        if (!g_hash_table_contains(begun, self->items->pdata[i]))
            begin_visit(path, begun, self->items->pdata[i]);
        while (path->len > 0) {
            Visit *visit = &g_array_index(path, Visit, path->len - 1);
            void *pair = visit->next_input;
            if (pair == NULL) {
                g_ptr_array_add(order, visit->item);
                g_hash_table_add(placed, visit->item);
                g_array_set_size(path, path->len - 1);
                continue;
            }
            visit->next_input = json_object_iter_next(inputs_of(visit->item), pair);
            const VercdSpecItem *input =
                vercd_spec_bound_input(self, json_string_value(json_object_iter_value(pair)));
            if (input == NULL || g_hash_table_contains(placed, input))
                continue;
            if (g_hash_table_contains(begun, input))
                return fail_cycle(self, path, input, json_object_iter_key(pair), error);
            begin_visit(path, begun, (VercdSpecItem *)input);
        }
    }
    for (guint i = 0; i < order->len; i++)
        self->items->pdata[i] = order->pdata[i];
    return true;
}
