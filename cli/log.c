#include "base/io.h"
#include "cli/commands.h"

#include <unistd.h>

static bool print_part(const void *text, size_t size, void *kept)
{
    if (kept != NULL)
        g_string_append_len(kept, text, (gssize)size);
    return kept != NULL || vercd_write_all(STDOUT_FILENO, text, size);
}

static bool run(Cli *cli, GError **error)
{
    json_t *request = json_copy(cli->options);
    json_object_set_new(request, "refs", cli_refs(cli, 1));
    g_autoptr(GString) kept = cli->json ? g_string_new(NULL) : NULL;
    g_autoptr(json_t) result =
        cli_call_with_output(cli, "GET", "/v1/log", request, print_part, kept, error);
    if (result != NULL && kept != NULL) {
        g_autofree char *text = g_utf8_make_valid(kept->str, (gssize)kept->len);
        vercd_json_set_string(result, "log", text);
        cli_print_json(cli, result);
    }
    return result != NULL;
}

const Command COMMAND_LOG = {
    "log",
    "REF",
    "Print a build's output",
    "vercd log -f models/classifier",
    1,
    1,
    OPTIONS({"follow", 'f', OPTION_SWITCH, NULL, "Go on until the build ends"}),
    false,
    run};
