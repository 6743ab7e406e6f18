#include "api/server.h"
#include "cli/commands.h"
#include "cli/systemd.h"

#include <unistd.h>

/* The command that started the daemon waits for this to close. */
#define STARTER_FD 3

static bool tell_starter(VercdServer *server, void *data, GError **error)
{
    close(STARTER_FD);
    return true;
}

static bool listen_on_tcp(const Cli *cli, VercdServer *server, GError **error)
{
    VercdListen wanted = {vercd_json_string(cli->options, "listen"),
                          vercd_json_string(cli->options, "tls_cert"),
                          vercd_json_string(cli->options, "tls_key")};
    const VercdDoor *door = vercd_server_listen(server, &wanted, error);
    if (door == NULL)
        return false;
    g_autoptr(json_t) result =
        json_pack("{ss so}", "url", door->url, "tokens", vercd_json_message(door->token_folder));
    if (!cli_print_json(cli, result))
        cli_warn("Listening on %s; its tokens are the files 'write' and 'read' in %s", door->url,
                 door->token_folder);
    (void)fflush(stdout);
    return true;
}

static bool tell_user(VercdServer *server, void *data, GError **error)
{
    const Cli *cli = data;
    if (json_object_get(cli->options, "listen") && !listen_on_tcp(cli, server, error))
        return false;
    cli_warn("Serving %s%s%s; Ctrl-C or 'vercd stop' ends it", cli->settings->store,
             cli->operands[0] ? " on " : "", cli->operands[0] ? cli->operands[0] : "");
    systemd_tell_ready();
    return true;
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
    if (!json_object_get(cli->options, "listen") &&
        (json_object_get(cli->options, "tls_cert") || json_object_get(cli->options, "tls_key")))
        return vercd_fail(error, VERCD_ERROR_USAGE, "TLS is for TCP; give --listen too");
    g_autofree char *folder = cli->operands[0] ? vercd_path_real(cli->operands[0]) : NULL;
    return vercd_daemon_run(cli->settings, folder, tell_user, cli, error);
}

const Command COMMAND_SERVE = {
    "serve",
    "[DIR]",
    "Run the daemon in the foreground, with DIR mounted",
    "vercd serve /vercd --trust-store",
    0,
    1,
    OPTIONS({"listen", 0, OPTION_TEXT, "[HOST:]PORT",
             "Answer on TCP too, with tokens; on loopback without HOST"},
            {"tls-cert", 0, OPTION_TEXT, "FILE",
             "The certificate chain, in PEM; needed beyond loopback"},
            {"tls-key", 0, OPTION_TEXT, "FILE", "Its private key, in PEM"},
            {VERCD_ON_DEMAND_FLAG, 0, OPTION_SWITCH}),
    true,
    run,
};
