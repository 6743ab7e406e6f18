#include "builders/clone.h"

#include "base/text.h"
#include "builders/errand.h"
#include "builders/git_private.h"

#define FETCH_SECONDS 3600

/* No other git works in the clone, so a lock there is one that a killed git left. */
static const char UPDATE[] =
    "unset $(git rev-parse --local-env-vars | grep -v '^GIT_CONFIG_')\n"
    "export GIT_TERMINAL_PROMPT=0 GIT_ASKPASS= SSH_ASKPASS_REQUIRE=never GCM_INTERACTIVE=never\n"
    "export GIT_LFS_SKIP_SMUDGE=1\n"
    "git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false \\\n"
    "    -c gc.autoDetach=false -c maintenance.autoDetach=false \"$@\"; }\n"
    "branch=refs/heads/$VERCD_BRANCH\n"
    "git check-ref-format \"$branch\" || { echo 'no branch can have that name'; exit 1; }\n"
    "mkdir -p \"$VERCD_CLONE/.git\"\n"
    "cd \"$VERCD_CLONE\"\n"
    "find .git -type f -name '*.lock' -delete\n"
    "git -c init.defaultBranch=main init -q --template= .\n"
    "git config -- remote.origin.url \"$VERCD_URL\"\n"
    "git symbolic-ref HEAD \"$branch\"\n"
    "git fetch -q --no-tags --no-recurse-submodules --update-head-ok --update-shallow \\\n"
    "    origin \"+$branch:$branch\"\n"
    "git reset -q --hard\n"
    "if test -e .gitmodules; then\n"
    "    git submodule -q sync --recursive\n"
    "    git submodule -q update --init --recursive --force\n"
    "fi\n"
    "lfs='if git grep -q filter=lfs -- \"*.gitattributes\"; then git lfs fetch >/dev/null; fi'\n"
    "eval \"$lfs\"\n"
    "git submodule -q foreach --recursive \"$lfs\"\n";

char *vercd_clone_upstream(VercdGit *checkout)
{
    const char *url = vercd_git_setting(checkout, "remote.origin.url");
    if (url == NULL || *url == '\0')
        return g_strdup(checkout->top);
    bool is_path = strcspn(url, ":") >= strcspn(url, "/") && *url != '~';
    return is_path ? g_canonicalize_filename(url, checkout->top) : g_strdup(url);
}

bool vercd_clone_update(const VercdWorkshop *workshop, const char *folder, const json_t *source,
                        const json_t *env, VercdProgress *progress, GError **error)
{
    const char *branch = vercd_json_text(source, "branch");
    g_autoptr(json_t) variables = json_copy((json_t *)env);
    vercd_json_set_string(variables, "VERCD_CLONE", folder);
    vercd_json_set_string(variables, "VERCD_URL", vercd_json_text(source, "url"));
    vercd_json_set_string(variables, "VERCD_BRANCH", branch);
    g_autofree char *lock = g_strconcat(folder, ".lock", NULL);
    g_autoptr(GString) said = g_string_new(NULL);
    g_autoptr(GError) problem = NULL;
    vercd_progress_begin(progress, 0, "", "Fetching the branch %s", branch);
    if (vercd_errand_run(workshop,
                         &(VercdErrand){"git", UPDATE, variables, lock, FETCH_SECONDS, progress},
                         said, &problem))
        return true;
    return vercd_fail(error, problem->code,
                      "cannot fetch the branch '%s', which must be pushed, and be readable with no "
                      "prompt; %s%s%s",
                      branch, problem->message, said->len ? ": " : "", g_strchomp(said->str));
}

json_t *vercd_clone_commits_since(VercdGit *clone, const char *earlier, unsigned limit,
                                  GError **error)
{
    if (!vercd_git_has_commit(clone, earlier))
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                               "the branch was rewritten, and no longer has the commit %.12s",
                               earlier);
    g_autofree char *range = g_strconcat(earlier, "...", clone->commit, NULL),
                    *most = g_strdup_printf("--max-count=%u", limit);
    g_autoptr(GPtrArray) fields = vercd_git_records(
        clone,
        VERCD_GIT_ARGS("log", "-z", "--no-show-signature", "--encoding=UTF-8", "--left-right", most,
                       "--format=%m%H%x00%<(80,trunc)%an%x00%<(200,trunc)%s", range, "--"),
        error);
    json_t *commits = fields ? json_array() : NULL;
    for (guint i = 0; fields != NULL && i + 2 < fields->len; i += 3) {
        const char *marked = fields->pdata[i];
        json_array_append_new(
            commits, json_pack("{ss so so sb}", "commit", marked + (*marked != '\0'), "author",
                               vercd_json_message(g_strchomp(fields->pdata[i + 1])), "subject",
                               vercd_json_message(g_strchomp(fields->pdata[i + 2])), "dropped",
                               *marked == '<'));
    }
    return commits;
}
