#include "cli/commands.h"

static void print_findings(const char *label, const json_t *findings)
{
    size_t index = 0;
    json_t *finding = NULL;
    json_array_foreach (findings, index, finding) {
        const char *ref = vercd_json_text(finding, "ref"), *part = vercd_json_text(finding, "part"),
                   *path = vercd_json_string(finding, "path");
        bool is_files = strcmp(part, "files") == 0;
        g_autofree char *what =
            *ref == '\0'   ? g_strdup(path)
            : path == NULL ? g_strdup_printf("the %s of %s", is_files ? "manifest" : part, ref)
            : is_files     ? g_strdup_printf("%s/%s", ref, path)
                           : g_strdup_printf("meta/%s/code/%s", ref, path);
        cli_say("%s %s: %s", label, what, vercd_json_text(finding, "reason"));
    }
}

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) result =
        cli_call(cli, "POST", "/v1/verify", json_pack("{so}", "refs", cli_refs(cli, MANY)), error);
    if (result == NULL)
        return false;
    const json_t *damaged = json_object_get(result, "damaged");
    if (!cli_print_json(cli, result)) {
        print_findings("Repaired", json_object_get(result, "repaired"));
        print_findings("Damaged", damaged);
        cli_say("Checked %s: %s, %s%s",
                vercd_format_count(vercd_json_int(result, "versions"), "version").text,
                vercd_format_count(vercd_json_int(result, "files"), "file").text,
                vercd_format_size(vercd_json_int(result, "bytes")).text,
                json_array_size(damaged) == 0 ? "; all is whole" : "");
    }
    return json_array_size(damaged) == 0 ||
           vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "what is damaged could not be repaired from a replica; copy those objects "
                      "back from a backup, add the same files again, or build them again with "
                      "'vercd register --fresh --build', and then run 'vercd verify' once more");
}

const Command COMMAND_VERIFY = {
    "verify",
    "[REF...]",
    "Check the store's bytes by SHA-256, and repair them from a replica",
    "vercd verify models/classifier",
    0,
    MANY,
    NULL,
    false,
    run,
};
