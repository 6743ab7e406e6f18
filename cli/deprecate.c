#include "cli/changed.h"
#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    return cli_change_lifecycle(cli, "/v1/deprecate", NULL, error);
}

const Command COMMAND_DEPRECATE = {
    "deprecate",
    "REF...",
    "Take versions out of latest, but keep them; on a release, roll back",
    "vercd deprecate production/shop/classifier/1.1",
    1,
    MANY,
    OPTIONS({"undo", 0, OPTION_SWITCH, NULL, "Make them active again"}),
    false,
    run,
};
