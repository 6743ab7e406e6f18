#include "api/home.h"
#include "base/io.h"
#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    const char *given = cli->operands[0];
    g_autofree char *folder = given ? vercd_path_real(given) : NULL;
    g_autoptr(json_t) identity = vercd_client_find(cli->settings, NULL);
    g_autofree char *dead = identity ? NULL : vercd_home_clear_dead_mount(cli->settings);
    g_autoptr(json_t) arguments = json_object();
    vercd_json_set_string(arguments, "folder", folder);
    g_autoptr(json_t) result = identity ? vercd_client_call(cli->settings, "DELETE", "/v1/mount",
                                                            arguments, NULL, NULL, error)
                                        : json_pack("{ss?}", "unmounted", dead);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    if (vercd_json_string(result, "unmounted") != NULL)
        cli_say("Unmounted %s", vercd_json_text(result, "unmounted"));
    else
        cli_say("Nothing is mounted");
    return true;
}

const Command COMMAND_UNMOUNT = {
    "unmount", "[DIR]", "Unmount; builds go on", "vercd unmount", 0, 1, NULL,
    false,     run,     .ignores_settings = true};
