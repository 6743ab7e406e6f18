/* cli/parse.h: from a command line to a Cli. */
#pragma once
#include "cli/cli.h"

/* The Options that its --help lists, and then one without a name. */
GArray *cli_list_options(const Command *command);
Option cli_setting_option(VercdSetting setting);

/* argv starts with the command's name. It exits after printing help. */
bool cli_parse(Cli *cli, char **argv, GError **error);
void cli_clear(Cli *cli);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cli, cli_clear)
