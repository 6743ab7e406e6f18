#include "cli/commands.h"
#include "cli/consent.h"

/* To pin is to prefetch and keep. */
static bool run(Cli *cli, GError **error)
{
    bool pin = cli->command == &COMMAND_PIN;
    json_t *refs = cli_build_and_fix(cli, cli_refs(cli, MANY), error), *version = NULL;
    g_autoptr(json_t) result = refs
                                   ? cli_call(cli, "POST", "/v1/prefetch",
                                              json_pack("{so sb}", "refs", refs, "pin", pin), error)
                                   : NULL;
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(result, "versions"), index, version) {
        if (vercd_json_int(version, "bytes") == 0)
            cli_say("%s is in a local store, and is read from there",
                    vercd_json_text(version, "ref"));
        else
            cli_say("%s is %s the cache (%s)", vercd_json_text(version, "ref"),
                    pin ? "pinned in" : "in",
                    vercd_format_size(vercd_json_int(version, "bytes")).text);
    }
    return true;
}

const Command COMMAND_PREFETCH = {"prefetch",
                                  "REF...",
                                  "Bring versions into the cache, building them if need be",
                                  "vercd prefetch datasets/images",
                                  1,
                                  MANY,
                                  OPTIONS(YES_OPTION),
                                  false,
                                  run};
const Command COMMAND_PIN = {"pin",
                             "REF...",
                             "Prefetch versions, and keep them in the cache",
                             "vercd pin datasets/images/v3",
                             1,
                             MANY,
                             OPTIONS(YES_OPTION),
                             false,
                             run};
