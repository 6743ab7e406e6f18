#include "cli/commands.h"

static void add_version(Table *table, const json_t *version)
{
    g_autoptr(GString) notes = g_string_new(NULL);
    for (const char *const *key = VERCD_KEYS("latest", "ready", "experiment"); *key; key++)
        if (vercd_json_bool(version, *key))
            g_string_append_printf(notes, "%s%s", notes->len > 0 ? ", " : "", *key);
    bool has_files = json_object_get(version, "files") != NULL;
    g_autofree char *files =
        has_files
            ? g_strdup_printf("%" JSON_INTEGER_FORMAT, (json_int_t)vercd_json_int(version, "files"))
            : g_strdup("-");
    table_add(table, vercd_json_text(version, "ref"), vercd_json_text(version, "state"), files,
              has_files ? vercd_format_size(vercd_json_int(version, "bytes")).text : "-",
              vercd_json_text(version, "created"), notes->str, NULL);
}

static bool run(Cli *cli, GError **error)
{
    g_autofree char *under = cli->operands[0] ? cli_ref(cli->operands[0], NULL) : g_strdup("");
    g_autoptr(json_t) result =
        cli_call(cli, "GET", "/v1/versions", json_pack("{ss}", "under", under), error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    json_t *versions = json_object_get(result, "versions"), *version = NULL;
    if (json_array_size(versions) == 0) {
        cli_warn("There are no versions yet; 'vercd register' or 'vercd add' makes some");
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
    "ls", "[KIND[/NAME]]", "List versions and their states", "vercd ls models", 0, 1, NULL, false,
    run};
