/* cli/changed.h: the commands that change the lifecycle of their operands. */
#pragma once
#include "cli/cli.h"

/* Posts the operands and the options to path, and says what each version now is, then `last`, which
 * may be NULL. */
bool cli_change_lifecycle(Cli *cli, const char *path, const char *last, GError **error);
