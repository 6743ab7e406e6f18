#include "cli/commands.h"
#include "meta/ref.h"
#include "store/store.h"

static bool run(Cli *cli, GError **error)
{
    int count = (int)g_strv_length(cli->operands) - 1;
    g_autoptr(VercdRef) last = vercd_ref_parse(cli->operands[count], NULL);
    if (last != NULL)
        return vercd_fail(error, VERCD_ERROR_USAGE,
                          "the last operand is where the replica goes, and '%s' looks like a "
                          "version; for a folder of that name, write './%s'",
                          cli->operands[count], cli->operands[count]);
    g_autofree char *url = vercd_store_canonical_url(cli->operands[count], error);
    g_autoptr(json_t) result = url ? cli_call(cli, "POST", "/v1/replicate",
                                              json_pack("{so so}", "refs", cli_refs(cli, count),
                                                        "url", vercd_json_message(url)),
                                              error)
                                   : NULL;
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (json_object_get(result, "versions"), index, version)
        cli_say("%s is in %s", vercd_json_text(version, "ref"), url);
    cli_say("Copied %d of %s (%s); the rest were there", (int)vercd_json_int(result, "copied"),
            vercd_format_count(vercd_json_int(result, "objects"), "object").text,
            vercd_format_size(vercd_json_int(result, "bytes")).text);
    return true;
}

const Command COMMAND_REPLICATE = {
    "replicate",
    "REF... DIR|URL",
    "Copy versions to a replica, which serves when the store is down",
    "vercd replicate models/classifier/v2 s3://backup/vercd",
    2,
    MANY,
    NULL,
    false,
    run};
