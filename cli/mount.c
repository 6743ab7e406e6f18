#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    const char *folder = cli->operands[0]                            ? cli->operands[0]
                         : cli->settings->named[VERCD_SETTING_MOUNT] ? cli->settings->mount
                                                                     : NULL;
    g_autoptr(json_t) result = cli_mount(cli, folder, false, error);
    if (result != NULL && !cli_print_json(cli, result))
        cli_say("%s on %s", vercd_json_bool(result, "already") ? "Already mounted" : "Mounted",
                vercd_json_text(result, "mount"));
    return result != NULL;
}

const Command COMMAND_MOUNT = {"mount",
                               "[DIR]",
                               "Mount the versions, and return once they can be read",
                               "vercd mount ~/vercd",
                               0,
                               1,
                               NULL,
                               true,
                               run};
