#include "cli/commands.h"
#include "cli/words.h"

static char *side_of(const json_t *change, const char *side)
{
    const json_t *value = json_object_get(change, side);
    return value ? cli_one_line(value) : g_strdup("(none)");
}

static void print_members(const json_t *result, const char *part)
{
    size_t index = 0;
    json_t *change = NULL;
    json_array_foreach (json_object_get(result, part), index, change) {
        g_autofree char *name = cli_one_line(json_object_get(change, "name")),
                        *before = side_of(change, "before"), *after = side_of(change, "after");
        if (index == 0)
            cli_say("\n%s", part);
        cli_say("  %s: %s -> %s%s", name, before, after,
                vercd_json_bool(change, "same_files") ? " (the same files)" : "");
    }
}

static void print_lines(const json_t *change)
{
    for (const char *line = vercd_json_text(change, "lines"); *line != '\0';) {
        size_t length = strcspn(line, "\n");
        cli_say("    %.*s", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

static void print_config(const json_t *config)
{
    g_autofree char *before = side_of(config, "before"), *after = side_of(config, "after");
    if (strcmp(before, after) == 0)
        cli_say("\nconfig\n  %s", after);
    else
        cli_say("\nconfig\n  %s -> %s", before, after);
    print_lines(config);
}

static char *describe_item(const json_t *item)
{
    g_autofree char *target = cli_one_line(json_object_get(item, "target"));
    if (vercd_json_is(item, "type", "symlink"))
        return g_strconcat("a link to ", target, NULL);
    if (vercd_json_is(item, "type", "folder"))
        return g_strdup("empty");
    bool is_plain = vercd_json_is(item, "type", "file");
    return g_strconcat(vercd_format_size(vercd_json_int(item, "bytes")).text, is_plain ? "" : ", ",
                       is_plain ? "" : vercd_json_text(item, "type"), NULL);
}

static void print_paths(const json_t *result, const char *part)
{
    const json_t *list = json_object_get(result, part), *paths = json_object_get(list, "paths");
    g_autoptr(GString) counts = g_string_new(NULL);
    size_t total = 0, index = 0;
    for (const char *const *kind = VERCD_KEYS("added", "removed", "changed"); *kind; kind++) {
        size_t count = vercd_json_int(list, *kind);
        if (count > 0)
            g_string_append_printf(counts, "%s%zu %s", total > 0 ? ", " : "", count, *kind);
        total += count;
    }
    if (list != NULL && (total > 0 || strcmp(part, "files") == 0))
        cli_say("\n%s: %s", part, total > 0 ? counts->str : "the same");
    json_t *change = NULL;
    json_array_foreach (paths, index, change) {
        const json_t *old = json_object_get(change, "before"),
                     *new = json_object_get(change, "after");
        g_autofree char *path = cli_one_line(json_object_get(change, "path")),
                        *before = old ? describe_item(old) : NULL,
                        *after = new ? describe_item(new) : NULL;
        cli_say("  %-7s  %s  (%s%s%s)", vercd_json_text(change, "change"), path, old ? before : "",
                old && new ? " -> " : "", new ? after : "");
        print_lines(change);
    }
    if (total > json_array_size(paths))
        cli_say("  and %zu more; raise --limit to list them", total - json_array_size(paths));
}

static bool run(Cli *cli, GError **error)
{
    if (!cli_count_option(cli, "limit", error))
        return false;
    json_t *request = json_copy(cli->options);
    json_object_set_new(request, "refs", cli_refs(cli, MANY));
    g_autoptr(json_t) result = cli_call(cli, "GET", "/v1/diff", request, error);
    if (result == NULL || cli_print_json(cli, result))
        return result != NULL;
    const json_t *commits = json_object_get(result, "commits");
    const char *unknown = vercd_json_string(result, "files_unknown");
    cli_say("%s -> %s%s", vercd_json_text(result, "before"), vercd_json_text(result, "after"),
            vercd_json_bool(result, "same") ? ": the same recipe" : "");
    if (commits != NULL)
        cli_say("commit %.12s -> %.12s", vercd_json_text(commits, "before"),
                vercd_json_text(commits, "after"));
    for (const char *const *part = VERCD_KEYS("recipe", "params", "inputs"); *part; part++)
        print_members(result, *part);
    if (json_is_object(json_object_get(result, "config")))
        print_config(json_object_get(result, "config"));
    print_paths(result, "code");
    if (unknown != NULL)
        cli_say("\nfiles: not compared, since %s", unknown);
    else
        print_paths(result, "files");
    return true;
}

const Command COMMAND_DIFF = {
    "diff",
    "REF REF",
    "Show what differs in two versions' code, config, params, inputs and files",
    "vercd diff models/classifier/v1 models/classifier/v2",
    2,
    2,
    OPTIONS({"limit", 0, OPTION_TEXT, "N", "List this many paths of code, and of files (200)"}),
    false,
    run};
