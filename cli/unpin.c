#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) result =
        cli_call(cli, "POST", "/v1/unpin", json_pack("{so}", "refs", cli_refs(cli, MANY)), error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, version)
        cli_say("%s is no longer pinned", vercd_json_text(version, "ref"));
    return true;
}

const Command COMMAND_UNPIN = {"unpin",
                               "REF...",
                               "Let pinned versions leave the cache again",
                               "vercd unpin datasets/images/v3",
                               1,
                               MANY,
                               NULL,
                               false,
                               run};
