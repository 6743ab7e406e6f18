#include "cli/commands.h"
#include "cli/registered.h"
#include "store/store.h"

static bool run(Cli *cli, GError **error)
{
    json_t *request = cli_request(cli, error);
    if (request == NULL)
        return false;
    vercd_json_set_string(request, "artifact", cli->operands[0]);
    g_autofree char *url =
        strstr(cli->operands[1], "://") ? vercd_store_canonical_url(cli->operands[1], error) : NULL;
    vercd_json_set_string(request, url ? "url" : "path", url ? url : cli->operands[1]);
    if (*error != NULL) {
        json_decref(request);
        return false;
    }
    g_autoptr(json_t) result = cli_call(cli, "POST", "/v1/add", request, error);
    if (result != NULL && !cli_print_json(cli, result))
        cli_print_registered(result);
    return result != NULL;
}

const Command COMMAND_ADD = {
    "add",
    "KIND/NAME PATH|URL",
    "Make a version from a file or folder, or pin one in S3 or HDFS",
    "vercd add sources/photos ~/photos",
    2,
    2,
    OPTIONS(
        {"copy", 0, OPTION_SWITCH, NULL,
         "Copy a URL's objects into the store, as a path's always are"},
        {"description", 'm', OPTION_TEXT, "TEXT", "Say what it is"},
        {"dry-run", 'n', OPTION_SWITCH, NULL, "Show whether it would be new, and record nothing"},
        {"take-over", 0, OPTION_SWITCH, NULL, "Use a name that a repository registered"}),
    false,
    run,
};
