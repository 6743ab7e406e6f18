#include "api/home.h"
#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    bool stopped = vercd_client_stop(cli->settings, NULL);
    g_free(vercd_home_clear_dead_mount(cli->settings));
    g_autoptr(json_t) result = json_pack("{sb}", "stopped", stopped);
    if (!cli_print_json(cli, result))
        cli_say(stopped ? "Stopped" : "The daemon is not running");
    return true;
}

const Command COMMAND_STOP = {"stop",
                              "",
                              "Unmount, end this machine's builds, and stop the daemon",
                              "vercd stop",
                              0,
                              0,
                              NULL,
                              false,
                              run,
                              .ignores_settings = true};
