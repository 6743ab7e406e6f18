/* cli/manual.h: the man page, from the tables of commands and settings. */
#pragma once
#include <stdbool.h>

/* Copies standard input, which is roff, and fills in its lines @TITLE@, @COMMANDS@ and @SETTINGS@.
 */
bool manual_print(void);
