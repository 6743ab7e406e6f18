#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    bool all = vercd_json_bool(cli->options, "all");
    if (all == (cli->operands[0] != NULL))
        return vercd_fail(error, VERCD_ERROR_USAGE,
                          "give either the versions to drop from the cache, or --all");
    g_autoptr(json_t) result =
        cli_call(cli, "POST", "/v1/evict",
                 json_pack("{so sb}", "refs", cli_refs(cli, MANY), "all", all), error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    if (all)
        cli_say("Dropped %s from the cache",
                vercd_format_size(vercd_json_int(result, "bytes")).text);
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, version)
        cli_say("Dropped %s of %s from the cache",
                vercd_format_size(vercd_json_int(version, "bytes")).text,
                vercd_json_text(version, "ref"));
    return true;
}

const Command COMMAND_EVICT = {
    "evict",
    "[REF...]",
    "Drop versions from the cache; the store keeps them",
    "vercd evict datasets/images/v1",
    0,
    MANY,
    OPTIONS({"all", 0, OPTION_SWITCH, NULL, "Drop all that is not pinned"}),
    false,
    run};
