#include "base/io.h"
#include "cli/commands.h"

#include <unistd.h>

typedef struct {
    GString *kept; /* for --json; otherwise NULL */
    GError *error;
} Printer;

static bool print_part(const void *text, size_t size, void *data)
{
    Printer *printer = data;
    if (printer->kept != NULL)
        g_string_append_len(printer->kept, text, (gssize)size);
    return printer->kept != NULL || vercd_write_all(STDOUT_FILENO, text, size) ||
           vercd_fail_errno(&printer->error, "cannot write the output");
}

static bool run(Cli *cli, GError **error)
{
    g_autofree char *path = cli_path(cli->operands[0], "/log", error);
    if (path == NULL)
        return false;
    g_autoptr(GString) kept = cli->json ? g_string_new(NULL) : NULL;
    Printer printer = {kept};
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) result = cli_call_with_output(cli, "GET", path, json_copy(cli->options),
                                                    print_part, &printer, &problem);
    if (printer.error != NULL || result == NULL)
        return vercd_propagate(error, printer.error ? &printer.error : &problem);
    if (kept != NULL) {
        g_autofree char *text = g_utf8_make_valid(kept->str, (gssize)kept->len);
        vercd_json_set_string(result, "log", text);
        cli_print_json(cli, result);
    }
    return true;
}

const Command COMMAND_LOG = {
    "log",
    "REF",
    "Print a build's output",
    "vercd log -f models/classifier",
    1,
    1,
    OPTIONS({"follow", 'f', OPTION_SWITCH, NULL, "Go on until it ends"},
            {"validation", 0, OPTION_SWITCH, NULL, "Print the log of its last validation instead"}),
    false,
    run};
