#include "cli/commands.h"

static void add_row(Table *table, const json_t *result, const char *key, const char *label,
                    const char *why)
{
    const json_t *tally = json_object_get(result, key);
    if (vercd_json_int(tally, "objects") > 0)
        table_add(table, label, vercd_format_count(vercd_json_int(tally, "objects"), "object").text,
                  vercd_format_size(vercd_json_int(tally, "bytes")).text, why, NULL);
}

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) request = json_copy(cli->options);
    const char *age = vercd_json_string(request, "min_age");
    double seconds = 0;
    g_autoptr(GError) problem = NULL;
    if (age != NULL && !vercd_parse_duration(age, &seconds, &problem))
        return vercd_fail(error, VERCD_ERROR_USAGE, "--min-age: %s", problem->message);
    if (age != NULL)
        json_object_set_new(request, "min_age", json_real(seconds));
    g_autoptr(json_t) result = cli_call(cli, "POST", "/v1/gc", g_steal_pointer(&request), error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    bool dry_run = vercd_json_bool(result, "dry_run");
    Table *table = table_new();
    add_row(table, result, "repacked", dry_run ? "Would repack" : "Repacked", "mostly unused");
    add_row(table, result, "removed", dry_run ? "Would remove" : "Removed", "unused");
    add_row(table, result, "spared", dry_run ? "Would spare" : "Spared",
            "perhaps an upload under way; see --min-age");
    add_row(table, result, "kept", dry_run ? "Would keep" : "Kept", "in use");
    table_print(table, stdout);
    cli_say("%s %s", dry_run ? "That would free about" : "Freed",
            vercd_format_size(vercd_json_int(result, "freed")).text);
    return true;
}

const Command COMMAND_GC = {
    "gc",
    "",
    "Free the store's space that no version needs",
    "vercd gc --dry-run",
    0,
    0,
    OPTIONS({"dry-run", 'n', OPTION_SWITCH, NULL, "Show what would be freed"},
            {"min-age", 0, OPTION_TEXT, "DURATION",
             "Spare unfinished uploads younger than this (default: 1d)"}),
    false,
    run,
};
