#include "cli/commands.h"
#include "cli/consent.h"

static bool run(Cli *cli, GError **error)
{
    g_autofree char *inside = NULL, *given = cli_ref(cli->operands[0], &inside);
    g_autoptr(json_t) refs = cli_build_and_fix(cli, json_pack("[s]", given), error);
    if (refs == NULL)
        return false;
    const char *ref = json_string_value(json_array_get(refs, 0));
    g_autoptr(json_t) mounted = cli_mount(cli, NULL, true, error);
    if (mounted == NULL) {
        g_prefix_error(
            error, "%s is built, and 'vercd export' can copy it out, but it has no path: ", ref);
        return false;
    }
    if (!vercd_json_bool(mounted, "already"))
        cli_warn("Mounted on %s", vercd_json_text(mounted, "mount"));
    g_autofree char *path = g_build_filename(vercd_json_text(mounted, "mount"), ref, inside, NULL);
    g_autoptr(json_t) result = json_pack("{ss ss}", "ref", ref, "path", path);
    if (!cli_print_json(cli, result))
        cli_say("%s", path);
    return true;
}

const Command COMMAND_PATH = {"path",
                              "REF",
                              "Print a version's path, building and mounting if need be",
                              "python3 train.py --data \"$(vercd path datasets/images)\"",
                              1,
                              1,
                              OPTIONS(YES_OPTION),
                              false,
                              run};
