#include "cli/commands.h"
#include "cli/words.h"
#include "meta/ref.h"

/* Those of node's inputs that are in the set. */
static char *list_affected(const json_t *node, const json_t *affected)
{
    GString *text = g_string_new(NULL);
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (json_object_get(node, "inputs"), alias, input)
        if (vercd_json_bool(affected, json_string_value(input)))
            g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "",
                                   json_string_value(input));
    return g_string_free(text, FALSE);
}

static char *name_repository(const json_t *owner)
{
    if (vercd_json_string(owner, "origin") != NULL)
        return g_strdup(vercd_json_text(owner, "origin"));
    return json_object_size(owner) == 0 ? g_strdup("-")
                                        : g_strdup_printf("%s:%s", vercd_json_text(owner, "host"),
                                                          vercd_json_text(owner, "path"));
}

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) result = cli_call_on_ref(cli, "GET", "/impact", NULL, error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    const char *ref = vercd_json_text(result, "ref");
    json_t *nodes = json_object_get(result, "nodes"), *node = NULL;
    if (json_array_size(nodes) == 0) {
        cli_warn("Nothing depends on %s", ref);
        return true;
    }
    g_autoptr(json_t) affected = json_pack("{sb}", ref, true);
    size_t index = 0, releases = 0;
    json_array_foreach (nodes, index, node) {
        json_object_set_new(affected, vercd_json_text(node, "ref"), json_true());
        releases += vercd_is_release(vercd_json_text(node, "ref"));
    }
    Table *table = table_new();
    table_add(table, "VERSION", "STATE", "THROUGH", "REPOSITORY", NULL);
    json_array_foreach (nodes, index, node) {
        g_autofree char *standing = cli_standing(node), *through = list_affected(node, affected),
                        *repository = name_repository(json_object_get(node, "owner"));
        table_add(table, vercd_json_text(node, "ref"), standing, through, repository, NULL);
    }
    table_print(table, stdout);
    cli_warn("%s in all%s%s, made from %s",
             vercd_format_count(json_array_size(nodes), "version").text,
             releases > 0 ? ", among them " : "",
             releases > 0 ? vercd_format_count(releases, "release").text : "", ref);
    return true;
}

const Command COMMAND_IMPACT = {"impact",
                                "REF",
                                "List all that depends on a version, in every repository",
                                "vercd impact datasets/images/v1",
                                1,
                                1,
                                NULL,
                                false,
                                run};
