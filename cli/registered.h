/* cli/registered.h: what `register` and `add` print. */
#pragma once
#include "cli/cli.h"

void cli_print_registered(const json_t *result);
