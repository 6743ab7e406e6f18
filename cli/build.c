#include "cli/commands.h"
#include "cli/consent.h"

static bool show_plan(Cli *cli, GError **error)
{
    json_t *request = json_pack("{so sb}", "refs", cli_refs(cli, MANY), "trust_store",
                                cli->settings->trust_store),
           *step = NULL;
    g_autoptr(json_t) plan = cli_call(cli, "POST", "/v1/plan", request, error);
    if (plan == NULL || cli_print_json(cli, plan))
        return plan != NULL;
    Table *table = table_new();
    size_t index = 0;
    json_array_foreach (json_object_get(plan, "steps"), index, step) {
        g_autofree char *action = g_strconcat("would ", vercd_json_text(step, "action"), NULL);
        g_autofree char *why =
            g_strconcat(vercd_json_text(step, "why"),
                        vercd_json_string(step, "needed_by") ? "; an input of " : "",
                        vercd_json_text(step, "needed_by"),
                        vercd_json_bool(step, "trusted") ? "" : "; not yet accepted here", NULL);
        table_add(table, vercd_json_text(step, "ref"), action, why, NULL);
    }
    table_print(table, stdout);
    if (index == 0)
        cli_say("Nothing would run: all of it is built");
    return true;
}

static bool run(Cli *cli, GError **error)
{
    if (vercd_json_bool(cli->options, "dry_run"))
        return show_plan(cli, error);
    g_autoptr(json_t) result = cli_build(cli, cli_refs(cli, MANY), true, error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, version) {
        const char *ref = vercd_json_text(version, "ref");
        if (vercd_json_is(version, "state", "built"))
            cli_say("%s is built", ref);
        else
            cli_say("%s is under way; 'vercd log -f %s' follows it", ref, ref);
    }
    return true;
}

const Command COMMAND_BUILD = {
    "build",
    "REF...",
    "Build versions and their inputs, or try failed ones again",
    "vercd build metrics/accuracy",
    1,
    MANY,
    OPTIONS({"dry-run", 'n', OPTION_SWITCH, NULL, "Show what would run, and why"},
            {"detach", 'd', OPTION_SWITCH, NULL, "Start the builds, and do not wait"}, YES_OPTION),
    false,
    run,
};
