#include "cli/commands.h"
#include "cli/consent.h"

#include <inttypes.h>

#define SHOWN_PATHS 20

static void print_files(const char *ref, const json_t *files)
{
    int64_t count = vercd_json_int(files, "added") + vercd_json_int(files, "removed") +
                    vercd_json_int(files, "changed");
    cli_say("%s is different, in %s:", ref, vercd_format_count(count, "file").text);
    Table *table = table_new();
    const json_t *paths = json_object_get(files, "paths");
    for (size_t i = 0; i < MIN(json_array_size(paths), SHOWN_PATHS); i++)
        table_add(table, "", vercd_json_text(json_array_get(paths, i), "change"),
                  vercd_json_text(json_array_get(paths, i), "path"), NULL);
    table_print(table, stdout);
    if (count > SHOWN_PATHS)
        cli_say("  and %" PRId64 " more; --json lists up to 1000", count - SHOWN_PATHS);
}

static void print_answer(const json_t *answer)
{
    const char *ref = vercd_json_text(answer, "ref");
    if (vercd_json_bool(answer, "identical")) {
        cli_say("%s is identical", ref);
    } else if (vercd_json_string(answer, "skipped") != NULL) {
        cli_say("%s cannot be run again: %s", ref, vercd_json_text(answer, "skipped"));
    } else if (vercd_json_string(answer, "error") != NULL) {
        g_autofree char *log = g_strchomp(g_strdup(vercd_json_text(answer, "log")));
        cli_say("%s failed this time: %s\nIts log ends:\n%s", ref, vercd_json_text(answer, "error"),
                log);
    } else {
        print_files(ref, json_object_get(answer, "files"));
    }
}

/* Consent is asked for the recipes of "refs", so those are found first. */
static json_t *call(Cli *cli, GError **error)
{
    g_autoptr(json_t) request = cli_request(cli, error);
    json_t *question = request ? json_pack("{sb sb}", "dry_run", true, "upstream",
                                           vercd_json_bool(request, "upstream"))
                               : NULL;
    g_autoptr(json_t) plan =
        question ? cli_call_on_ref(cli, "POST", "/reproduce", question, error) : NULL;
    g_autofree char *path =
        plan ? cli_path(vercd_json_text(plan, "ref"), "/reproduce", error) : NULL;
    if (path == NULL)
        return NULL;
    vercd_json_copy(request, plan, VERCD_KEYS("refs"));
    json_object_set_new(request, "with_built", json_true());
    return cli_call_with_consent(cli, path, request, NULL, NULL, error);
}

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) result = call(cli, error);
    cli->status = !vercd_json_bool(result, "identical");
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    size_t index = 0;
    json_t *answer = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, answer)
        print_answer(answer);
    return true;
}

const Command COMMAND_REPRODUCE = {
    "reproduce",
    "REF",
    "Run a built version's recipe again, and say if the files are the same",
    "vercd reproduce models/classifier/v3 --upstream",
    1,
    1,
    OPTIONS({"upstream", 0, OPTION_SWITCH, NULL, "Also each version that it was made from"},
            YES_OPTION),
    false,
    run,
};
