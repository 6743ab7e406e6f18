#include "base/io.h"
#include "base/spawn.h"
#include "cli/commands.h"
#include "cli/consent.h"

#include <signal.h>
#include <unistd.h>

typedef struct {
    Cli *cli;
    bool opened;
    GError *error;
} Session;

/* Runs while the call is open, since the daemon keeps the bench just that long. */
static bool enter(const void *text, size_t size, void *data)
{
    Session *session = data;
    session->opened = true;
    g_autoptr(json_t) launcher = json_loadb(text, size, 0, NULL);
    if (json_object_get(session->cli->options, "command") == NULL)
        cli_warn("This is the build of %s, with the work tree's code. Nothing is recorded, and "
                 "'exit' discards it all. Its command is:\n  %s",
                 vercd_json_text(launcher, "ref"), vercd_json_text(launcher, "run"));
    const char *script = vercd_json_text(launcher, "script");
    g_autofree const char **argv = vercd_json_strings(json_object_get(launcher, "argv"));
    vercd_autofd int script_fd = vercd_memory_file(script, strlen(script), &session->error);
    VercdSpawn spawn = {argv, (const char *[]){NULL},
                        "/",  (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, script_fd, -1},
                        5,    true};
    /* Ctrl-C is for the program inside. It would end the sandbox around it too. */
    (void)signal(SIGINT, SIG_IGN);
    (void)signal(SIGQUIT, SIG_IGN);
    pid_t pid = script_fd < 0 ? -1 : vercd_spawn(&spawn, &session->error);
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (pid >= 0)
        session->cli->status = vercd_spawn_wait(pid);
    /* A shell in its own pid namespace cannot hand the terminal back. */
    (void)signal(SIGTTOU, SIG_IGN);
    if (foreground == getpgrp())
        tcsetpgrp(STDIN_FILENO, foreground);
    return false;
}

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) request = cli_request(cli, error);
    if (request == NULL)
        return false;
    json_object_set_new(request, "refs", cli_refs(cli, 1));
    json_object_set_new(request, "with_built", json_true());
    Session session = {cli};
    g_autoptr(GError) problem = NULL;
    json_decref(cli_call_with_consent(cli, "/v1/shell", request, enter, &session, &problem));
    if (session.opened)
        return session.error == NULL || vercd_propagate(error, &session.error);
    return vercd_propagate(error, &problem);
}

const Command COMMAND_SHELL = {
    "shell",
    "REF",
    "Open a build's sandbox with the work tree's code; nothing is recorded",
    "vercd shell models/classifier -c 'python3 train.py'",
    1,
    1,
    OPTIONS({"command", 'c', OPTION_TEXT, "COMMAND",
             "Run this instead of a prompt, and exit with its status"},
            YES_OPTION),
    false,
    run,
};
