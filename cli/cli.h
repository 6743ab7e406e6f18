/* cli/cli.h: a command, and what every command needs. Each command has a file, and a line in
 * cli/commands.h. */
#pragma once
#include "api/client.h"
#include "base/text.h"

#include <stdio.h>

typedef struct Cli Cli;

typedef struct {
    const char *name; /* of the flag. With '-' as '_', it is also its key in Cli's options */
    char letter;
    enum {
        OPTION_SWITCH,
        OPTION_TEXT,
        OPTION_LIST
    } type;
    const char *argument, *help;
} Option;

#define MANY (-1)
#define OPTIONS(...) ((const Option[]){__VA_ARGS__, {0}})
#define YES_OPTION \
    { \
        "yes", 'y', OPTION_SWITCH, NULL, "Accept other people's recipes without asking" \
    }

typedef struct {
    const char *name, *operands, *summary, *example;
    int least, most;         /* operands */
    const Option *options;   /* or NULL */
    bool takes_all_settings; /* and not just --store, --cache-size, --jobs and --trust-store */
    bool (*run)(Cli *cli, GError **error);
    bool ignores_settings; /* so that a mistake in them cannot keep it from working */
} Command;

struct Cli {
    const Command *command;
    VercdSettings *settings;
    json_t *options; /* those that were given */
    char **operands;
    bool json;
    json_t *daemon; /* its identity, once it has been reached */
    int status;     /* to exit with after success */
};

/* Calls the daemon, starting it if need be, and shows its progress. Takes arguments, which may be
 * NULL. */
json_t *cli_call(Cli *cli, const char *method, const char *path, json_t *arguments, GError **error);
/* "/v1/REF" and then rest, for the version that an operand names. */
char *cli_path(const char *operand, const char *rest, GError **error);
/* cli_call on the cli_path of the first operand. */
json_t *cli_call_on_ref(Cli *cli, const char *method, const char *rest, json_t *arguments,
                        GError **error);
/* As cli_call, for a call that prints. Returning false ends the call. */
typedef bool (*CliOutput)(const void *text, size_t size, void *data);
json_t *cli_call_with_output(Cli *cli, const char *method, const char *path, json_t *arguments,
                             CliOutput output, void *data, GError **error);

/* The command's options, with its working folder and its variables. */
json_t *cli_request(Cli *cli, GError **error);
/* The REF that an operand gives, which may be a path in a mount. *inside, if given, gets what
 * follows the version in it, or NULL. */
char *cli_ref(const char *operand, char **inside);
/* An array of those for the first `count` operands; all of them for MANY. */
json_t *cli_refs(const Cli *cli, int count);
/* Mounts, or finds the mount. folder may be NULL. With `any`, a mount with other options serves. */
json_t *cli_mount(Cli *cli, const char *folder, bool any, GError **error);

/* With --json, prints result and returns true. */
bool cli_print_json(const Cli *cli, const json_t *result);
/* Prints a line to standard output. Control characters, which may come from the store, are escaped.
 */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The same to standard error. */
void cli_warn(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Rows of text, printed in columns. */
typedef GPtrArray Table;
Table *table_new(void);
void table_add(Table *self, ...) G_GNUC_NULL_TERMINATED;
/* Prints and frees it. */
void table_print(Table *self, FILE *out);
