#include "cli/commands.h"

static json_t *read_changes(const Cli *cli, GError **error)
{
    g_autoptr(json_t) values = json_object();
    for (char **operand = cli->operands + 1; *operand; operand++) {
        g_auto(GStrv) pair = g_strsplit(*operand, "=", 2);
        if (g_strv_length(pair) < 2)
            return vercd_fail_null(error, VERCD_ERROR_USAGE,
                                   "'%s' is not KEY=VALUE; for free text, give --description",
                                   *operand);
        vercd_json_set_string(values, pair[0], pair[1]);
    }
    g_autofree const char **removed = vercd_json_strings(json_object_get(cli->options, "remove"));
    for (const char **key = removed; *key; key++)
        json_object_set_new(values, *key, json_null());
    json_t *description = json_object_get(cli->options, "description");
    if (json_object_size(values) == 0 && description == NULL)
        return vercd_fail_null(
            error, VERCD_ERROR_USAGE,
            "give KEY=VALUE, --description or --remove; 'vercd show' prints the annotations");
    return json_pack("{sO sO*}", "values", values, "description", description);
}

static bool run(Cli *cli, GError **error)
{
    json_t *changes = read_changes(cli, error);
    g_autoptr(json_t) result = changes ? cli_call_on_ref(cli, "PATCH", "", changes, error) : NULL;
    if (result != NULL && !cli_print_json(cli, result))
        cli_say("Annotated %s", vercd_json_text(result, "ref"));
    return result != NULL;
}

const Command COMMAND_ANNOTATE = {
    "annotate",
    "REF [KEY=VALUE...]",
    "Describe a version; its recipe and files stay as they are",
    "vercd annotate models/classifier/v3 team=vision -m 'Trained on the spring images'",
    1,
    MANY,
    OPTIONS({"description", 'm', OPTION_TEXT, "TEXT", "Say what it is; '' removes that"},
            {"remove", 0, OPTION_LIST, "KEY", "Remove a key"}),
    false,
    run,
};
