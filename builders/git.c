/* Finding a repository and its submodules, and asking git about them. */
#include "builders/git_private.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

#define GIT_TIMEOUT 600

void vercd_git_init(void)
{
    git_libgit2_init();
}

static char **environment_for_git(const char *const *env)
{
    /* A hook or an alias passes these on, and they would lead git away from the folder asked for.
     */
    static const char *const DROPPED[] = {
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_COMMON_DIR",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_GLOB_PATHSPECS",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_ICASE_PATHSPECS",
        "GIT_CONFIG",
    };
    static const char *const FIXED[][2] = {
        {"GIT_OPTIONAL_LOCKS", "0"},
        {"GIT_TERMINAL_PROMPT", "0"},
        {"GIT_NO_LAZY_FETCH", "1"},
        {"GIT_ALLOW_PROTOCOL", "none"},
        {"GIT_LITERAL_PATHSPECS", "1"},
        {"GIT_NO_REPLACE_OBJECTS", "1"},
        {"LC_ALL", "C"}, /* git tells its failures apart only in words */
    };
    char **result = env ? g_strdupv((char **)env) : g_get_environ();
    for (size_t i = 0; i < G_N_ELEMENTS(DROPPED); i++)
        result = g_environ_unsetenv(result, DROPPED[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(FIXED); i++)
        result = g_environ_setenv(result, FIXED[i][0], FIXED[i][1], TRUE);
    return result;
}

GBytes *vercd_git_run(const VercdGit *self, const char *const *args, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "-C", self->top, "-c", "core.fsmonitor=false", NULL);
    g_strv_builder_addv(builder, (const char **)args);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GError) cause = NULL;
    GBytes *output = vercd_spawn_output((const char *const *)argv, (const char *const *)self->env,
                                        NULL, GIT_TIMEOUT, &cause);
    if (vercd_error_is(cause, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(error, VERCD_ERROR_UNSUPPORTED,
                               "git is not in PATH; install it, as with 'apt install git'");
    if (output == NULL)
        vercd_propagate(error, &cause);
    return output;
}

GPtrArray *vercd_git_records(const VercdGit *self, const char *const *args, GError **error)
{
    g_autoptr(GBytes) output = vercd_git_run(self, args, error);
    if (output == NULL)
        return NULL;
    gsize size = 0;
    const char *data = g_bytes_get_data(output, &size);
    GPtrArray *records = g_ptr_array_new_with_free_func(g_free);
    for (size_t at = 0, length = 0; at < size; at += length + 1) {
        length = strnlen(data + at, size - at);
        g_ptr_array_add(records, g_strndup(data + at, length));
    }
    return records;
}

/* git's output without its last newline, borrowed. It is asked once; NULL if it fails. */
static const char *ask(VercdGit *self, const char *const *args, GError **error)
{
    g_autofree char *question = g_strjoinv("\n", (char **)args);
    char *answer = g_hash_table_lookup(self->answers, question);
    if (answer != NULL)
        return answer;
    g_autoptr(GBytes) output = vercd_git_run(self, args, error);
    if (output == NULL)
        return NULL;
    answer = vercd_text_of(output);
    if (g_str_has_suffix(answer, "\n"))
        answer[strlen(answer) - 1] = '\0';
    g_hash_table_insert(self->answers, g_steal_pointer(&question), answer);
    return answer;
}

const char *vercd_git_setting(VercdGit *self, const char *name)
{
    if (self->settings == NULL) {
        self->settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        g_autoptr(GPtrArray) records =
            vercd_git_records(self, VERCD_GIT_ARGS("config", "--list", "-z"), NULL);
        for (guint i = 0; records != NULL && i < records->len; i++) {
            const char *record = records->pdata[i];
            size_t length = strcspn(record, "\n");
            g_hash_table_insert(self->settings, g_strndup(record, length),
                                g_strdup(record[length] ? record + length + 1 : "true"));
        }
    }
    return g_hash_table_lookup(self->settings, name);
}

static bool fail_to_find(const char *folder, GError **cause, GError **error)
{
    g_assert(*cause != NULL);
    const char *said = (*cause)->message;
    if (strstr(said, "not a git repository (or any"))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s is not in a git repository; run 'git init' and commit your code",
                          folder);
    if (strstr(said, "must be run in a work tree"))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s is not in a git work tree; run vercd in a checkout", folder);
    const char *advice = strstr(said, "git config --global --add safe.directory");
    if (advice != NULL)
        return vercd_fail(error, VERCD_ERROR_DENIED,
                          "the git repository of %s belongs to another user; if you trust it, "
                          "run: %s",
                          folder, advice);
    g_prefix_error(cause, "cannot open the git repository of %s: ", folder);
    return vercd_propagate(error, cause);
}

/* self->top is any folder in the work tree before, and its top after. */
static bool find_repository(VercdGit *self, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const char *answer =
        ask(self,
            VERCD_GIT_ARGS("rev-parse", "--path-format=absolute", "--show-toplevel",
                           "--git-common-dir", "--show-object-format", "--is-shallow-repository"),
            &cause);
    if (answer == NULL)
        return fail_to_find(self->top, &cause, error);
    g_auto(GStrv) lines = g_strsplit(answer, "\n", -1);
    /* An older git echoes the option that it does not know. */
    if (answer[0] != '/')
        return vercd_fail(error, VERCD_ERROR_UNSUPPORTED,
                          "this git is too old; install 2.31 or newer");
    if (g_strv_length(lines) != 4)
        return vercd_fail(error, VERCD_ERROR_UNSUPPORTED,
                          "the path of the git repository of %s holds a newline; rename it",
                          self->top);
    g_free(self->top);
    self->top = vercd_path_real(lines[0]);
    self->common = g_strdup(lines[1]);
    self->shallow = strcmp(lines[3], "true") == 0;
    if (strcmp(lines[2], "sha1") != 0)
        return vercd_fail(error, VERCD_ERROR_UNSUPPORTED,
                          "the git repository %s names its objects by SHA-256, which vercd cannot "
                          "read; use one made with 'git init --object-format=sha1'",
                          self->top);
    g_autofree char *objects = g_build_filename(self->common, "objects", NULL);
    int status = git_odb_open(&self->odb, objects);
    return status == 0 || vercd_git_fail_object(self, "", status, error);
}

static bool is_object_id(const char *text)
{
    uint8_t bytes[VERCD_GIT_HEX_LENGTH / 2];
    return vercd_unhex(text, bytes, sizeof bytes);
}

static bool find_commit(VercdGit *self, const char *revision, GError **error)
{
    const char *name = revision ? revision : "HEAD";
    g_autofree char *peeled = g_strconcat(name, "^{commit}", NULL);
    const char *commit =
        ask(self, VERCD_GIT_ARGS("rev-parse", "--verify", "--end-of-options", peeled), NULL);
    if (!is_object_id(commit) && strcmp(name, "HEAD") == 0)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the git repository %s has no commit yet; run 'git add' and 'git commit'",
                          self->top);
    if (!is_object_id(commit))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "'%s' does not name one commit in %s; look it up with 'git log', or run "
                          "'git fetch' first",
                          name, self->top);
    self->commit = g_strdup(commit);
    return true;
}

static void find_branch(VercdGit *self, const char *revision)
{
    /* A branch and a tag of one name are ambiguous to rev-parse; HEAD itself never is. */
    const char *ref = revision == NULL
                          ? ask(self, VERCD_GIT_ARGS("symbolic-ref", "--quiet", "HEAD"), NULL)
                          : ask(self,
                                VERCD_GIT_ARGS("rev-parse", "--symbolic-full-name", "--verify",
                                               "--end-of-options", revision),
                                NULL);
    self->branch = g_strdup(ref ? vercd_path_below(ref, "refs/heads") : NULL);
}

static VercdGit *git_new(const char *folder, const char *prefix, const char *const *env)
{
    VercdGit *self = g_new0(VercdGit, 1);
    self->env = environment_for_git(env);
    self->top = g_strdup(folder);
    self->prefix = g_strdup(prefix);
    self->answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->contents =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    self->submodules =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)vercd_git_free);
    return self;
}

VercdGit *vercd_git_open(const char *folder, const char *revision, const char *const *env,
                         GError **error)
{
    g_autoptr(VercdGit) self = git_new(folder, "", env);
    if (!find_repository(self, error) || !find_commit(self, revision, error))
        return NULL;
    find_branch(self, revision);
    return g_steal_pointer(&self);
}

void vercd_git_free(VercdGit *self)
{
    g_clear_pointer(&self->work, vercd_git_work_free);
    g_clear_pointer(&self->settings, g_hash_table_unref);
    g_hash_table_unref(self->submodules);
    g_hash_table_unref(self->contents);
    g_hash_table_unref(self->answers);
    git_odb_free(self->odb);
    g_free(self->branch);
    g_free(self->commit);
    g_free(self->prefix);
    g_free(self->common);
    g_free(self->top);
    g_strfreev(self->env);
    g_free(self);
}

const char *vercd_git_top(const VercdGit *self)
{
    return self->top;
}

const char *vercd_git_commit(const VercdGit *self)
{
    return self->commit;
}

const char *vercd_git_branch(const VercdGit *self)
{
    return self->branch;
}

bool vercd_git_is_on_branch(VercdGit *self, const char *branch)
{
    if (self->branch != NULL)
        return strcmp(self->branch, branch) == 0;
    const char *answer = ask(self,
                             VERCD_GIT_ARGS("for-each-ref", "--format=%(refname)", "--contains",
                                            self->commit, "refs/heads", "refs/remotes"),
                             NULL);
    g_auto(GStrv) refs = g_strsplit(answer ? answer : "", "\n", -1);
    for (char **ref = refs; *ref; ref++) {
        const char *remote = vercd_path_below(*ref, "refs/remotes");
        const char *slash = remote ? strchr(remote, '/') : NULL;
        if (g_strcmp0(slash ? slash + 1 : vercd_path_below(*ref, "refs/heads"), branch) == 0)
            return true;
    }
    return false;
}

/* authority is [USER[:PASSWORD]@]HOST[:PORT]. The port goes, as ssh and https differ in it. */
static char *hosted_origin(const char *authority, size_t length, const char *path)
{
    const char *at = memrchr(authority, '@', length);
    const char *start = at ? at + 1 : authority;
    g_autofree char *host = g_ascii_strdown(start, authority + length - start);
    char *port = strrchr(host, ':');
    if (port != NULL && strchr(port, ']') == NULL)
        *port = '\0';
    path += strspn(path, "/");
    return g_strdup_printf("%s/%.*s", host, (int)strcspn(path, "?#"), path);
}

static char *locate_origin(const VercdGit *self, const char *url)
{
    if (g_str_has_prefix(url, "file://")) {
        g_autofree char *path = g_uri_unescape_string(url + strlen("file://"), NULL);
        return g_canonicalize_filename(path ? path : url + strlen("file://"), "/");
    }
    const char *rest = strstr(url, "://");
    if (rest != NULL) {
        rest += strlen("://");
        size_t length = strcspn(rest, "/");
        return hosted_origin(rest, length, rest + length);
    }
    /* HOST:PATH, where HOST may be an IPv6 address in brackets. */
    const char *bracket = strstr(url, "]:");
    size_t length = bracket ? (size_t)(bracket + 1 - url) : strcspn(url, ":");
    if (length < strcspn(url, "/"))
        return hosted_origin(url, length, url + length + 1);
    return g_canonicalize_filename(url, self->top);
}

static void drop_suffix(GString *text, const char *suffix)
{
    while (text->len > strlen(suffix) && g_str_has_suffix(text->str, suffix))
        g_string_truncate(text, text->len - strlen(suffix));
}

char *vercd_git_origin(VercdGit *self)
{
    const char *url = ask(self, VERCD_GIT_ARGS("remote", "get-url", "origin"), NULL);
    if (url == NULL || *url == '\0')
        return NULL;
    g_autofree char *place = locate_origin(self, url);
    GString *origin = g_string_new(place);
    drop_suffix(origin, "/");
    drop_suffix(origin, ".git");
    drop_suffix(origin, "/");
    return g_string_free(origin, FALSE);
}

char *vercd_git_first_commit(VercdGit *self)
{
    if (self->shallow)
        return NULL;
    const char *commit = ask(
        self, VERCD_GIT_ARGS("rev-list", "--first-parent", "--max-parents=0", self->commit, "--"),
        NULL);
    return is_object_id(commit) ? g_strdup(commit) : NULL;
}

bool vercd_git_has_commit(VercdGit *self, const char *commit)
{
    git_oid id;
    size_t size = 0;
    git_object_t type = GIT_OBJECT_INVALID;
    return is_object_id(commit) && git_oid_fromstr(&id, commit) == 0 &&
           git_odb_read_header(&size, &type, self->odb, &id) == 0 && type == GIT_OBJECT_COMMIT;
}

char *vercd_git_join(const char *folder, const char *name)
{
    return g_strconcat(folder, *folder && *name ? "/" : "", name, NULL);
}

char *vercd_git_shown(const VercdGit *self, const char *path)
{
    g_autofree char *whole = vercd_git_join(self->prefix, path);
    return vercd_printable(*whole ? whole : ".");
}

bool vercd_git_stat(const VercdGit *self, const char *path, struct stat *status, GError **error)
{
    g_autofree char *file = g_build_filename(self->top, path, NULL);
    if (lstat(file, status) != 0) {
        *status = (struct stat){0};
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ||
               vercd_fail_errno(error, "cannot read %s", file);
    }
    g_autofree char *folder = g_path_get_dirname(file);
    g_autofree char *real = vercd_path_real(folder);
    if (strcmp(real, folder) != 0)
        *status = (struct stat){0};
    return true;
}

bool vercd_git_is_checked_out(const VercdGit *self, const char *submodule)
{
    g_autofree char *marker = vercd_git_join(submodule, ".git");
    struct stat status;
    return vercd_git_stat(self, marker, &status, NULL) && status.st_mode != 0;
}

static bool fail_submodule(const VercdGit *self, const char *path, const char *problem,
                           GError **error)
{
    g_autofree char *shown = vercd_git_shown(self, path);
    return vercd_fail(error, VERCD_ERROR_INVALID,
                      "the submodule %s %s; run 'git submodule update --init --recursive', or "
                      "leave it out of the recipe's 'code'",
                      shown, problem);
}

static VercdGit *open_submodule(const VercdGit *self, const char *path, GError **error)
{
    g_autofree char *folder = g_build_filename(self->top, path, NULL);
    g_autofree char *prefix = vercd_git_join(self->prefix, path);
    g_autoptr(VercdGit) inner = git_new(folder, prefix, (const char *const *)self->env);
    bool present = vercd_git_is_checked_out(self, path);
    if (present && !find_repository(inner, error))
        return NULL;
    /* Where its .git is no repository, git has found the one around it. */
    if (present && strcmp(inner->top, folder) == 0 && find_commit(inner, NULL, NULL))
        return g_steal_pointer(&inner);
    fail_submodule(self, path, "is not checked out", error);
    return NULL;
}

VercdGit *vercd_git_submodule(VercdGit *self, const char *path, const char *commit, GError **error)
{
    VercdGit *inner = g_hash_table_lookup(self->submodules, path);
    if (inner == NULL) {
        inner = open_submodule(self, path, error);
        if (inner == NULL)
            return NULL;
        g_hash_table_insert(self->submodules, g_strdup(path), inner);
    }
    if (commit == NULL || vercd_git_has_commit(inner, commit))
        return inner;
    g_autofree char *problem = g_strdup_printf("lacks its commit %.12s", commit);
    fail_submodule(self, path, problem, error);
    return NULL;
}

bool vercd_git_fail_object(const VercdGit *self, const char *path, int status, GError **error)
{
    g_autofree char *shown = vercd_git_shown(self, path);
    if (status == GIT_ENOTFOUND)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "git does not have the content of %s; if %s is a partial clone, run "
                          "'git fetch --refetch --no-filter' there, and otherwise 'git fsck'",
                          shown, self->top);
    const git_error *cause = git_error_last();
    return vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "cannot read %s from git: %s; run 'git fsck' in %s", shown,
                      status < 0 && cause ? cause->message : "its object is malformed", self->top);
}
