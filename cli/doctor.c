#include "api/doctor.h"
#include "cli/commands.h"

static bool run(Cli *cli, GError **error)
{
    /* A daemon that was given a store goes on serving commands that name none. */
    g_autoptr(json_t) identity = vercd_client_find(cli->settings, NULL);
    if (vercd_json_bool(identity, "store_was_named") &&
        cli->settings->named[VERCD_SETTING_STORE] == NULL) {
        g_free(cli->settings->store);
        cli->settings->store = g_strdup(vercd_json_text(identity, "store"));
    }
    g_autoptr(json_t) result = json_pack("{so}", "checks", vercd_doctor_examine(cli->settings));
    Table *table = table_new();
    size_t index = 0;
    json_t *check = NULL;
    json_array_foreach (json_object_get(result, "checks"), index, check) {
        cli->status |= !vercd_json_bool(check, "ok");
        if (!cli->json)
            table_add(table, vercd_json_bool(check, "ok") ? "ok" : "FAILED",
                      vercd_json_text(check, "check"), vercd_json_text(check, "message"), NULL);
    }
    table_print(table, stdout);
    cli_print_json(cli, result);
    return true;
}

const Command COMMAND_DOCTOR = {
    "doctor", "", "Check FUSE, the sandbox, credentials and the store", "vercd doctor", 0, 0, NULL,
    true,     run};
