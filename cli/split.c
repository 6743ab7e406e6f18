#include "split/split.h"

#include "cli/commands.h"

static void warn_of_bridge(const json_t *bridge)
{
    g_autoptr(GString) ties = g_string_new(NULL);
    const char *part = NULL;
    json_t *id = NULL;
    json_object_foreach (json_object_get(bridge, "tied"), part, id)
        g_string_append_printf(ties, "%s%s ('%s')", ties->len ? " and " : "", part,
                               json_string_value(id));
    cli_warn("vercd: left out '%s', which bridges %s", vercd_json_text(bridge, "id"), ties->str);
}

static void print_parts(const json_t *result)
{
    Table *table = table_new();
    const char *part = NULL;
    json_t *share = NULL;
    json_object_foreach (json_object_get(result, "share"), part, share) {
        g_autofree char *percent = g_strdup_printf("%.1f%%", 100 * json_number_value(share));
        int64_t count = vercd_json_int(json_object_get(result, "logs"), part);
        table_add(table, part, vercd_format_count(count, "log").text, percent, NULL);
    }
    table_print(table, stdout);
    if (vercd_json_int(result, "kept") > 0)
        cli_say("Kept %s where the previous split had them.",
                vercd_format_count(vercd_json_int(result, "kept"), "log").text);
}

static bool run(Cli *cli, GError **error)
{
    if (json_object_get(cli->options, "out") == NULL)
        vercd_json_set_string(cli->options, "out", g_getenv("VERCD_OUT"));
    g_autoptr(json_t) result = vercd_split(cli->options, error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    print_parts(result);
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach (json_object_get(result, "bridges"), index, item)
        warn_of_bridge(item);
    json_array_foreach (json_object_get(result, "notes"), index, item)
        cli_warn("vercd: %s", json_string_value(item));
    return true;
}

const Command COMMAND_SPLIT = {
    "split",
    "",
    "Assign logs to train, test and validation: by place, group or id",
    "vercd split --index \"$VERCD_IN_INDEX/tracks.csv\" --distance 200m --logs \"$VERCD_IN_LOGS\"",
    0,
    0,
    OPTIONS(
        {"index", 0, OPTION_TEXT, "FILE", "A CSV or JSON Lines table: a row for each log or point"},
        {"ids", 0, OPTION_TEXT, "FILE", "Select the logs listed here, one on each line"},
        {"where", 0, OPTION_LIST, "CONDITION",
         "Select logs with a row such as 'weather = rain|snow' or 'date >= 2024-01-31'"},
        {"logs", 0, OPTION_TEXT, "DIR", "Link to the logs in this folder"},
        {"distance", 0, OPTION_TEXT, "200m", "Keep together logs that come this near each other"},
        {"group", 0, OPTION_TEXT, "COLUMN", "Keep together logs that share a value here"},
        {"by-id", 0, OPTION_SWITCH, NULL, "Place each log of the index by itself"},
        {"ratios", 0, OPTION_TEXT, "75/15/10", "The shares of train, test and validation"},
        {"previous", 0, OPTION_TEXT, "DIR", "Keep logs where this split has them; '' is none"},
        {"seed", 0, OPTION_TEXT, "TEXT", "Draw another split"},
        {"column", 0, OPTION_LIST, "ROLE=NAME", "The index's column for id, lat, lon or time"},
        {"decimal", 0, OPTION_TEXT, "point|comma", "The index's decimal mark, if it is in doubt"},
        {"out", 0, OPTION_TEXT, "DIR", "Where to write; by default VERCD_OUT"}),
    false,
    run,
    true,
};
