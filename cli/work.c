#include "api/worker.h"
#include "builders/nodes.h"
#include "cli/commands.h"

#include <signal.h>

static json_t *read_ticket(const char *path, GError **error)
{
    if (path != NULL) {
        g_autoptr(GBytes) data = vercd_read_file(path, VERCD_MIB, error);
        return data ? vercd_json_decode(data, path, error) : NULL;
    }
    g_autofree char *line = NULL;
    ssize_t length = getline(&line, &(size_t){0}, stdin);
    g_autoptr(GBytes) data = g_bytes_new(line, MAX(length, 0));
    return vercd_json_decode(data, "the ticket on standard input", error);
}

/* An engine starts a job again if it ended as by a signal, and not after status 1. */
static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) ticket = read_ticket(cli->operands[0], error);
    if (ticket != NULL && vercd_json_string(ticket, "store_id") == NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "this is no ticket; 'vercd build' writes one for each cluster job");
    g_autoptr(GError) problem = NULL;
    if (ticket == NULL || vercd_worker_run(ticket, &problem))
        return ticket != NULL;
    if (vercd_error_is(problem, VERCD_ERROR_CANCELLED))
        cli->status = 128 + SIGTERM;
    else if (vercd_error_is(problem, VERCD_ERROR_BUILD_FAILED) &&
             vercd_json_is(ticket, "task", "assist"))
        cli->status = VERCD_NODE_FAILED;
    else
        return vercd_propagate(error, &problem);
    cli_warn("vercd: %s", problem->message);
    return true;
}

const Command COMMAND_WORK = {
    "work",
    "[TICKET]",
    "Do one cluster job's work; vercd's own jobs run this",
    "vercd work ticket",
    0,
    1,
    NULL,
    false,
    run,
    true,
};
