#include "cli/commands.h"

static char *list_notes(const json_t *version)
{
    g_autoptr(json_t) notes = json_array();
    for (const char *const *key = VERCD_KEYS("latest", "ready", "experiment"); *key; key++)
        if (vercd_json_bool(version, *key))
            json_array_append_new(notes, json_string(*key));
    if (!vercd_json_is(version, "lifecycle", "active"))
        json_array_append(notes, json_object_get(version, "lifecycle"));
    if (json_object_get(version, "model") != NULL)
        json_array_append_new(notes, json_sprintf("from %s", vercd_json_text(version, "model")));
    else if (!vercd_json_is(version, "validation", "none"))
        json_array_append_new(
            notes, json_sprintf("validation %s", vercd_json_text(version, "validation")));
    g_autofree const char **tags = vercd_json_strings(json_object_get(version, "tags"));
    for (const char **tag = tags; *tag; tag++)
        json_array_append_new(notes, json_sprintf("tag %s", *tag));
    json_array_extend(notes, json_object_get(version, "releases"));
    return vercd_json_join(notes, ", ");
}

static void add_version(Table *table, const json_t *version)
{
    g_autofree char *notes = list_notes(version);
    bool has_files = json_object_get(version, "files") != NULL;
    g_autofree char *files =
        has_files
            ? g_strdup_printf("%" JSON_INTEGER_FORMAT, (json_int_t)vercd_json_int(version, "files"))
            : g_strdup("-");
    table_add(table, vercd_json_text(version, "ref"), vercd_json_text(version, "state"), files,
              has_files ? vercd_format_size(vercd_json_int(version, "bytes")).text : "-",
              vercd_json_text(version, "created"), notes, NULL);
}

static bool run(Cli *cli, GError **error)
{
    g_autofree char *under = cli->operands[0] ? cli_ref(cli->operands[0], NULL) : g_strdup("");
    json_t *query = json_copy(cli->options);
    vercd_json_set_string(query, "under", under);
    g_autoptr(json_t) result = cli_call(cli, "GET", "/v1/versions", query, error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    json_t *versions = json_object_get(result, "versions"), *version = NULL;
    if (json_array_size(versions) == 0) {
        cli_warn("%s",
                 json_object_size(cli->options) > 0 || *under
                     ? "No version matches"
                     : "There are no versions yet; 'vercd register' or 'vercd add' makes some");
        return true;
    }
    Table *table = table_new();
    table_add(table, "VERSION", "STATE", "FILES", "SIZE", "CREATED", "", NULL);
    size_t index = 0;
    json_array_foreach (versions, index, version)
        add_version(table, version);
    table_print(table, stdout);
    return true;
}

const Command COMMAND_LS = {
    "ls",
    "[KIND[/NAME]]",
    "List versions and their states",
    "vercd ls models --state built --where team=vision",
    0,
    1,
    OPTIONS({"state", 0, OPTION_LIST, "WORD", "registered, building, built, failed or aborted"},
            {"validation", 0, OPTION_LIST, "WORD", "none, running, passed or failed"},
            {"lifecycle", 0, OPTION_LIST, "WORD", "active, deprecated, retired or deleted"},
            {"tag", 0, OPTION_TEXT, "TAG", "Only those with this tag"},
            {"where", 0, OPTION_LIST, "KEY[=VALUE]", "Only those with this annotation"}),
    false,
    run,
};
