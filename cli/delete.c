#include "cli/changed.h"
#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    return cli_change_lifecycle(cli, "/v1/delete", "'vercd gc' frees the space", error);
}

const Command COMMAND_DELETE = {
    "delete",
    "REF...",
    "Remove versions for good",
    "vercd delete metrics/accuracy/v2 models/classifier/v2",
    1,
    MANY,
    NULL,
    false,
    run,
};
