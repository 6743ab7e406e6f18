#include "cli/commands.h"
#include "cli/consent.h"
#include "cli/registered.h"

static bool build_all(Cli *cli, json_t *result, GError **error)
{
    json_t *refs = json_array(), *version = NULL, *versions = json_object_get(result, "versions");
    size_t index = 0;
    json_array_foreach (versions, index, version)
        json_array_append(refs, json_object_get(version, "ref"));
    g_autoptr(json_t) built = cli_build(cli, refs, true, error);
    json_array_foreach (json_object_get(built, "versions"), index, version)
        vercd_json_copy(json_array_get(versions, index), version, VERCD_KEYS("state"));
    return built != NULL;
}

static bool run(Cli *cli, GError **error)
{
    if (vercd_json_bool(cli->options, "detach") && !vercd_json_bool(cli->options, "build"))
        return vercd_fail(error, VERCD_ERROR_USAGE, "--detach is for builds; give --build too");
    json_t *request = cli_request(cli, error);
    if (request == NULL)
        return false;
    json_object_set_new(request, "refs", cli_refs(cli, MANY));
    for (const char *const *key = VERCD_KEYS("build", "detach", "yes"); *key; key++)
        json_object_del(request, *key);
    g_autoptr(json_t) result = cli_call(cli, "POST", "/v1/register", request, error);
    if (result == NULL)
        return false;
    if (!cli->json)
        cli_print_registered(result);
    bool is_empty = json_array_size(json_object_get(result, "versions")) == 0;
    if (is_empty && vercd_json_bool(cli->options, "downstream"))
        cli_warn("Nothing follows %s", cli->operands[1] ? "these names" : "that name");
    bool done = is_empty || !vercd_json_bool(cli->options, "build") ||
                vercd_json_bool(cli->options, "dry_run") || build_all(cli, result, error);
    cli_print_json(cli, result);
    return done;
}

const Command COMMAND_REGISTER = {
    "register",
    "[REF...]",
    "Make versions of what vercd.yaml defines and has changed",
    "vercd register --set models/classifier:lr=0.01",
    0,
    MANY,
    OPTIONS({"dry-run", 'n', OPTION_SWITCH, NULL, "Show what would be new, and record nothing"},
            {"build", 'b', OPTION_SWITCH, NULL, "Build them too"},
            {"detach", 0, OPTION_SWITCH, NULL, "With --build, do not wait"},
            {"downstream", 0, OPTION_SWITCH, NULL,
             "Renew all that follows each REF, from stored recipes"},
            {"rev", 0, OPTION_TEXT, "COMMIT", "Take vercd.yaml and the code from this commit"},
            {"dirty", 0, OPTION_SWITCH, NULL,
             "Take tracked files as they are on disk, as an experiment"},
            {"set", 0, OPTION_LIST, "REF:PARAM=VALUE",
             "Make an experiment with this value; repeat it to sweep"},
            {"fresh", 0, OPTION_SWITCH, NULL, "Make new versions that share no result"},
            {"take-over", 0, OPTION_SWITCH, NULL, "Use names that another repository registered"},
            YES_OPTION),
    false,
    run,
};
