#include "cli/commands.h"
#include "cli/consent.h"

G_GNUC_PRINTF(3, 4) static void add_row(Table *table, const char *label, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (*text != '\0')
        table_add(table, label, text, NULL);
}

static VercdLabel duration(const json_t *object, const char *key)
{
    return vercd_format_duration(CLAMP(vercd_json_number(object, key), 0, 1e9));
}

static void add_limits(Table *table, const json_t *recipe)
{
    const json_t *resources = json_object_get(recipe, "resources");
    if (json_is_false(json_object_get(recipe, "lazy")))
        add_row(table, "lazy", "false");
    if (json_object_get(recipe, "timeout") != NULL)
        add_row(table, "timeout", "%s", duration(recipe, "timeout").text);
    for (const char *const *key = VERCD_KEYS("retries", "cpus", "gpus"); *key; key++) {
        const json_t *holder = json_object_get(recipe, *key) ? recipe : resources;
        if (json_object_get(holder, *key) != NULL)
            add_row(table, *key, "%g", vercd_json_number(holder, *key));
    }
    if (json_object_get(resources, "memory") != NULL)
        add_row(table, "memory", "%s", vercd_format_size(vercd_json_int(resources, "memory")).text);
}

static void add_build(Table *table, const json_t *build)
{
    add_row(table, "asked by", "%s", vercd_json_text(build, "asked_by"));
    add_row(table, "host", "%s", vercd_json_text(build, "host"));
    add_row(table, "started", "%s", vercd_json_text(build, "started"));
    if (vercd_json_string(build, "finished") != NULL)
        add_row(table, "finished", "%s, after %s", vercd_json_text(build, "finished"),
                duration(build, "seconds").text);
    if (json_object_get(build, "exit_status") != NULL) {
        add_row(table, "attempts", "%d", (int)vercd_json_int(build, "attempts"));
        add_row(table, "exit status", "%d", (int)vercd_json_int(build, "exit_status"));
        add_row(table, "CPU time", "%s", duration(build, "cpu_seconds").text);
        add_row(table, "peak memory", "%s",
                vercd_format_size(vercd_json_int(build, "peak_memory")).text);
    }
    add_row(table, "error", "%s", vercd_json_text(build, "error"));
}

static void add_words(Table *table, const char *label, const json_t *list)
{
    g_autofree char *text = vercd_json_join(list, ", ");
    add_row(table, label, "%s", text);
}

static void add_standing(Table *table, const json_t *info)
{
    const json_t *changed = json_object_get(info, "changed"),
                 *reproduced = json_object_get(info, "reproduced");
    if (!vercd_json_is(info, "lifecycle", "active"))
        add_row(table, "lifecycle", "%s by %s at %s", vercd_json_text(info, "lifecycle"),
                vercd_json_text(changed, "by"), vercd_json_text(changed, "time"));
    if (!vercd_json_is(info, "validation", "none"))
        add_row(table, "validation", "%s", vercd_json_text(info, "validation"));
    size_t index = 0;
    json_t *value = NULL;
    json_array_foreach (json_object_get(json_object_get(info, "report"), "steps"), index, value)
        if (!vercd_json_bool(value, "passed"))
            add_row(table, "", "%s: %s", vercd_json_text(value, "name"),
                    vercd_json_text(value, "detail"));
    if (reproduced != NULL)
        add_row(table, "reproduced", "%s, by %s at %s",
                vercd_json_bool(reproduced, "identical") ? "identical" : "different",
                vercd_json_text(reproduced, "by"), vercd_json_text(reproduced, "time"));
    add_row(table, "release of", "%s", vercd_json_text(info, "model"));
    add_words(table, "released as", json_object_get(info, "releases"));
    add_words(table, "tags", json_object_get(info, "tags"));
    const char *key = NULL, *label = "annotations";
    json_object_foreach (json_object_get(json_object_get(info, "annotations"), "values"), key,
                         value) {
        add_row(table, label, "%s=%s", key, json_is_string(value) ? json_string_value(value) : "");
        label = "";
    }
    for (const char *const *name =
             VERCD_KEYS("annotations_error", "report_error", "reproduction_error");
         *name; name++)
        add_row(table, "error", "%s", vercd_json_text(info, *name));
}

static bool run(Cli *cli, GError **error)
{
    g_autoptr(json_t) info = cli_call_on_ref(cli, "GET", "", NULL, error);
    if (info == NULL || cli_print_json(cli, info))
        return info != NULL;
    const json_t *recipe = json_object_get(info, "recipe");
    Table *table = table_new();
    add_row(table, "version", "%s%s", vercd_json_text(info, "ref"),
            vercd_json_bool(info, "experiment") ? " (an experiment)" : "");
    const char *description =
        vercd_json_string(json_object_get(info, "annotations"), "description");
    add_row(table, "description", "%s",
            description ? description : vercd_json_text(recipe, "description"));
    add_row(table, "state", "%s", vercd_json_text(info, "state"));
    add_standing(table, info);
    add_row(table, json_object_get(info, "model") ? "promoted" : "registered", "%s by %s",
            vercd_json_text(info, "created"), vercd_json_text(info, "by"));
    if (json_object_get(info, "files") != NULL)
        add_row(table, "content", "%s, %s; tree %.16s",
                vercd_format_count(vercd_json_int(info, "files"), "file").text,
                vercd_format_size(vercd_json_int(info, "bytes")).text,
                vercd_json_text(info, "tree"));
    add_row(table, "source", "%s", vercd_json_text(json_object_get(recipe, "source"), "url"));
    add_row(table, "recipe", "%s", vercd_json_text(info, "recipe_error"));
    cli_describe_recipe(table, recipe);
    add_limits(table, recipe);
    add_row(table, "result of", "%s", vercd_json_text(info, "reused_from"));
    add_build(table, json_object_get(info, "build"));
    size_t index = 0;
    json_t *location = NULL;
    json_array_foreach (json_object_get(info, "locations"), index, location)
        add_row(table, index == 0 ? "locations" : "", "%s (%s%s%s)",
                vercd_json_text(location, "url"), vercd_json_text(location, "type"),
                vercd_json_string(location, "by") ? " by " : "", vercd_json_text(location, "by"));
    table_print(table, stdout);
    return true;
}

const Command COMMAND_SHOW = {"show",
                              "REF",
                              "Show a version's recipe, build and locations",
                              "vercd show models/classifier/v2",
                              1,
                              1,
                              NULL,
                              false,
                              run};
