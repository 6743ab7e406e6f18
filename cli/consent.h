/* cli/consent.h: calls that may run recipes, and asking the user about those of other people. */
#pragma once
#include "cli/cli.h"

/* As cli_call_with_output with POST, but borrows request. If the daemon finds recipes that are not
 * trusted, they are shown, and the call is made again once the user accepts them.
 * "with_built" and "validate" are taken out of request, and say which recipes those are. */
json_t *cli_call_with_consent(Cli *cli, const char *path, json_t *request, CliOutput output,
                              void *data, GError **error);
/* The arguments that a build of refs, which it takes, gets from the command line. */
json_t *cli_build_request(Cli *cli, json_t *refs, GError **error);
/* Builds refs, which it takes. Returns {"versions": [...]}. With retry, failed ones are tried
 * again. */
json_t *cli_build(Cli *cli, json_t *refs, bool retry, GError **error);
/* Builds refs, which it takes, and returns an array of the versions that they named at that time.
 */
json_t *cli_build_and_fix(Cli *cli, json_t *refs, GError **error);
/* Adds rows that say what a recipe would run, and with what. */
void cli_describe_recipe(Table *table, const json_t *recipe);
