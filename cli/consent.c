#include "cli/consent.h"

#include "meta/ref.h"

#include <stdio.h>
#include <unistd.h>

static void add_members(Table *table, const char *label, json_t *members)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (members, name, value) {
        g_autofree char *line = g_strdup_printf(
            "%s = %s", name, json_is_string(value) ? json_string_value(value) : "?");
        table_add(table, label, line, NULL);
        label = "";
    }
}

static void add_list(Table *table, const char *label, const json_t *list)
{
    g_autofree char *line = vercd_json_join(list, ", ");
    if (*line != '\0')
        table_add(table, label, line, NULL);
}

static void add_text(Table *table, const char *label, const char *text)
{
    if (text != NULL)
        table_add(table, label, text, NULL);
}

void cli_describe_recipe(Table *table, const json_t *recipe)
{
    const json_t *git = json_object_get(recipe, "git");
    add_text(table, "run", vercd_json_string(recipe, "run"));
    g_autofree char *commit = g_strdup_printf(
        "%.12s%s%s%s", vercd_json_text(git, "commit"),
        vercd_json_string(git, "branch") ? " on " : "", vercd_json_text(git, "branch"),
        vercd_json_bool(recipe, "dirty") ? ", with uncommitted changes" : "");
    add_text(table, "commit", git ? commit : NULL);
    add_text(table, "folder", vercd_json_string(recipe, "folder"));
    add_text(table, "config", vercd_json_string(recipe, "config"));
    add_members(table, "inputs", json_object_get(recipe, "inputs"));
    add_members(table, "params", json_object_get(recipe, "params"));
    add_members(table, "env", json_object_get(recipe, "env"));
    add_list(table, "pass_env", json_object_get(recipe, "pass_env"));
    add_list(table, "outputs", json_object_get(recipe, "outputs"));
    add_text(table, "fingerprint",
             vercd_json_string(json_object_get(recipe, "fingerprint"), "command"));
    for (const char *const *key = VERCD_KEYS("each", "executor", "image"); *key; key++)
        add_text(table, *key, vercd_json_string(recipe, *key));
    add_text(table, "urls", vercd_json_bool(recipe, "urls") ? "true" : NULL);
    add_text(table, "validate", vercd_json_string(recipe, "validate"));
}

/* Shows the recipes that are not trusted, and returns their keys. */
static json_t *show_untrusted(const json_t *plan)
{
    json_t *keys = json_array(), *step = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(plan, "steps"), index, step) {
        if (vercd_json_bool(step, "trusted"))
            continue;
        const char *ref = vercd_json_text(step, "ref");
        cli_warn("%s was registered by %s. Its code is in meta/%s/code in the mount.", ref,
                 vercd_json_text(step, "by"), ref);
        Table *table = table_new();
        cli_describe_recipe(table, json_object_get(step, "recipe"));
        table_print(table, stderr);
        cli_warn("%s", "");
        json_array_append(keys, json_object_get(step, "key"));
    }
    return keys;
}

static bool ask(size_t count, GError **error)
{
    const char *these = count == 1 ? "this recipe" : "these recipes";
    if (!isatty(STDIN_FILENO))
        return vercd_fail(error, VERCD_ERROR_UNTRUSTED,
                          "nobody has accepted %s on this machine, and there is no terminal to ask "
                          "on; give --yes to run %s as you",
                          these, count == 1 ? "it" : "them");
    (void)fprintf(stderr, "Run %s on this machine, as you? [y/N] ", these);
    char answer[16] = "";
    bool yes = false;
    if (fgets(answer, sizeof answer, stdin) != NULL)
        yes = g_ascii_strcasecmp(g_strstrip(answer), "y") == 0 ||
              g_ascii_strcasecmp(answer, "yes") == 0;
    return yes || vercd_fail(error, VERCD_ERROR_UNTRUSTED, "not accepted, so nothing was run");
}

json_t *cli_call_with_consent(Cli *cli, const char *path, json_t *request, CliOutput output,
                              void *data, GError **error)
{
    json_object_set_new(request, "who",
                        json_sprintf("vercd %s (pid %d)", cli->command->name, getpid()));
    g_autoptr(json_t) question = json_object();
    vercd_json_copy(question, request, VERCD_KEYS("refs", "trust_store", "with_built", "validate"));
    json_object_del(request, "with_built");
    json_object_del(request, "validate");
    /* A path that names its version takes no others. */
    if (vercd_artifact_parts(path + strlen("/v1/")) > 0)
        json_object_del(request, "refs");
    g_autoptr(GError) problem = NULL;
    json_t *result =
        cli_call_with_output(cli, "POST", path, json_incref(request), output, data, &problem);
    g_autoptr(json_t) plan = vercd_error_is(problem, VERCD_ERROR_UNTRUSTED)
                                 ? cli_call(cli, "POST", "/v1/plan", json_incref(question), NULL)
                                 : NULL;
    /* Just what was shown is accepted, whatever the store says by the time of the answer. */
    g_autoptr(json_t) keys = show_untrusted(plan);
    if (json_array_size(keys) == 0) {
        if (problem != NULL)
            vercd_propagate(error, &problem);
        return result;
    }
    json_object_set(request, "accept", keys);
    return ask(json_array_size(keys), error)
               ? cli_call_with_output(cli, "POST", path, json_incref(request), output, data, error)
               : NULL;
}

json_t *cli_build_request(Cli *cli, json_t *refs, GError **error)
{
    g_autoptr(json_t) taken = refs, all = cli_request(cli, error);
    json_t *request = all ? json_pack("{sO}", "refs", taken) : NULL;
    vercd_json_copy(request, all, VERCD_KEYS("env", "folder", "trust_store", "yes", "detach"));
    return request;
}

json_t *cli_build(Cli *cli, json_t *refs, bool retry, GError **error)
{
    g_autoptr(json_t) request = cli_build_request(cli, refs, error);
    if (request == NULL)
        return NULL;
    json_object_set_new(request, "retry", json_boolean(retry));
    return cli_call_with_consent(cli, "/v1/build", request, NULL, NULL, error);
}

json_t *cli_build_and_fix(Cli *cli, json_t *refs, GError **error)
{
    g_autoptr(json_t) result = cli_build(cli, refs, false, error);
    json_t *fixed = result ? json_array() : NULL, *version = NULL;
    size_t index = 0;
    json_array_foreach (json_object_get(result, "versions"), index, version)
        json_array_append(fixed, json_object_get(version, "ref"));
    return fixed;
}
