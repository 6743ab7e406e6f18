#include "builders/shell.h"

#include "builders/code.h"
#include "builders/draft.h"
#include "builders/owner.h"
#include "meta/version.h"

/* The launcher is started with these ignored. */
#define WITH_KEYBOARD_SIGNALS "/usr/bin/env", "--default-signal=INT,QUIT"

char *vercd_shell_find_checkout(VercdMeta *meta, const json_t *version, const json_t *request)
{
    g_autoptr(VercdGit) git =
        vercd_project_open_git(request, vercd_json_text(request, "folder"), NULL);
    g_autoptr(json_t) artifact = vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_ARTIFACTS,
                                                   vercd_json_text(version, "artifact"), NULL);
    return git && vercd_owner_is(json_object_get(artifact, "owner"), git)
               ? g_strdup(vercd_git_top(git))
               : NULL;
}

static bool copy_work_tree(VercdBench *bench, const json_t *request, GError **error)
{
    const char *checkout = vercd_json_string(bench->terms, "checkout");
    if (checkout == NULL)
        return vercd_fail(
            error, VERCD_ERROR_INVALID,
            "the shell uses the work tree's code; run it inside the repository that %s came from",
            vercd_json_text(bench->recipe, "ref"));
    g_autoptr(VercdGit) git = vercd_project_open_git(request, checkout, error);
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    g_autofree char *spec =
        g_build_filename(vercd_json_text(bench->recipe, "folder"), VERCD_SPEC_NAME, NULL);
    g_autofree const char **paths =
        vercd_json_strings(json_object_get(json_object_get(bench->recipe, "git"), "paths"));
    for (const char **path = paths; git && *path; path++)
        if (!vercd_code_add(top, git, *path, spec, true, error))
            return false;
    return git && vercd_code_write(top, bench->code, error);
}

VercdBench *vercd_shell_open(const VercdWorkshop *workshop, const json_t *version,
                             const json_t *request, VercdProgress *progress, json_t **launcher,
                             GError **error)
{
    const json_t *env = json_object_get(request, "env");
    g_autoptr(json_t) recipe = vercd_version_recipe(workshop->meta, version, VERCD_FETCH, error);
    g_autoptr(json_t) terms =
        recipe ? vercd_trust_terms(workshop->trust, vercd_trust_key(version), recipe, env, error)
               : NULL;
    if (terms == NULL)
        return NULL;
    g_autofree char *checkout = vercd_shell_find_checkout(workshop->meta, version, request);
    if (checkout != NULL)
        vercd_json_set_string(terms, "checkout", checkout);
    const char *command = vercd_json_string(request, "command");
    if (command == NULL)
        json_object_set_new(terms, "grants",
                            json_pack("{so ss* ss}", "PS1",
                                      json_sprintf("(%s) \\w\\$ ", vercd_json_text(version, "ref")),
                                      "TERM", vercd_json_string(env, "TERM"), "HISTFILE",
                                      "/dev/null"));

    g_autoptr(VercdBench) bench = vercd_bench_new(workshop, recipe, terms, error);
    if (bench == NULL)
        return NULL;
    bench->state = g_build_filename(bench->folder, "state", NULL);
    if (!copy_work_tree(bench, request, error) || !vercd_bench_open_inputs(bench, progress, error))
        return NULL;
    const char *const *program =
        command ? (const char *[]){WITH_KEYBOARD_SIGNALS,
                                   "/bin/bash",
                                   "-eo",
                                   "pipefail",
                                   "-c",
                                   command,
                                   NULL}
                : (const char *[]){WITH_KEYBOARD_SIGNALS, "/bin/bash", "--norc", NULL};
    *launcher = vercd_bench_launcher(bench, program, error);
    vercd_json_copy(*launcher, recipe, VERCD_KEYS("ref", "run"));
    return *launcher ? g_steal_pointer(&bench) : NULL;
}
