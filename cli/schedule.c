#include "cli/commands.h"
#include "cli/registered.h"
#include "cli/runs.h"

#define EXAMPLE "vercd schedule add nightly '0 2 * * *' --on-failure ./notify.sh"
#define ONLY_WHILE_UP \
    "Schedules fire only while this home's daemon runs. After 'vercd stop' or a reboot, any " \
    "command starts it again, and a schedule that missed its time runs once."

static json_t *call_on_name(Cli *cli, const char *method, const char *path, json_t *more,
                            GError **error)
{
    g_autoptr(json_t) taken = more;
    json_t *request = cli_request(cli, error);
    if (request == NULL)
        return NULL;
    json_object_update(request, taken);
    vercd_json_set_string(request, "name", cli->operands[1]);
    return cli_call(cli, method, path, request, error);
}

static bool add(Cli *cli, GError **error)
{
    json_t *refs = json_array();
    for (char **operand = cli->operands + 3; *operand; operand++) {
        g_autofree char *ref = cli_ref(*operand, NULL);
        json_array_append_new(refs, vercd_json_message(ref));
    }
    g_autoptr(json_t) more = json_pack("{ss so}", "cron", cli->operands[2], "refs", refs);
    if (json_array_size(refs) > 0 && cli->operands[2][0] != '@' &&
        strpbrk(cli->operands[2], " \t") == NULL)
        return vercd_fail(error, VERCD_ERROR_USAGE, "put the times in quotes, as in: " EXAMPLE);
    g_autoptr(json_t) added = call_on_name(cli, "POST", "/v1/schedules", json_incref(more), error);
    if (added == NULL || cli_print_json(cli, added))
        return added != NULL;
    cli_say("%s will run the branch %s of %s, first on %s", vercd_json_text(added, "name"),
            vercd_json_text(added, "branch"), vercd_json_text(added, "repository"),
            vercd_json_text(added, "next"));
    cli_warn(ONLY_WHILE_UP);
    return true;
}

static bool list(Cli *cli, GError **error)
{
    g_autoptr(json_t) result = cli_call(cli, "GET", "/v1/schedules", NULL, error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    if (json_array_size(json_object_get(result, "schedules")) == 0) {
        cli_warn("This home has no schedules; 'vercd schedule add' makes one");
        return true;
    }
    Table *table = table_new();
    table_add(table, "NAME", "TIMES", "NEXT", "LAST", "BRANCH", "REPOSITORY", NULL);
    size_t index = 0;
    json_t *each = NULL;
    json_array_foreach (json_object_get(result, "schedules"), index, each) {
        const json_t *last = json_object_get(each, "last");
        const char *problem = vercd_json_string(each, "problem");
        g_autofree char *title = last ? cli_run_title(last) : g_strdup("none");
        table_add(table, vercd_json_text(each, "name"), vercd_json_text(each, "cron"),
                  problem ? "never" : vercd_json_text(each, "next"), title,
                  vercd_json_text(each, "branch"), vercd_json_text(each, "repository"), NULL);
        if (problem != NULL)
            cli_warn("warning: %s cannot run: %s", vercd_json_text(each, "name"), problem);
    }
    table_print(table, stdout);
    return true;
}

static bool remove_one(Cli *cli, GError **error)
{
    g_autoptr(json_t) result = cli_call(cli, "DELETE", "/v1/schedules",
                                        json_pack("{ss}", "name", cli->operands[1]), error);
    if (result != NULL && !cli_print_json(cli, result))
        cli_say("Removed the schedule %s", cli->operands[1]);
    return result != NULL;
}

static bool run_now(Cli *cli, GError **error)
{
    g_autoptr(json_t) run = call_on_name(cli, "POST", "/v1/schedules/run", NULL, error);
    if (run == NULL)
        return false;
    cli->status = !vercd_json_is(run, "state", "passed") && !vercd_json_is(run, "state", "running");
    if (cli_print_json(cli, run))
        return true;
    cli_print_registered(run);
    g_autofree char *title = cli_run_title(run), *detail = cli_run_detail(run);
    cli_say("%s: %s: %s", cli->operands[1], title, detail);
    return true;
}

static bool run(Cli *cli, GError **error)
{
    const struct {
        const char *name, *operands;
        guint least, most;
        const char *const *options;
        bool (*run)(Cli *cli, GError **error);
    } actions[] = {
        {"add", " NAME 'TIMES' [REF...]", 2, G_MAXUINT,
         VERCD_KEYS("repo", "branch", "timezone", "reproduce", "on_failure"), add},
        {"list", "", 0, 0, VERCD_KEYS(NULL), list},
        {"remove", " NAME", 1, 1, VERCD_KEYS(NULL), remove_one},
        {"run", " NAME", 1, 1, VERCD_KEYS("detach"), run_now},
    };
    guint count = g_strv_length(cli->operands) - 1;
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (strcmp(cli->operands[0], actions[i].name) != 0)
            continue;
        if (count < actions[i].least || count > actions[i].most)
            return vercd_fail(error, VERCD_ERROR_USAGE, "write: vercd schedule %s%s",
                              actions[i].name, actions[i].operands);
        const char *key = NULL;
        json_t *unused = NULL;
        json_object_foreach (cli->options, key, unused) {
            g_autofree char *flag = g_strdelimit(g_strdup(key), "_", '-');
            if (!g_strv_contains(actions[i].options, key))
                return vercd_fail(error, VERCD_ERROR_USAGE,
                                  "'schedule %s' does not take --%s; see 'vercd schedule --help'",
                                  actions[i].name, flag);
        }
        return actions[i].run(cli, error);
    }
    return vercd_fail(error, VERCD_ERROR_USAGE,
                      "'%s' is not one of add, list, remove and run; see 'vercd schedule --help'",
                      cli->operands[0]);
}

const Command COMMAND_SCHEDULE = {
    "schedule",
    "add NAME 'TIMES' [REF...] | list | remove NAME | run NAME",
    "Register, build and validate a branch at cron times, while the daemon runs",
    EXAMPLE,
    1,
    MANY,
    OPTIONS(
        {"repo", 0, OPTION_TEXT, "URL|PATH", "Fetch from here, not from this checkout's origin"},
        {"branch", 0, OPTION_TEXT, "BRANCH", "Fetch this one, not the one checked out"},
        {"timezone", 0, OPTION_TEXT, "ZONE", "Read the times in this zone, such as Asia/Tokyo"},
        {"reproduce", 0, OPTION_SWITCH, NULL, "Also build everything again, and compare"},
        {"on-failure", 0, OPTION_TEXT, "COMMAND",
         "Run this after a failure, with the facts in VERCD_RUN_*"},
        {"detach", 'd', OPTION_SWITCH, NULL, "With run, do not wait"}),
    false,
    run,
};
