#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) result = cli_call_on_ref(
        cli, "POST", "/promote",
        json_pack("{ss ss}", "name", cli->operands[1], "number", cli->operands[2]), error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    const char *ref = vercd_json_text(result, "ref"),
               *latest = vercd_json_string(result, "latest_is");
    cli_say("%s is %s", ref, vercd_json_text(result, "model"));
    if (!vercd_json_is(result, "lifecycle", "active"))
        cli_say("It is deprecated; 'vercd deprecate --undo %s' brings it back", ref);
    if (latest != NULL)
        cli_say("%s/latest is %s", vercd_json_text(result, "artifact"), latest);
    return true;
}

const Command COMMAND_PROMOTE = {
    "promote",
    "REF NAMESPACE/NAME MAJOR.MINOR",
    "Release a validated model under production/, for good",
    "vercd promote models/classifier/v3 shop/classifier 1.0",
    3,
    3,
    NULL,
    false,
    run,
};
