#include "api/daemon.h"
#include "cli/commands.h"

#include <unistd.h>

/* The command that started the daemon waits for this to close. */
#define STARTER_FD 3

static void tell_starter(void *data)
{
    close(STARTER_FD);
}

static void tell_user(void *data)
{
    const Cli *cli = data;
    cli_warn("Serving %s%s%s; Ctrl-C or 'vercd stop' ends it", cli->settings->store,
             cli->operands[0] ? " on " : "", cli->operands[0] ? cli->operands[0] : "");
}

static bool serve_on_demand(Cli *cli, GError **error)
{
    /* These come with each request instead, so that one command's flags do not outlast it. */
    cli->settings->no_build = cli->settings->trust_store = cli->settings->allow_other = false;
    if (vercd_daemon_run(cli->settings, NULL, tell_starter, NULL, error))
        return true;
    g_autoptr(json_t) failure = json_pack("{ss so}", "code", vercd_error_name(*error), "message",
                                          vercd_json_message((*error)->message));
    json_dumpfd(failure, STARTER_FD, 0);
    return false;
}

static bool run(Cli *cli, GError **error)
{
    if (vercd_json_bool(cli->options, "on_demand"))
        return serve_on_demand(cli, error);
    g_autofree char *folder = cli->operands[0] ? vercd_path_real(cli->operands[0]) : NULL;
    return vercd_daemon_run(cli->settings, folder, tell_user, cli, error);
}

const Command COMMAND_SERVE = {"serve",
                               "[DIR]",
                               "Run the daemon in the foreground, with DIR mounted",
                               "vercd serve /vercd --trust-store",
                               0,
                               1,
                               OPTIONS({VERCD_ON_DEMAND_FLAG, 0, OPTION_SWITCH}),
                               true,
                               run};
