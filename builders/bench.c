#include "builders/bench.h"

#include "base/spawn.h"
#include "base/text.h"
#include "builders/sandbox.h"
#include "builders/spec.h"
#include "meta/unpack.h"
#include "meta/version.h"

#include <unistd.h>

#define FINGERPRINT_SECONDS 600
#define FINGERPRINT_LIMIT VERCD_MIB

VercdBench *vercd_bench_new(const VercdWorkshop *workshop, json_t *recipe, json_t *terms,
                            GError **error)
{
    g_autoptr(VercdBench) self = g_new(VercdBench, 1);
    char *folder = g_build_filename(workshop->folder, "benches", vercd_random_hex().text, NULL);
    *self = (VercdBench){workshop,
                         json_incref(recipe),
                         json_incref(terms),
                         folder,
                         g_build_filename(folder, "top", NULL),
                         g_build_filename(folder, "top", "code", NULL),
                         g_build_filename(folder, "top", "out", NULL),
                         .inputs = json_object(),
                         .leases = g_ptr_array_new()};
    return vercd_make_folder(folder, 0700, error) && vercd_bench_clear(self, error)
               ? g_steal_pointer(&self)
               : NULL;
}

static void remove_folder(void *data)
{
    g_autofree char *folder = data;
    g_autoptr(GError) problem = NULL;
    if (!vercd_remove_tree(folder, &problem))
        g_message("%s", problem->message);
}

void vercd_bench_free(VercdBench *self)
{
    vercd_bench_close_inputs(self, NULL);
    vercd_work_push(self->workshop->janitor, remove_folder, self->folder);
    g_ptr_array_unref(self->leases);
    json_decref(self->recipe);
    json_decref(self->terms);
    json_decref(self->inputs);
    json_decref(self->paths);
    g_free(self->top);
    g_free(self->code);
    g_free(self->out);
    g_free(self->state);
    g_free(self);
}

bool vercd_bench_clear(VercdBench *self, GError **error)
{
    return vercd_remove_tree(self->top, error) && vercd_make_folder(self->code, 0777, error) &&
           vercd_make_folder(self->out, 0777, error);
}

bool vercd_bench_load_code(VercdBench *self, GError **error)
{
    const char *id = vercd_json_text(self->recipe, "code");
    g_autoptr(VercdTree) tree =
        vercd_bench_clear(self, error)
            ? vercd_meta_open_tree(self->workshop->meta, id, VERCD_FETCH, error)
            : NULL;
    if (tree == NULL || !vercd_unpack_verified(tree, id, self->code, error)) {
        g_prefix_error(error, "cannot use its recorded code: ");
        return false;
    }
    return true;
}

/* Gives the folder in which the version can be read. place is for a copy, below the bench's own. */
static char *present(VercdBench *self, const char *ref, const char *place, VercdProgress *progress,
                     GError **error)
{
    const VercdPresenter *presenter = &self->workshop->presenter;
    g_autofree char *spare = g_build_filename(self->folder, place, NULL);
    g_autoptr(json_t) version = vercd_version_get(self->workshop->meta, ref, error);
    if (version == NULL || !vercd_remove_tree(spare, error) ||
        !vercd_make_folder(spare, 0755, error))
        return NULL;
    void *lease = NULL;
    char *path = presenter->open(presenter->data, version, spare, progress, &lease, error);
    if (path != NULL)
        g_ptr_array_add(self->leases, lease);
    return path;
}

/* Aliases become names of folders, and a recipe from the store may hold anything. */
static bool open_input(VercdBench *self, const char *alias, const char *ref,
                       VercdProgress *progress, GError **error)
{
    if (!vercd_file_name_is_safe(alias))
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "its recipe has the unusable alias '%s'",
                          alias);
    g_autofree char *place = g_build_filename("inputs", alias, NULL);
    g_autofree char *path = present(self, ref, place, progress, error);
    if (path == NULL)
        return false;
    json_object_set_new(self->inputs, alias,
                        json_pack("{ss so}", "ref", ref, "path", vercd_json_message(path)));
    return true;
}

bool vercd_bench_open_built(VercdBench *self, const char *ref, VercdProgress *progress,
                            GError **error)
{
    g_free(self->built);
    self->built = present(self, ref, "built", progress, error);
    return self->built != NULL;
}

bool vercd_bench_open_inputs(VercdBench *self, VercdProgress *progress, GError **error)
{
    const char *alias = NULL;
    json_t *ref = NULL;
    json_object_foreach (json_object_get(self->recipe, "inputs"), alias, ref)
        if (!open_input(self, alias, json_string_value(ref), progress, error))
            return false;
    return self->state == NULL || vercd_make_folder(self->state, 0700, error);
}

bool vercd_bench_close_inputs(VercdBench *self, GError **error)
{
    const VercdPresenter *presenter = &self->workshop->presenter;
    bool whole = true;
    while (self->leases->len > 0)
        whole &= presenter->close(presenter->data, g_ptr_array_steal_index(self->leases, 0),
                                  whole ? error : NULL);
    json_object_clear(self->inputs);
    g_clear_pointer(&self->built, g_free);
    return whole;
}

static void set_path(json_t *env, const char *name, const char *top, const char *folder,
                     const char *rest)
{
    g_autofree char *path = g_build_filename(top, folder, rest, NULL);
    vercd_json_set_string(env, name, path);
}

static json_t *compose_environment(const VercdBench *self, const char *top)
{
    /* Python would otherwise hold back its output, and `log -f` would show nothing. */
    json_t *env = json_pack("{ss ss}", "PATH", "/usr/local/bin:/usr/bin:/bin", "PYTHONUNBUFFERED",
                            "1"),
           *value = NULL;
    json_object_update(env, json_object_get(self->terms, "tools"));
    json_object_update(env, json_object_get(self->recipe, "env"));
    json_object_update(env, json_object_get(self->terms, "secrets"));
    json_object_update(env, json_object_get(self->terms, "grants"));
    json_object_set_new(env, "PATH", json_sprintf("%s:%s/bin", vercd_json_text(env, "PATH"), top));
    set_path(env, "VERCD_OUT", top, "out", NULL);
    if (self->state != NULL)
        set_path(env, "VERCD_STATE", top, "state", NULL);
    if (vercd_json_string(self->recipe, "config") != NULL)
        set_path(env, "VERCD_CONFIG", top, "code", vercd_json_text(self->recipe, "config"));
    const char *name = NULL;
    json_object_foreach (self->inputs, name, value) {
        g_autofree char *variable = vercd_spec_variable("VERCD_IN_", name);
        set_path(env, variable, top, "in", name);
    }
    json_object_foreach (json_object_get(self->recipe, "params"), name, value) {
        g_autofree char *variable = vercd_spec_variable("VERCD_PARAM_", name);
        json_object_set(env, variable, value);
    }
    return env;
}

static void append_word(GString *script, const char *before, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(script, "%s%s", before, quoted);
}

/* Variables travel in a script, since arguments can be read by every user of the machine. */
static char *compose_script(const VercdBench *self, const char *top, const char *const *program)
{
    GString *script = g_string_new("set -e");
    g_autofree char *folder =
        g_build_filename(top, "code", vercd_json_text(self->recipe, "folder"), NULL);
    append_word(script, "\ncd ", folder);
    g_string_append(script, "\nunset OLDPWD");
    g_autoptr(json_t) env = compose_environment(self, top);
    g_auto(GStrv) lines = vercd_environment_list(env);
    for (char **line = lines; *line; line++)
        append_word(script, "\nexport ", *line);
    g_string_append(script, "\necho >&4\nexec 3<&- 4>&-");
    for (; *program; program++)
        append_word(script, " ", *program);
    return g_string_free(g_string_append_c(script, '\n'), FALSE);
}

static bool make_link(const char *target, const char *top, const char *folder, const char *name,
                      GError **error)
{
    g_autofree char *path = g_build_filename(top, folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    return vercd_make_folder(parent, 0777, error) && vercd_remove_tree(path, error) &&
           (symlink(target, path) == 0 || vercd_fail_errno(error, "cannot create %s", path));
}

/* With no sandbox, links give the bench the same shape. */
static GPtrArray *arrange_in_the_open(VercdBench *self, const char *vercd, json_t *aliases,
                                      GError **error)
{
    if (!make_link(vercd, self->top, "bin", "vercd", error) ||
        (self->built != NULL && !make_link(self->built, self->top, "out", NULL, error)) ||
        (self->state != NULL && !make_link(self->state, self->top, "state", NULL, error)))
        return NULL;
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (self->inputs, alias, input) {
        if (!make_link(vercd_json_text(input, "path"), self->top, "in", alias, error))
            return NULL;
        vercd_json_set_string(aliases, vercd_json_text(input, "path"), alias);
    }
    return g_ptr_array_new_with_free_func(g_free);
}

json_t *vercd_bench_launcher(VercdBench *self, const char *const *program, GError **error)
{
    g_autofree char *folder =
        g_build_filename(self->code, vercd_json_text(self->recipe, "folder"), NULL);
    if (!vercd_make_folder(folder, 0777, error))
        return NULL;
    const char *top = self->workshop->no_sandbox ? self->top : VERCD_SANDBOX_TOP;
    json_t *aliases = json_object();
    json_decref(self->paths);
    self->paths = json_pack("{so so}", "top", vercd_json_message(top), "aliases", aliases);
    g_autofree char *vercd = vercd_own_program();
    VercdSandbox sandbox = {self->workshop->hidden,
                            self->top,
                            self->state,
                            vercd_json_string(self->terms, "checkout"),
                            json_object_get(self->terms, "tools"),
                            self->inputs,
                            vercd,
                            self->built};
    g_autoptr(GPtrArray) words = self->workshop->no_sandbox
                                     ? arrange_in_the_open(self, vercd, aliases, error)
                                     : vercd_sandbox_arguments(&sandbox, aliases, error);
    if (words == NULL)
        return NULL;
    g_ptr_array_add(words, g_strdup("/bin/sh"));
    g_ptr_array_add(words, g_strdup("/proc/self/fd/3"));
    json_t *argv = json_array();
    for (guint i = 0; i < words->len; i++)
        json_array_append_new(argv, vercd_json_message(words->pdata[i]));
    g_autofree char *script = compose_script(self, top, program);
    return json_pack("{so so}", "argv", argv, "script", vercd_json_message(script));
}

bool vercd_bench_run(VercdBench *self, const char *text, VercdCommand command, VercdEnding *ending,
                     GError **error)
{
    g_autoptr(json_t) launcher = vercd_bench_launcher(
        self, (const char *[]){"/bin/bash", "-eo", "pipefail", "-c", text, NULL}, error);
    if (launcher == NULL)
        return false;
    g_autofree const char **argv = vercd_json_strings(json_object_get(launcher, "argv"));
    command.argv = argv;
    command.script = vercd_json_text(launcher, "script");
    if (!vercd_supervise(self->workshop->nursery, &command, ending, error))
        return false;
    if (ending->started || ending->timed_out)
        return true;
    if (g_str_has_prefix(ending->complaint, "bwrap:"))
        return vercd_sandbox_fail(ending->complaint, error);
    return vercd_fail(error, VERCD_ERROR_FAILED, "its command cannot start: %s", ending->complaint);
}

static void collect_output(const char *text, size_t size, void *data)
{
    GString *output = data;
    if (output->len <= FINGERPRINT_LIMIT)
        g_string_append_len(output, text, (gssize)size);
}

char *vercd_bench_fingerprint(VercdBench *self, const char *text, VercdProgress *progress,
                              GError **error)
{
    /* The output is recorded and compared, so it may depend on neither secrets nor params. */
    g_autoptr(json_t) terms = json_object();
    g_autoptr(json_t) recipe = json_object();
    vercd_json_copy(terms, self->terms, VERCD_KEYS("tools", "checkout"));
    vercd_json_copy(recipe, self->recipe, VERCD_KEYS("folder", "env"));
    VercdBench plain = {self->workshop, recipe,     terms,    self->folder,
                        self->top,      self->code, self->out};

    g_autoptr(GString) output = g_string_new(NULL);
    VercdEnding ending;
    bool ran = vercd_bench_run(&plain, text,
                               (VercdCommand){.timeout = FINGERPRINT_SECONDS,
                                              .output = collect_output,
                                              .data = output,
                                              .errors_apart = true,
                                              .progress = progress},
                               &ending, error);
    json_decref(plain.paths);
    if (!ran)
        return NULL;
    if (ending.timed_out || output->len > FINGERPRINT_LIMIT)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "the fingerprint command may run for %s and print %s at most",
                               vercd_format_duration(FINGERPRINT_SECONDS).text,
                               vercd_format_size(FINGERPRINT_LIMIT).text);
    if (ending.status != 0)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "the fingerprint command exited with status %d: %s", ending.status,
                               ending.complaint);
    if (!g_utf8_validate_len(output->str, output->len, NULL))
        return vercd_fail_null(
            error, VERCD_ERROR_INVALID,
            "the fingerprint command printed something other than text; pipe it through sha256sum");
    return g_string_free(g_steal_pointer(&output), FALSE);
}
