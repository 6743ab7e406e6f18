#include "cli/commands.h"
#include "cli/runs.h"
#include "meta/ref.h"

static void add_event(Table *table, const json_t *event)
{
    /* A newline would let one event pass for two. */
    g_autofree char *by = g_strdelimit(g_strdup(vercd_json_text(event, "by")), "\n\t", ' '),
                    *detail = g_strdelimit(g_strdup(vercd_json_text(event, "detail")), "\n\t", ' ');
    table_add(table, vercd_format_time(vercd_json_int(event, "time")).text, by,
              vercd_json_text(event, vercd_json_string(event, "ref") ? "ref" : "artifact"),
              vercd_json_text(event, "event"), detail, NULL);
}

static void add_run(Table *table, const json_t *run)
{
    g_autofree char *title = cli_run_title(run), *detail = cli_run_detail(run);
    table_add(table, vercd_format_time(vercd_json_int(run, "started")).text, "schedule",
              vercd_json_text(run, "schedule"), title, detail, NULL);
}

static void print_history(const json_t *events, const json_t *runs)
{
    Table *table = table_new();
    size_t index = 0, next = 0;
    json_t *run = NULL;
    json_array_foreach (runs, index, run) {
        while (next < json_array_size(events) &&
               vercd_json_int(json_array_get(events, next), "time") <
                   vercd_json_int(run, "started"))
            add_event(table, json_array_get(events, next++));
        add_run(table, run);
    }
    while (next < json_array_size(events))
        add_event(table, json_array_get(events, next++));
    if (table->len == 0)
        cli_warn("Nothing has happened yet");
    table_print(table, stdout);
}

static bool run(Cli *cli, GError **error)
{
    const char *limit = vercd_json_string(cli->options, "limit");
    gint64 count = 0;
    if (limit != NULL && !g_ascii_string_to_signed(limit, 10, 0, INT64_MAX, &count, NULL))
        return vercd_fail(error, VERCD_ERROR_USAGE, "give --limit a number, or 0 for all");
    json_t *request = limit ? json_pack("{sI}", "limit", (json_int_t)count) : json_object();
    const char *operand = cli->operands[0];
    g_autofree char *ref = operand ? cli_ref(operand, NULL) : NULL;
    if (operand != NULL && vercd_name_check(operand, NULL) && vercd_artifact_parts(ref) == 0)
        vercd_json_set_string(request, "schedule", operand);
    else
        vercd_json_set_string(request, "of", ref);
    g_autoptr(json_t) result = cli_call(cli, "GET", "/v1/history", request, error);
    if (result != NULL && !cli_print_json(cli, result))
        print_history(json_object_get(result, "events"), json_object_get(result, "runs"));
    return result != NULL;
}

const Command COMMAND_HISTORY = {
    "history",
    "[REF|SCHEDULE]",
    "Show who did what and when, and how schedules' runs went",
    "vercd history models/classifier",
    0,
    1,
    OPTIONS({"limit", 'n', OPTION_TEXT, "COUNT", "Show the last COUNT (default 50); 0 for all"}),
    false,
    run,
};
