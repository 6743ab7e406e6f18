#include "api/home.h"
#include "base/io.h"
#include "cli/commands.h"
#include "store/store.h"

/* Forgets the history that this machine had read. The store is not touched. */
static bool forget_catalog(Cli *cli, GError **error)
{
    VercdSettings *settings = cli->settings;
    g_autoptr(json_t) identity = vercd_client_find(settings, NULL);
    if (identity != NULL && (!vercd_home_check_identity(settings, identity, error) ||
                             !vercd_client_stop(settings, error)))
        return false;
    if (identity != NULL && !vercd_json_is(identity, "store", settings->store)) {
        g_free(settings->store);
        settings->store = g_strdup(vercd_json_text(identity, "store"));
        settings->named[VERCD_SETTING_STORE] = g_strdup(settings->store);
    }
    g_autofree char *catalog = vercd_home_catalog_folder(settings),
                    *work = vercd_home_work_folder(settings),
                    *logs = g_build_filename(work, "logs", NULL);
    return vercd_remove_tree(catalog, error) && vercd_remove_tree(logs, error);
}

static json_t *allowed_clusters(const Cli *cli, GError **error)
{
    g_autoptr(json_t) urls = json_array();
    g_autofree const char **given = vercd_json_strings(json_object_get(cli->options, "allow"));
    for (const char **text = given; *text; text++) {
        g_autofree char *url = vercd_store_canonical_url(*text, error);
        if (url == NULL)
            return NULL;
        json_array_append_new(urls, json_string(url));
    }
    return json_pack("{sO}", "allow", urls);
}

static bool run(Cli *cli, GError **error)
{
    if (vercd_json_bool(cli->options, "rejoin") && !forget_catalog(cli, error))
        return false;
    json_t *changes = allowed_clusters(cli, error);
    g_autoptr(json_t) changed =
        changes ? cli_call(cli, "PATCH", "/v1/daemon", changes, error) : NULL;
    g_autoptr(json_t) status = changed ? cli_call(cli, "GET", "/v1/status", NULL, error) : NULL;
    if (vercd_json_string(status, "store_error") != NULL)
        return vercd_fail(error, VERCD_ERROR_FAILED, "%s", vercd_json_text(status, "store_error"));
    /* Only settings that work are kept. */
    if (status == NULL || !vercd_settings_save(cli->settings, error))
        return false;
    g_autofree char *file = vercd_settings_file(cli->settings);
    g_autoptr(json_t) result = json_pack("{so}", "config", vercd_json_message(file));
    vercd_json_copy(result, status, VERCD_KEYS("store", "log_entries", "replica"));
    if (!cli_print_json(cli, result))
        cli_say("Using the %s %s%s.\nSettings are in %s. Next: 'vercd mount', and 'vercd register' "
                "in a project.",
                vercd_json_bool(status, "replica") ? "read-only replica" : "store",
                vercd_json_text(status, "store"),
                vercd_json_int(status, "log_entries") == 0 ? ", which is empty" : "", file);
    return true;
}

const Command COMMAND_INIT = {
    "init",
    "",
    "Create or join a store, and save the settings given",
    "vercd init --store s3://team/vercd --cache-size 100G",
    0,
    0,
    OPTIONS({"rejoin", 0, OPTION_SWITCH, NULL,
             "Follow a store that was restored or replaced; this stops the daemon"},
            {"allow", 0, OPTION_LIST, "URL",
             "Let pinned sources and replicas be read from this HDFS cluster"}),
    true,
    run,
};
