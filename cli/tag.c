#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    bool remove = vercd_json_bool(cli->options, "remove");
    const char *tag = cli->operands[1];
    g_autoptr(json_t) result = cli_call_on_ref(cli, remove ? "DELETE" : "POST", "/tags",
                                               json_pack("{ss}", "tag", tag), error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    const char *ref = vercd_json_text(result, "ref"),
               *before = vercd_json_string(result, "moved_from");
    if (remove)
        cli_say("%s no longer has the tag '%s'", ref, tag);
    else
        cli_say("%s/%s is %s%s%s", vercd_json_text(result, "artifact"), tag, ref,
                before ? "; it was " : "", before ? before : "");
    return true;
}

const Command COMMAND_TAG = {
    "tag",
    "REF TAG",
    "Give a version a name of your own, or move that name to it",
    "vercd tag models/classifier/v3 baseline",
    2,
    2,
    OPTIONS({"remove", 0, OPTION_SWITCH, NULL, "Take the tag off"}),
    false,
    run,
};
