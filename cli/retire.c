#include "cli/changed.h"
#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    return cli_change_lifecycle(cli, "/v1/retire", "'vercd gc' frees the space", error);
}

const Command COMMAND_RETIRE = {
    "retire",
    "REF...",
    "Give up versions' files for good, and keep their records",
    "vercd retire datasets/images/v1",
    1,
    MANY,
    NULL,
    false,
    run,
};
