#include "builders/bench.h"

#include "base/spawn.h"
#include "base/sync.h"
#include "base/text.h"
#include "builders/executor.h"
#include "builders/items.h"
#include "builders/recipe.h"
#include "builders/sandbox.h"
#include "builders/spec.h"
#include "meta/unpack.h"
#include "meta/version.h"

#include <sys/statvfs.h>
#include <unistd.h>

/* With less than this free, a command is taken to have run out of disk, whatever its status. */
#define FULL_DISK VERCD_MIB
#define SIGNAL_SECONDS 1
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
    g_clear_pointer(&self->journal, vercd_journal_free);
    g_ptr_array_unref(self->leases);
    json_decref(self->recipe);
    json_decref(self->terms);
    json_decref(self->inputs);
    json_decref(self->paths);
    g_free(self->top);
    g_free(self->code);
    g_free(self->out);
    g_free(self->state);
    g_free(self->item_link);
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
static char *present(VercdBench *self, const char *ref, const char *item, const char *place,
                     VercdProgress *progress, GError **error)
{
    const VercdPresenter *presenter = &self->workshop->presenter;
    g_autofree char *spare = g_build_filename(self->folder, place, NULL);
    g_autoptr(json_t) version = vercd_version_get(self->workshop->meta, ref, error);
    if (version == NULL || !vercd_remove_tree(spare, error) ||
        !vercd_make_folder(spare, 0755, error))
        return NULL;
    void *lease = NULL;
    char *path = presenter->open(presenter->data, version, item, spare, progress, &lease, error);
    if (path != NULL)
        g_ptr_array_add(self->leases, lease);
    return path;
}

static bool note_item_link(VercdBench *self, const char *alias, GError **error)
{
    g_autoptr(VercdTree) tree =
        vercd_recipe_input(self->workshop->meta, self->recipe, alias, error);
    g_auto(VercdEntry) entry = {0};
    if (tree == NULL || !vercd_items_entry(tree, self->item, &entry, error))
        return false;
    g_free(self->item_link);
    self->item_link = g_strdup(entry.target);
    return true;
}

/* Aliases become names of folders, and a recipe from the store may hold anything. */
static bool open_input(VercdBench *self, const char *alias, const char *ref,
                       VercdProgress *progress, GError **error)
{
    if (!vercd_file_name_is_safe(alias))
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "its recipe has the unusable alias '%s'",
                          alias);
    g_autofree char *place = g_build_filename("inputs", alias, NULL);
    const json_t *lent = self->lender ? json_object_get(self->lender->inputs, alias) : NULL;
    const char *item = vercd_json_is(self->recipe, "each", alias) ? self->item : NULL;
    g_autofree char *path = vercd_json_bool(lent, "is_copy")
                                ? g_strdup(vercd_json_text(lent, "path"))
                                : present(self, ref, item, place, progress, error);
    if (path == NULL || (item != NULL && !note_item_link(self, alias, error)))
        return false;
    json_object_set_new(self->inputs, alias,
                        json_pack("{ss so sb}", "ref", ref, "path", vercd_json_message(path),
                                  "is_copy", vercd_path_below(path, self->folder) != NULL));
    return true;
}

bool vercd_bench_open_to_lend(VercdBench *self, VercdProgress *progress, GError **error)
{
    const char *alias = NULL;
    json_t *ref = NULL;
    if (vercd_json_bool(self->recipe, "urls"))
        return true;
    /* Only the sandbox keeps one run from changing what the next reads. */
    json_object_foreach (json_object_get(self->recipe, "inputs"), alias, ref)
        if (!self->workshop->no_sandbox && !vercd_json_is(self->recipe, "each", alias) &&
            !open_input(self, alias, json_string_value(ref), progress, error))
            return false;
    return true;
}

bool vercd_bench_open_built(VercdBench *self, const char *ref, VercdProgress *progress,
                            GError **error)
{
    g_free(self->built);
    if (self->staging != NULL) {
        self->built = g_build_filename(self->folder, "built", NULL); /* stays empty */
        return vercd_make_folder(self->built, 0755, error) &&
               vercd_staging_open_built(self->staging, ref, progress, error);
    }
    self->built = present(self, ref, NULL, "built", progress, error);
    return self->built != NULL;
}

bool vercd_bench_open_inputs(VercdBench *self, VercdProgress *progress, GError **error)
{
    const char *alias = NULL;
    json_t *ref = NULL;
    if (vercd_json_bool(self->recipe, "urls")) {
        g_clear_pointer(&self->staging, vercd_staging_free);
        self->staging = vercd_staging_open(self->workshop, self->recipe, self->item,
                                           self->only_copies, progress, error);
        if (self->staging == NULL)
            return false;
    } else {
        json_object_foreach (json_object_get(self->recipe, "inputs"), alias, ref)
            if (!open_input(self, alias, json_string_value(ref), progress, error))
                return false;
    }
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
    g_clear_pointer(&self->staging, vercd_staging_free);
    g_clear_pointer(&self->built, g_free);
    return whole;
}

VercdJournal *vercd_bench_open_journal(VercdBench *self)
{
    g_autofree char *path = g_build_filename(self->folder, "log", NULL);
    self->journal = vercd_journal_new(path);
    vercd_journal_hide(self->journal, json_object_get(self->terms, "secrets"));
    return self->journal;
}

void vercd_bench_keep_state(VercdBench *self, const char *key)
{
    g_free(self->state);
    self->state = g_build_filename(key ? self->workshop->folder : self->folder, "state", key, NULL);
}

void vercd_bench_trim(VercdBench *self)
{
    g_autofree char *copies = g_build_filename(self->folder, "inputs", NULL);
    vercd_remove_tree(copies, NULL);
    vercd_remove_tree(self->code, NULL);
}

static void set_path(json_t *env, const char *name, const char *top, const char *folder,
                     const char *rest)
{
    g_autofree char *path = g_build_filename(top, folder, rest, NULL);
    vercd_json_set_string(env, name, path);
}

static void describe_nodes(json_t *env, const VercdBench *self)
{
    const json_t *ticket = self->workshop->ticket;
    const char *first = vercd_json_string(ticket, "first");
    json_object_set_new(env, "VERCD_NODES",
                        json_sprintf("%d", self->built ? 1 : vercd_recipe_nodes(self->recipe)));
    json_object_set_new(env, "VERCD_NODE_RANK",
                        json_sprintf("%d", (int)vercd_json_int(ticket, "rank")));
    vercd_json_set_string(env, "VERCD_FIRST_NODE", first ? first : g_get_host_name());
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
    if (json_object_get(json_object_get(self->recipe, "resources"), "nodes") != NULL)
        describe_nodes(env, self);
    const char *name = NULL;
    json_object_foreach (self->inputs, name, value) {
        g_autofree char *variable = vercd_spec_variable("VERCD_IN_", name);
        set_path(env, variable, top, "in", name);
    }
    if (self->staging != NULL)
        json_object_update(env, vercd_staging_variables(self->staging));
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
    /* Apart from the rest, since a name need not be text. */
    if (self->item != NULL)
        append_word(script, "\nexport VERCD_ITEM=", self->item);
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
        const char *path = vercd_json_text(input, "path"),
                   *item = vercd_json_is(self->recipe, "each", alias) ? self->item : NULL;
        g_autofree char *target = g_build_filename(path, item, NULL),
                        *name = g_build_filename(alias, item, NULL);
        if (!make_link(item && self->item_link ? self->item_link : target, self->top, "in", name,
                       error))
            return NULL;
        if (item == NULL || json_object_get(aliases, path) == NULL)
            vercd_json_set_string(aliases, path, alias);
    }
    return g_ptr_array_new_with_free_func(g_free);
}

/* The command line that runs *script, and then NULL. */
static GPtrArray *prepare(VercdBench *self, const char *const *program, char **script,
                          GError **error)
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
    g_auto(GStrv) hidden = vercd_executor_hidden(self->workshop);
    VercdSandbox sandbox = {(const char *const *)hidden,
                            self->top,
                            self->state,
                            vercd_json_string(self->terms, "checkout"),
                            json_object_get(self->terms, "tools"),
                            self->inputs,
                            vercd,
                            self->built,
                            self->item ? vercd_json_text(self->recipe, "each") : NULL,
                            self->item,
                            self->item_link};
    g_autoptr(GPtrArray) words = self->workshop->no_sandbox
                                     ? arrange_in_the_open(self, vercd, aliases, error)
                                     : vercd_sandbox_arguments(&sandbox, aliases, error);
    if (words == NULL)
        return NULL;
    g_ptr_array_add(words, g_strdup("/bin/sh"));
    g_ptr_array_add(words, g_strdup("/proc/self/fd/3"));
    g_ptr_array_add(words, NULL);
    *script = compose_script(self, top, program);
    return g_steal_pointer(&words);
}

json_t *vercd_bench_launcher(VercdBench *self, const char *const *program, GError **error)
{
    g_autofree char *script = NULL;
    g_autoptr(GPtrArray) words = prepare(self, program, &script, error);
    if (words == NULL)
        return NULL;
    json_t *argv = json_array();
    for (char **word = (char **)words->pdata; *word; word++)
        json_array_append_new(argv, vercd_json_message(*word));
    return json_pack("{so so}", "argv", argv, "script", vercd_json_message(script));
}

bool vercd_bench_run(VercdBench *self, const char *text, VercdCommand command, VercdEnding *ending,
                     GError **error)
{
    g_autofree char *script = NULL;
    g_autoptr(GPtrArray) words = prepare(
        self, (const char *[]){"/bin/bash", "-eo", "pipefail", "-c", text, NULL}, &script, error);
    if (words == NULL)
        return false;
    command.argv = (const char *const *)words->pdata;
    command.script = script;
    if (!vercd_supervise(self->workshop->nursery, &command, ending, error))
        return false;
    if (ending->started || ending->timed_out)
        return true;
    if (g_str_has_prefix(ending->complaint, "bwrap:"))
        return vercd_sandbox_fail(ending->complaint, error);
    return vercd_fail(error, VERCD_ERROR_FAILED, "its command cannot start: %s", ending->complaint);
}

bool vercd_bench_run_recipe(VercdBench *self, void (*output)(const char *, size_t, void *),
                            void *data, VercdProgress *progress, VercdEnding *ending,
                            GError **error)
{
    VercdCommand command = {.timeout = vercd_json_number(self->recipe, "timeout"),
                            .output = output,
                            .data = data,
                            .progress = progress};
    g_autoptr(GError) problem = NULL;
    bool ran =
        vercd_bench_run(self, vercd_json_text(self->recipe, self->built ? "validate" : "run"),
                        command, ending, &problem);
    /* An engine that ends a job may signal the command first, which is no failure of the recipe. */
    if (self->workshop->ticket != NULL && (!ran || ending->status != 0)) {
        vercd_sleep(SIGNAL_SECONDS);
        if (!vercd_progress_add(progress, 0, error))
            return false;
    }
    if (!ran)
        return vercd_propagate(error, &problem);
    bool has_output = ending->status == 0 && !ending->timed_out &&
                      vercd_json_int(self->workshop->ticket, "rank") == 0;
    return self->staging == NULL ||
           vercd_staging_finish(self->staging, has_output ? self->out : NULL, progress, error);
}

bool vercd_bench_judge(const VercdBench *self, const VercdEnding *ending, GError **error)
{
    struct statvfs disk;
    if (statvfs(self->folder, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize < FULL_DISK)
        return vercd_fail(error, VERCD_ERROR_NO_SPACE,
                          "the disk that holds %s filled up; free some space, and build it again",
                          self->workshop->folder);
    if (ending->status == 0 && !ending->timed_out)
        return true;
    if (ending->timed_out)
        return vercd_fail(error, VERCD_ERROR_INVALID, "its command ran past its timeout of %s",
                          vercd_format_duration(vercd_json_number(self->recipe, "timeout")).text);
    const char *signal = ending->status > 128 ? sigabbrev_np(ending->status - 128) : NULL;
    return vercd_fail(error, VERCD_ERROR_INVALID, "its command exited with status %d%s%s",
                      ending->status, signal ? ", which means killed by SIG" : "",
                      signal ? signal : "");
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
                                              .output_limit = FINGERPRINT_LIMIT,
                                              .progress = progress},
                               &ending, error);
    json_decref(plain.paths);
    if (!ran)
        return NULL;
    if (ending.timed_out)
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

/* The first line that one text has and the other lacks, to show what differs. */
static char *first_extra_line(const char *text, const char *other)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1), others = g_strsplit(other, "\n", -1);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = others; *line; line++)
        g_hash_table_add(known, *line);
    for (char **line = lines; *line; line++)
        if (!g_hash_table_contains(known, *line))
            return g_strdup_printf("'%.200s'", *line);
    return g_strdup("no other line");
}

bool vercd_bench_check_fingerprint(VercdBench *self, VercdProgress *progress, GError **error)
{
    const json_t *fingerprint = json_object_get(self->recipe, "fingerprint");
    if (fingerprint == NULL)
        return true;
    const char *command = vercd_json_text(fingerprint, "command"),
               *recorded = vercd_json_text(fingerprint, "output");
    g_autofree char *output = vercd_bench_load_code(self, error)
                                  ? vercd_bench_fingerprint(self, command, progress, error)
                                  : NULL;
    if (output == NULL || strcmp(output, recorded) == 0)
        return output != NULL;
    g_autofree char *now = first_extra_line(output, recorded),
                    *then = first_extra_line(recorded, output);
    return vercd_fail(
        error, VERCD_ERROR_FAILED,
        "its fingerprint '%s' prints %s here, where it printed %s when registered; restore that "
        "environment, or run 'vercd register' to make a version for this one",
        command, now, then);
}
