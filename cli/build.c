#include "base/io.h"
#include "cli/commands.h"
#include "cli/consent.h"
#include "cli/junit.h"

#define KEPT_LOG (64 * VERCD_KIB)

static json_t *get_plan(Cli *cli, GError **error)
{
    return cli_call(cli, "POST", "/v1/plan",
                    json_pack("{so sb}", "refs", cli_refs(cli, MANY), "trust_store",
                              cli->settings->trust_store),
                    error);
}

static bool show_plan(Cli *cli, GError **error)
{
    g_autoptr(json_t) plan = get_plan(cli, error);
    json_t *step = NULL;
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

static bool build(Cli *cli, GError **error)
{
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

static bool keep_end(const void *text, size_t size, void *data)
{
    GString *end = g_string_append_len(data, text, (gssize)size);
    if (end->len > KEPT_LOG)
        g_string_erase(end, 0, (gssize)(end->len - KEPT_LOG));
    return true;
}

static json_t *read_end_of_log(Cli *cli, const char *ref)
{
    g_autofree char *path = cli_path(ref, "/log", NULL);
    g_autoptr(GString) end = g_string_new(NULL);
    json_decref(cli_call_with_output(cli, "GET", path, NULL, keep_end, end, NULL));
    g_autofree char *text = g_utf8_make_valid(end->str, (gssize)end->len);
    return json_string(text);
}

/* Adds how a version's build went to reports, which are by version. */
static void add_report(Cli *cli, const char *operand, json_t *reports)
{
    g_autofree char *path = cli_path(operand, "", NULL);
    g_autoptr(json_t) version = path ? cli_call(cli, "GET", path, NULL, NULL) : NULL;
    const char *ref = vercd_json_string(version, "ref");
    if (ref == NULL || json_object_get(reports, ref) != NULL)
        return;
    const json_t *record = json_object_get(version, "build");
    bool is_built = vercd_json_is(version, "state", "built"),
         failed = vercd_json_is(version, "state", "failed") ||
                  vercd_json_is(version, "state", "aborted");
    json_t *step = json_pack("{ss sb sb ss}", "name", "build", "passed", is_built, "skipped",
                             !is_built && !failed, "detail",
                             failed     ? vercd_json_text(record, "error")
                             : is_built ? ""
                                        : "it was not built");
    vercd_json_copy(step, record, VERCD_KEYS("seconds"));
    if (failed)
        json_object_set_new(step, "output", read_end_of_log(cli, ref));
    json_object_set_new(reports, ref, json_pack("{ss s[o]}", "ref", ref, "steps", step));
}

/* A case for each version that was asked for, and for each input that was not yet built. */
static bool build_and_report(Cli *cli, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) plan = get_plan(cli, &problem), by_ref = json_object(),
                      reports = json_array();
    if (plan != NULL)
        build(cli, &problem);
    size_t index = 0;
    json_t *entry = NULL;
    json_array_foreach (json_object_get(plan, "steps"), index, entry)
        add_report(cli, vercd_json_text(entry, "ref"), by_ref);
    for (char **operand = cli->operands; plan != NULL && *operand; operand++)
        add_report(cli, *operand, by_ref);
    const char *ref = NULL;
    json_object_foreach (by_ref, ref, entry)
        json_array_append(reports, entry);
    return cli_junit_end(cli, reports, &problem, error);
}

static bool run(Cli *cli, GError **error)
{
    bool is_dry = vercd_json_bool(cli->options, "dry_run");
    if (json_object_get(cli->options, "junit") == NULL)
        return is_dry ? show_plan(cli, error) : build(cli, error);
    if (is_dry || vercd_json_bool(cli->options, "detach"))
        return vercd_fail(error, VERCD_ERROR_USAGE,
                          "--junit reports how builds ended; leave out --%s",
                          is_dry ? "dry-run" : "detach");
    return cli_junit_begin(cli, error) && build_and_report(cli, error);
}

const Command COMMAND_BUILD = {
    "build",
    "REF...",
    "Build versions and their inputs, or try failed ones again",
    "vercd build metrics/accuracy",
    1,
    MANY,
    OPTIONS({"dry-run", 'n', OPTION_SWITCH, NULL, "Show what would run, and why"},
            {"detach", 'd', OPTION_SWITCH, NULL, "Start the builds, and do not wait"}, JUNIT_OPTION,
            YES_OPTION),
    false,
    run,
};
