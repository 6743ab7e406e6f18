#include "cli/commands.h"
#include "cli/consent.h"
#include "store/store.h"

static bool run(Cli *cli, GError **error)
{
    g_autofree char *url = vercd_store_canonical_url(cli->operands[1], error);
    json_t *refs = url ? cli_build_and_fix(cli, cli_refs(cli, 1), error) : NULL;
    g_autoptr(json_t) result =
        refs ? cli_call(cli, "POST", "/v1/export",
                        json_pack("{so so}", "refs", refs, "url", vercd_json_message(url)), error)
             : NULL;
    if (result != NULL && !cli_print_json(cli, result))
        cli_say("Exported %s to %s", vercd_json_text(result, "ref"),
                vercd_json_text(result, "url"));
    return result != NULL;
}

const Command COMMAND_EXPORT = {"export",
                                "REF DIR|URL",
                                "Write a version as plain files, to a folder, S3 or HDFS",
                                "vercd export models/classifier/v2 s3://serving/classifier",
                                2,
                                2,
                                OPTIONS(YES_OPTION),
                                false,
                                run};
