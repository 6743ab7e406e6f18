#include "cli/changed.h"

bool cli_change_lifecycle(Cli *cli, const char *path, const char *last, GError **error)
{
    json_t *request = json_copy(cli->options), *version = NULL;
    json_object_set_new(request, "refs", cli_refs(cli, MANY));
    g_autoptr(json_t) result = cli_call(cli, "POST", path, request, error), latest = json_object();
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(result, "versions"), index, version) {
        cli_say("%s is %s", vercd_json_text(version, "ref"), vercd_json_text(version, "lifecycle"));
        json_object_set(latest, vercd_json_text(version, "artifact"), version);
    }
    const char *artifact = NULL;
    json_object_foreach (latest, artifact, version) {
        if (vercd_json_string(version, "latest_is") != NULL)
            cli_say("%s/latest is %s", artifact, vercd_json_text(version, "latest_is"));
        else
            cli_say("%s has no latest", artifact);
    }
    if (last != NULL)
        cli_say("%s", last);
    return true;
}
