#include "builders/draft.h"

#include "builders/bench.h"
#include "builders/code.h"
#include "builders/follow.h"
#include "builders/source.h"
#include "meta/ref.h"

static void free_draft(void *data)
{
    VercdDraft *draft = data;
    json_decref(draft->recipe);
    json_decref(draft->inputs);
    json_decref(draft->stored);
    g_free(draft->artifact);
    g_free(draft);
}

static void remove_spool(void *path)
{
    vercd_remove_tree(path, NULL);
    g_free(path);
}

static VercdProject *project_new(const VercdWorkshop *workshop, const json_t *request,
                                 VercdProgress *progress)
{
    VercdProject *self = g_new(VercdProject, 1);
    *self = (VercdProject){workshop,
                           request,
                           progress,
                           .drafts = g_ptr_array_new_with_free_func(free_draft),
                           .trees = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                          (GDestroyNotify)vercd_node_free),
                           .fingerprints = json_object(),
                           .spools = g_ptr_array_new_with_free_func(remove_spool),
                           .trials = json_object()};
    return self;
}

void vercd_project_free(VercdProject *self)
{
    g_ptr_array_unref(self->drafts);
    g_hash_table_unref(self->trees);
    g_ptr_array_unref(self->spools);
    json_decref(self->fingerprints);
    json_decref(self->trials);
    g_clear_pointer(&self->spec, vercd_spec_free);
    g_clear_pointer(&self->git, vercd_git_free);
    g_free(self->folder);
    g_free(self->spec_path);
    g_free(self);
}

VercdDraft *vercd_project_add_draft(VercdProject *self, const char *artifact, const json_t *fields)
{
    VercdDraft *draft = g_new(VercdDraft, 1);
    *draft = (VercdDraft){g_strdup(artifact), json_object(), json_object()};
    vercd_json_copy(draft->recipe, fields,
                    VERCD_KEYS("description", "run", "config", "validate", "outputs", "pass_env",
                               "params", "env", "lazy", "timeout", "retries", "resources", "each",
                               "checks", "executor", "image", "urls"));
    json_object_update(draft->inputs, json_object_get(fields, "inputs"));
    if (json_object_size(draft->inputs) > 0)
        json_object_set_new(draft->recipe, "follows", vercd_follows_of(draft->inputs));
    g_ptr_array_add(self->drafts, draft);
    return draft;
}

const char *vercd_project_checkout(const VercdProject *self)
{
    const char *checkout = vercd_json_string(self->request, "checkout");
    return checkout ? checkout : self->git ? vercd_git_top(self->git) : NULL;
}

/* With --rev, data that is kept in the repository comes from that commit too. */
static VercdNode *read_committed_source(VercdProject *self, const char *path)
{
    g_autofree char *clean = path ? g_canonicalize_filename(path, NULL) : NULL;
    const char *inside = clean && self->git && vercd_json_string(self->request, "rev")
                             ? vercd_path_below(clean, vercd_project_checkout(self))
                             : NULL;
    g_autoptr(VercdNode) all = vercd_node_new(VERCD_FOLDER);
    g_autoptr(GError) problem = NULL;
    if (inside == NULL || !vercd_code_add(all, self->git, inside, NULL, false, &problem)) {
        if (problem != NULL && !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
            vercd_progress_note(self->progress, "warning: %s is read from disk, not from git: %s",
                                clean, problem->message);
        return NULL;
    }
    g_autoptr(VercdNode) found = *inside ? vercd_node_detach(all, inside) : g_steal_pointer(&all);
    if (found == NULL || found->type == VERCD_SYMLINK)
        return NULL;
    VercdNode *top =
        found->type == VERCD_FOLDER ? g_steal_pointer(&found) : vercd_node_new(VERCD_FOLDER);
    if (found != NULL)
        vercd_node_set(top, strrchr(clean, '/') + 1, g_steal_pointer(&found));
    vercd_node_seal(top);
    return top;
}

/* A folder that git tracks may hold data that it does not, as beside a .gitignore. Adds that from
 * the checkout, to give what a `git pull` there would. */
static bool add_files_outside_git(VercdProject *self, VercdNode *top, const json_t *fields,
                                  const char *folder, GError **error)
{
    const char *checkout = vercd_json_string(self->request, "checkout");
    g_autofree char *path = vercd_source_path(fields, folder),
                    *clean = g_canonicalize_filename(path, NULL);
    if (checkout == NULL || !g_file_test(clean, G_FILE_TEST_IS_DIR))
        return true;
    g_autoptr(json_t) at_head = json_object(), record = NULL;
    vercd_json_copy(at_head, self->request, VERCD_KEYS("env"));
    g_autoptr(VercdGit) git = vercd_project_open_git(at_head, checkout, error);
    const char *inside = vercd_path_below(clean, checkout);
    g_autoptr(GPtrArray) others = git ? vercd_git_others(git, inside, error) : NULL;
    if (others == NULL || others->len == 0)
        return others != NULL;
    g_autofree char *spool = NULL;
    g_autoptr(VercdNode) on_disk =
        vercd_source_read(self->workshop, fields, folder, self->progress, &record, &spool, error);
    for (guint i = 0; on_disk != NULL && i < others->len; i++) {
        g_autofree char *other = g_canonicalize_filename(others->pdata[i], checkout);
        const char *name = vercd_path_below(other, clean);
        VercdNode *node =
            name && *name && !vercd_node_find(top, name) ? vercd_node_detach(on_disk, name) : NULL;
        if (node != NULL && !vercd_node_insert(top, name, node, error))
            return false;
    }
    vercd_node_seal(top);
    return on_disk != NULL;
}

static bool draft_source(VercdProject *self, VercdDraft *draft, const json_t *fields,
                         const char *folder, GError **error)
{
    g_autofree char *path = vercd_source_path(fields, folder);
    json_t *record = NULL;
    char *spool = NULL;
    draft->tree = read_committed_source(self, path);
    if (draft->tree != NULL && !add_files_outside_git(self, draft->tree, fields, folder, error)) {
        g_clear_pointer(&draft->tree, vercd_node_free);
        return false;
    }
    if (draft->tree == NULL && json_is_null(json_object_get(self->request, "checkout")) &&
        path != NULL && vercd_path_below(path, folder))
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND,
                          "its path is relative and not in git, and this schedule has no checkout "
                          "to find it in; write an absolute path, or add the schedule in one");
    if (draft->tree != NULL)
        record = json_pack("{so ss}", "url", vercd_json_message(path), "commit",
                           vercd_git_commit(self->git));
    else
        draft->tree = vercd_source_read(self->workshop, fields, folder, self->progress, &record,
                                        &spool, error);
    if (spool != NULL)
        g_ptr_array_add(self->spools, spool);
    if (draft->tree == NULL)
        return false;
    g_hash_table_insert(self->trees, g_strdup(draft->artifact), draft->tree);
    json_object_set_new(draft->recipe, "source", record);
    vercd_json_set_string(draft->recipe, "tree", vercd_hash_hex(draft->tree->id).text);
    return true;
}

VercdProject *vercd_project_of_source(const VercdWorkshop *workshop, const json_t *request,
                                      VercdProgress *progress, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(vercd_json_text(request, "artifact"), error);
    if (ref == NULL)
        return NULL;
    if (vercd_is_release(ref->artifact))
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "only 'vercd promote' makes a release; add it as models/NAME first");
    if (ref->selector != NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "vercd chooses the version's number; give just %s", ref->artifact);
    if (*vercd_json_text(request, "path") == '\0' && *vercd_json_text(request, "url") == '\0')
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "give the path or URL of what to add");
    g_autoptr(VercdProject) self = project_new(workshop, request, progress);
    g_autoptr(json_t) described = json_object();
    vercd_json_copy(described, request, VERCD_KEYS("description"));
    return draft_source(self, vercd_project_add_draft(self, ref->artifact, described), request,
                        vercd_json_text(request, "folder"), error)
               ? g_steal_pointer(&self)
               : NULL;
}

VercdProject *vercd_project_of_followers(const VercdWorkshop *workshop, const json_t *request,
                                         VercdProgress *progress, GError **error)
{
    if (json_array_size(json_object_get(request, "refs")) == 0)
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "say what has changed, as in 'vercd register --downstream "
                               "sources/logs'");
    for (const char *const *key = VERCD_KEYS("rev", "dirty", "set", "fresh", "take_over"); *key;
         key++)
        if (json_object_get(request, *key) && !json_is_false(json_object_get(request, *key)))
            return vercd_fail_null(
                error, VERCD_ERROR_USAGE,
                "--downstream takes recipes as they are stored; leave out --rev, "
                "--dirty, --set, --fresh and --take-over");
    return project_new(workshop, request, progress);
}

/* Refuses uncommitted changes unless they are asked for, and says whether there were any. */
static bool check_committed(VercdProject *self, const char *path, bool *dirty, GError **error)
{
    if (vercd_json_string(self->request, "rev") != NULL)
        return true;
    g_autoptr(GPtrArray) changes = vercd_code_changes(self->git, path, self->spec_path, error);
    if (changes == NULL)
        return false;
    g_autofree char *names = vercd_code_name_some(changes);
    if (changes->len > 0 && !vercd_json_bool(self->request, "dirty"))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "its code has uncommitted changes: %s; commit them, or give --dirty to "
                          "register an experiment",
                          names);
    *dirty |= changes->len > 0;
    return true;
}

/* A module that was never added to git is the usual reason for a build that cannot import it. */
static void warn_of_untracked(VercdProject *self, const VercdDraft *draft, const char *path)
{
    g_autoptr(GPtrArray) untracked =
        vercd_json_string(self->request, "rev") ? NULL : vercd_git_untracked(self->git, path, NULL);
    g_autoptr(GPtrArray) code = g_ptr_array_new();
    for (guint i = 0; untracked != NULL && i < untracked->len; i++) {
        const char *name = untracked->pdata[i];
        bool is_script = g_str_has_suffix(name, ".py") || g_str_has_suffix(name, ".sh");
        if (is_script || (*path != '\0' && !g_str_has_suffix(name, "__pycache__/") &&
                          !g_str_has_suffix(name, ".egg-info/")))
            g_ptr_array_add(code, (char *)name);
    }
    g_autofree char *names = vercd_code_name_some(code);
    if (code->len > 0)
        vercd_progress_note(self->progress,
                            "warning: %s will not see what git does not track: %s; "
                            "'git add' and commit what it needs",
                            draft->artifact, names);
}

static bool draft_code(VercdProject *self, VercdDraft *draft, GError **error)
{
    const json_t *fields = draft->item->fields;
    const char *config = vercd_json_string(fields, "config");
    g_autoptr(json_t) paths = json_object_get(fields, "code")
                                  ? json_copy(json_object_get(fields, "code"))
                                  : json_pack("[s]", "");
    if (config != NULL)
        json_array_append_new(paths, json_string(config));
    VercdHex made_from = vercd_json_digest(paths);
    draft->tree = g_hash_table_lookup(self->trees, made_from.text);
    g_autoptr(VercdNode) top = draft->tree ? NULL : vercd_node_new(VERCD_FOLDER);

    bool dirty = false;
    g_autofree const char **list = vercd_json_strings(paths);
    for (const char **path = list; *path; path++) {
        if (!check_committed(self, *path, &dirty, error) ||
            (top && !vercd_code_add(top, self->git, *path, self->spec_path, dirty, error))) {
            bool is_config = config != NULL && path[1] == NULL;
            vercd_spec_blame(self->spec, draft->item, is_config ? "config" : "code",
                             is_config ? NULL : *path, error);
            return false;
        }
        if (top != NULL)
            warn_of_untracked(self, draft, *path);
    }
    if (top != NULL) {
        vercd_node_seal(top);
        draft->tree = top;
        g_hash_table_insert(self->trees, g_strdup(made_from.text), g_steal_pointer(&top));
    }
    g_assert(draft->tree != NULL);
    vercd_json_set_string(draft->recipe, "code", vercd_hash_hex(draft->tree->id).text);
    vercd_json_set_string(draft->recipe, "folder", *self->folder ? self->folder : NULL);
    if (dirty)
        json_object_set_new(draft->recipe, "dirty", json_true());
    json_t *git = json_pack("{ss sO}", "commit", vercd_git_commit(self->git), "paths", paths);
    vercd_json_set_string(git, "branch", vercd_git_branch(self->git));
    json_object_set_new(draft->recipe, "git", git);
    return true;
}

/* It runs as it will before each build, or `pip freeze` would describe the checkout instead. */
static bool draft_fingerprint(VercdProject *self, VercdDraft *draft, const char *command,
                              GError **error)
{
    g_autoptr(json_t) circumstances = json_pack("{ss}", "command", command);
    vercd_json_copy(circumstances, draft->recipe, VERCD_KEYS("code", "env", "pass_env"));
    VercdHex key = vercd_json_digest(circumstances);
    if (json_object_get(self->fingerprints, key.text) == NULL) {
        vercd_progress_begin(self->progress, 0, "", "Taking the fingerprint of %s",
                             draft->artifact);
        g_autoptr(json_t) terms =
            json_pack("{so so}", "tools",
                      vercd_environment_tools(draft->recipe, json_object_get(self->request, "env")),
                      "checkout", vercd_json_message(vercd_project_checkout(self)));
        g_autoptr(VercdBench) bench = vercd_bench_new(self->workshop, draft->recipe, terms, error);
        g_autofree char *output =
            bench && vercd_code_write(draft->tree, bench->code, error)
                ? vercd_bench_fingerprint(bench, command, self->progress, error)
                : NULL;
        if (output == NULL)
            return false;
        json_object_set_new(self->fingerprints, key.text,
                            json_pack("{ss ss}", "command", command, "output", output));
    }
    json_object_set(draft->recipe, "fingerprint", json_object_get(self->fingerprints, key.text));
    return true;
}

static bool draft_recipe(VercdProject *self, VercdDraft *draft, GError **error)
{
    const json_t *fields = draft->item->fields;
    if (!draft_code(self, draft, error))
        return false;
    const char *config = vercd_json_string(fields, "config"),
               *fingerprint = vercd_json_string(fields, "fingerprint");
    const VercdNode *file = config ? vercd_node_find(draft->tree, config) : NULL;
    if (config != NULL && (file == NULL || file->type == VERCD_FOLDER)) {
        vercd_error_set(error, VERCD_ERROR_INVALID,
                        "config must name one file other than " VERCD_SPEC_NAME
                        "; list a folder under 'code' instead");
        vercd_spec_blame(self->spec, draft->item, "config", NULL, error);
        return false;
    }
    if (fingerprint != NULL && !draft_fingerprint(self, draft, fingerprint, error)) {
        vercd_spec_blame(self->spec, draft->item, "fingerprint", NULL, error);
        return false;
    }
    g_autofree const char **names = vercd_json_strings(json_object_get(fields, "pass_env"));
    for (const char **name = names; *name; name++)
        if (json_object_get(json_object_get(self->request, "env"), *name) == NULL)
            vercd_progress_note(self->progress, "warning: %s is not set, and %s needs it to build",
                                *name, draft->artifact);
    return true;
}

VercdGit *vercd_project_open_git(const json_t *request, const char *folder, GError **error)
{
    g_auto(GStrv) env = vercd_environment_list(json_object_get(request, "env"));
    return vercd_git_open(folder, vercd_json_string(request, "rev"), (const char *const *)env,
                          error);
}

static GBytes *read_spec_text(VercdProject *self, GError **error)
{
    g_autofree char *path = g_build_filename(vercd_git_top(self->git), self->spec_path, NULL);
    if (vercd_json_string(self->request, "rev") == NULL)
        return vercd_read_file(path, VERCD_SPEC_LIMIT, error);
    g_autoptr(GPtrArray) files = vercd_git_committed(self->git, self->spec_path, error);
    return files ? g_bytes_ref(((VercdCodeFile *)files->pdata[0])->data) : NULL;
}

/* Looks in the request's folder, and then in each above it within the repository. */
static bool read_spec(VercdProject *self, GError **error)
{
    g_autofree char *start = vercd_path_real(vercd_json_text(self->request, "folder"));
    const char *inside = vercd_path_below(start, vercd_git_top(self->git));
    self->folder = g_strdup(inside ? inside : "");
    for (;;) {
        g_free(self->spec_path);
        self->spec_path = g_build_filename(self->folder, VERCD_SPEC_NAME, NULL);
        g_autoptr(GError) problem = NULL;
        g_autoptr(GBytes) text = read_spec_text(self, &problem);
        g_autofree char *full = g_build_filename(vercd_git_top(self->git), self->spec_path, NULL);
        g_autofree char *shown = vercd_path_relative(full, start);
        if (text != NULL)
            return (self->spec = vercd_spec_parse(text, shown, self->folder, error)) != NULL;
        if (!vercd_allow_absent(error, &problem))
            return false;
        if (*self->folder == '\0')
            return vercd_fail(
                error, VERCD_ERROR_NOT_FOUND,
                "there is no " VERCD_SPEC_NAME
                " in %s or above it in the repository%s; write one, under just that name",
                start, vercd_json_string(self->request, "rev") ? " at that commit" : "");
        *(strrchr(self->folder, '/') ? strrchr(self->folder, '/') : self->folder) = '\0';
    }
}

/* The set of items that the request names; all of them if it names none. */
static GHashTable *find_named(VercdProject *self, GError **error)
{
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    g_autofree const char **refs = vercd_json_strings(json_object_get(self->request, "refs"));
    for (guint i = 0; refs[0] == NULL && i < self->spec->items->len; i++)
        g_hash_table_add(named, self->spec->items->pdata[i]);
    for (const char **text = refs; *text; text++) {
        g_autoptr(VercdRef) ref = vercd_ref_parse(*text, error);
        if (ref == NULL)
            return NULL;
        const VercdSpecItem *item = vercd_spec_find(self->spec, ref->artifact);
        if (item == NULL)
            return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                                   "%s does not define %s; check the name", self->spec->file,
                                   ref->artifact);
        g_hash_table_add(named, (void *)item);
    }
    return g_steal_pointer(&named);
}

static GHashTable *add_upstream(const VercdSpec *spec, GHashTable *named)
{
    GHashTable *needed = g_hash_table_new(NULL, NULL);
    for (guint i = spec->items->len; i-- > 0;) {
        VercdSpecItem *item = spec->items->pdata[i];
        if (!g_hash_table_contains(named, item) && !g_hash_table_contains(needed, item))
            continue;
        g_hash_table_add(needed, item);
        const char *alias = NULL;
        json_t *input = NULL;
        json_object_foreach (json_object_get(item->fields, "inputs"), alias, input)
            g_hash_table_add(needed,
                             (void *)vercd_spec_bound_input(spec, json_string_value(input)));
    }
    return needed;
}

/* Recipes first: a mistake in one should not wait for a large source to be hashed. */
static bool fill_drafts(VercdProject *self, GError **error)
{
    for (guint i = 0; i < self->drafts->len; i++) {
        VercdDraft *draft = self->drafts->pdata[i];
        if (json_object_get(draft->item->fields, "run") != NULL &&
            !draft_recipe(self, draft, error))
            return false;
    }
    g_autofree char *folder = g_build_filename(vercd_project_checkout(self), self->folder, NULL);
    for (guint i = 0; i < self->drafts->len; i++) {
        VercdDraft *draft = self->drafts->pdata[i];
        if (draft->tree == NULL && !draft_source(self, draft, draft->item->fields, folder, error)) {
            vercd_spec_blame(self->spec, draft->item, NULL, NULL, error);
            return false;
        }
    }
    return true;
}

VercdProject *vercd_project_check(const VercdWorkshop *workshop, const json_t *request,
                                  VercdProgress *progress, GError **error)
{
    if (vercd_json_bool(request, "dirty") && vercd_json_string(request, "rev"))
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "--dirty takes the work tree and --rev a commit; give one of them");
    g_autoptr(VercdProject) self = project_new(workshop, request, progress);
    self->git = vercd_project_open_git(request, vercd_json_text(request, "folder"), error);
    g_autoptr(GHashTable) named =
        self->git && read_spec(self, error) ? find_named(self, error) : NULL;
    if (named == NULL)
        return NULL;
    bool off_branch =
        self->spec->branch != NULL && !vercd_git_is_on_branch(self->git, self->spec->branch);
    if (off_branch)
        vercd_progress_note(
            progress, "this commit is not on the branch '%s', so whatever is new is an experiment",
            self->spec->branch);
    self->is_experiment = off_branch || vercd_json_bool(request, "dirty");
    return g_steal_pointer(&self);
}

VercdProject *vercd_project_read(const VercdWorkshop *workshop, const json_t *request,
                                 VercdProgress *progress, GError **error)
{
    g_autoptr(VercdProject) self = vercd_project_check(workshop, request, progress, error);
    g_autoptr(GHashTable) named = self ? find_named(self, error) : NULL;
    if (named == NULL)
        return NULL;
    g_autoptr(GHashTable) needed = add_upstream(self->spec, named);
    for (guint i = 0; i < self->spec->items->len; i++) {
        const VercdSpecItem *item = self->spec->items->pdata[i];
        if (!g_hash_table_contains(needed, item))
            continue;
        VercdDraft *draft = vercd_project_add_draft(self, item->artifact, item->fields);
        draft->item = item;
        draft->fresh = vercd_json_bool(request, "fresh") && g_hash_table_contains(named, item) &&
                       json_object_get(item->fields, "run");
    }
    return fill_drafts(self, error) ? g_steal_pointer(&self) : NULL;
}
