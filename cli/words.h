/* cli/words.h: what the commands that explain versions share. */
#pragma once
#include "cli/cli.h"

/* A summary's state, with all else that stands out: "built, validated, deprecated". */
char *cli_standing(const json_t *version);
/* Any JSON value in one printable line, with no quotes around text. NULL gives "". */
char *cli_one_line(const json_t *value);
/* Turns the option `name`, if it was given, into a number. */
bool cli_count_option(Cli *cli, const char *name, GError **error);
/* Refuses more than one of --json and the switches in formats. */
bool cli_check_format(const Cli *cli, const char *const *formats, GError **error);
