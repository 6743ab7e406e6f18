#include "cli/commands.h"
#include "cli/consent.h"
#include "cli/junit.h"

static void print_report(const json_t *report)
{
    const char *ref = vercd_json_text(report, "ref");
    cli_say("%s %s", ref, vercd_json_bool(report, "passed") ? "passed" : "failed");
    size_t index = 0;
    json_t *step = NULL;
    json_array_foreach (json_object_get(report, "steps"), index, step) {
        bool passed = vercd_json_bool(step, "passed"),
             is_long = json_object_get(step, "check") || !passed;
        const char *output = passed ? "" : vercd_json_text(step, "output");
        g_autofree char *text =
            g_strconcat(vercd_json_text(step, "name"), is_long ? "\n  " : ": ", NULL);
        g_autoptr(GString) detail = g_string_new(vercd_json_text(step, "detail"));
        if (*output != '\0')
            g_string_append_printf(detail, "; 'vercd log --validation %s' has it all:\n%s", ref,
                                   output);
        g_string_replace(detail, "\n", "\n  ", 0);
        Table *table = table_new();
        table_add(table, passed ? "  ok    " : "  FAILED", g_string_prepend(detail, text)->str,
                  NULL);
        table_print(table, stdout);
    }
}

static json_t *validate(Cli *cli, GError **error)
{
    g_autoptr(json_t) request = cli_build_request(cli, cli_refs(cli, MANY), error);
    if (request == NULL)
        return NULL;
    json_object_set_new(request, "validate", json_true());
    return cli_call_with_consent(cli, "/v1/validate", request, NULL, NULL, error);
}

static bool run(Cli *cli, GError **error)
{
    if (!cli_junit_begin(cli, error))
        return false;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) result = validate(cli, &problem);
    const json_t *reports = json_object_get(result, "versions");
    if (result != NULL && !cli_print_json(cli, result))
        for (size_t i = 0; i < json_array_size(reports); i++)
            print_report(json_array_get(reports, i));
    cli->status = vercd_json_bool(result, "passed") ? EXIT_SUCCESS : EXIT_FAILURE;
    return cli_junit_end(cli, reports, &problem, error);
}

const Command COMMAND_VALIDATE = {
    "validate",
    "REF...",
    "Build versions if need be, judge them, and record the verdict",
    "vercd validate models/classifier",
    1,
    MANY,
    OPTIONS(JUNIT_OPTION, YES_OPTION),
    false,
    run,
};
