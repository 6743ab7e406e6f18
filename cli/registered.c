#include "cli/registered.h"

void cli_print_registered(const json_t *result)
{
    Table *table = table_new();
    bool dry_run = vercd_json_bool(result, "dry_run");
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, version) {
        g_autofree char *why = vercd_json_join(json_object_get(version, "reasons"), "; ");
        g_autofree char *what =
            g_strconcat(!vercd_json_bool(version, "new") ? "unchanged"
                        : dry_run                        ? "would be new"
                                                         : "new",
                        vercd_json_bool(version, "experiment") ? " experiment" : "", NULL);
        table_add(table, vercd_json_text(version, "ref"), what, why, NULL);
    }
    table_print(table, stdout);
}
