#include "cli/commands.h"

static void add_cache(Table *table, const json_t *cache)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s of %s used", vercd_format_size(vercd_json_int(cache, "used")).text,
                    vercd_format_size(vercd_json_int(cache, "size")).text);
    if (json_is_real(json_object_get(cache, "hit_rate")))
        g_string_append_printf(
            line, "; hit rate %.0f%% of %s read; %s fetched in %s",
            100 * vercd_json_number(cache, "hit_rate"),
            vercd_format_size(vercd_json_int(cache, "bytes_read")).text,
            vercd_format_size(vercd_json_int(cache, "bytes_fetched")).text,
            vercd_format_count(vercd_json_int(cache, "fetches"), "request").text);
    table_add(table, "cache", line->str, NULL);
    g_autofree char *names = vercd_json_join(json_object_get(cache, "pins"), ", "),
                    *pinned = g_strdup_printf(
                        "%s: %s", vercd_format_size(vercd_json_int(cache, "pinned")).text, names);
    if (*names != '\0')
        table_add(table, "pinned", pinned, NULL);
}

static void print_summary(const json_t *status)
{
    Table *table = table_new();
    g_autofree char *store =
        g_strconcat(vercd_json_text(status, "store"),
                    vercd_json_bool(status, "replica") ? " (a read-only replica)" : "", NULL);
    table_add(table, "store", store, NULL);
    if (vercd_json_string(status, "store_error") != NULL)
        table_add(table, "problem", vercd_json_text(status, "store_error"), NULL);
    int64_t waiting = vercd_json_int(status, "waiting_readers");
    g_autofree char *mount =
        g_strconcat(vercd_json_text(status, "mount"), waiting ? ", with " : "",
                    waiting ? vercd_format_count(waiting, "waiting reader").text : "", NULL);
    table_add(table, "mount", *mount ? mount : "none; 'vercd mount' makes one", NULL);
    g_autofree char *daemon =
        g_strdup_printf("pid %d, up to %s at once%s", (int)vercd_json_int(status, "pid"),
                        vercd_format_count(vercd_json_int(status, "jobs"), "build").text,
                        vercd_json_bool(status, "sandbox") ? "" : ", with no sandbox");
    table_add(table, "daemon", daemon, NULL);
    add_cache(table, json_object_get(status, "cache"));
    table_print(table, stdout);
}

static void print_builds(const json_t *builds)
{
    cli_say(json_array_size(builds) > 0 ? "\nBuilds" : "\nNo builds are under way");
    Table *table = table_new();
    size_t index = 0;
    json_t *build = NULL;
    json_array_foreach (builds, index, build) {
        g_autofree char *detail =
            g_strconcat(vercd_json_text(build, "detail"),
                        vercd_json_string(build, "asked_by") ? "; asked by " : "",
                        vercd_json_text(build, "asked_by"), NULL);
        table_add(table, "", vercd_json_text(build, "ref"), vercd_json_text(build, "phase"),
                  vercd_format_duration(vercd_json_number(build, "seconds")).text, detail, NULL);
    }
    table_print(table, stdout);
}

static void print_refusals(const json_t *refusals)
{
    if (json_array_size(refusals) > 0)
        cli_say("\nReads that lately failed or were refused");
    Table *table = table_new();
    size_t index = 0;
    json_t *refusal = NULL;
    json_array_foreach (refusals, index, refusal)
        table_add(table, "", vercd_json_text(refusal, "time"), vercd_json_text(refusal, "reader"),
                  vercd_json_text(refusal, "message"), NULL);
    table_print(table, stdout);
}

static void print_reasons(const char *title, const json_t *versions)
{
    if (json_array_size(versions) > 0)
        cli_say("%s", title);
    Table *table = table_new();
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (versions, index, version) {
        g_autofree char *why = vercd_json_join(json_object_get(version, "reasons"), "\n");
        table_add(table, "", vercd_json_text(version, "ref"), why, NULL);
    }
    table_print(table, stdout);
}

static bool show_stale(Cli *cli, GError **error)
{
    g_autoptr(json_t) result = cli_call(cli, "GET", "/v1/stale", NULL, error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    const json_t *stale = json_object_get(result, "stale"),
                 *unknown = json_object_get(result, "unknown");
    print_reasons("Behind; 'vercd register --downstream NAME' renews all that follows NAME", stale);
    print_reasons("Perhaps behind; 'vercd register' in its repository settles it", unknown);
    if (json_array_size(stale) + json_array_size(unknown) == 0)
        cli_say("Nothing is behind the names that it follows");
    return true;
}

static bool run(Cli *cli, GError **error)
{
    if (vercd_json_bool(cli->options, "stale"))
        return show_stale(cli, error);
    g_autoptr(json_t) status = cli_call(cli, "GET", "/v1/status", NULL, error);
    if (status == NULL || cli_print_json(cli, status))
        return status != NULL;
    print_summary(status);
    print_builds(json_object_get(status, "builds"));
    print_refusals(json_object_get(status, "refusals"));
    return true;
}

const Command COMMAND_STATUS = {
    "status",
    "",
    "Show the store, the cache, builds under way and refused reads",
    "vercd status",
    0,
    0,
    OPTIONS({"stale", 0, OPTION_SWITCH, NULL, "Show instead what is behind its inputs, and why"}),
    false,
    run,
};
