#include "base/io.h"
#include "base/spawn.h"
#include "cli/commands.h"

/* Every user can read a command's arguments. So the browser is given a file that only this user can
 * read, which leads on to the link. */
static bool open_browser(const VercdSettings *settings, const char *url, GError **error)
{
    g_autofree char *path = g_build_filename(settings->index_folder, "ui.html", NULL);
    g_autofree char *page =
        g_markup_printf_escaped("<!doctype html><meta http-equiv=refresh content=\"0; url=%s\">"
                                "<title>vercd</title><a href=\"%s\">Open vercd</a>\n",
                                url, url);
    return vercd_replace_file(path, page, strlen(page), error) &&
           vercd_spawn(&(VercdSpawn){(const char *[]){"xdg-open", path, NULL}, NULL, "/",
                                     (int[]){-1, -1, -1}, 3},
                       error) >= 0;
}

static bool run(Cli *cli, GError **error)
{
    const char *given = vercd_json_string(cli->options, "port");
    guint64 port = 0;
    if (given && !g_ascii_string_to_unsigned(given, 10, 0, G_MAXUINT16, &port, NULL))
        return vercd_fail(error, VERCD_ERROR_USAGE, "--port: '%s' is not a number up to 65535",
                          given);
    g_autoptr(json_t) result =
        cli_call(cli, "POST", "/v1/ui", json_pack("{si}", "port", (int)port), error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    cli_say("%s", vercd_json_text(result, "url"));
    g_autoptr(GError) problem = NULL;
    if (!vercd_json_bool(cli->options, "no_browser") &&
        !open_browser(cli->settings, vercd_json_text(result, "url"), &problem))
        cli_warn("Open that link in a browser; none could be started (%s)", problem->message);
    return true;
}

const Command COMMAND_UI = {
    "ui",
    "",
    "Open the web page; its link can read all and change nothing, until 'vercd stop'",
    "vercd ui --port 8470 --no-browser",
    0,
    0,
    OPTIONS({"port", 'p', OPTION_TEXT, "PORT", "Use this port of loopback, as for an SSH tunnel"},
            {"no-browser", 0, OPTION_SWITCH, NULL, "Just print the link"}),
    false,
    run};
