/* The work tree: what git tracks in it, and how that differs from HEAD. */
#include "builders/git_private.h"

#include "base/io.h"
#include "base/text.h"

#include <string.h>

#define FILES_PER_COMMAND 200

/* One entry of git's index. */
typedef struct {
    char *path;
    unsigned mode;
    char id[VERCD_GIT_HEX_LENGTH + 1];
    bool conflicted;
    bool sparse; /* skip-worktree: its absence is no change */
    enum {
        WATCHED, /* `git status` reports its changes */
        HIDDEN,  /* assume-unchanged or skip-worktree, and not compared yet */
        HIDDEN_SAME,
        HIDDEN_CHANGED
    } state;
} Tracked;

struct VercdGitWork {
    GArray *tracked;
    /* As `git status` gives them; NULL until they are needed. */
    GPtrArray *changed, *untracked;
};

static void tracked_clear(void *data)
{
    g_free(((Tracked *)data)->path);
}

void vercd_git_work_free(VercdGitWork *self)
{
    g_array_unref(self->tracked);
    g_clear_pointer(&self->changed, g_ptr_array_unref);
    g_clear_pointer(&self->untracked, g_ptr_array_unref);
    g_free(self);
}

/* record is "TAG MODE ID STAGE", a tab and the path. */
static bool parse_tracked(const char *record, Tracked *entry)
{
    const char *tab = strchr(record, '\t');
    char *id = NULL;
    if (tab == NULL || tab - record != sizeof "H 100644 " + VERCD_GIT_HEX_LENGTH + 1)
        return false;
    *entry = (Tracked){
        .path = g_strdup(tab + 1),
        .mode = (unsigned)g_ascii_strtoull(record + 2, &id, 8),
        .conflicted = tab[-1] != '0',
        .sparse = g_ascii_toupper(record[0]) == 'S',
    };
    g_strlcpy(entry->id, id + 1, sizeof entry->id);
    entry->state = entry->sparse || g_ascii_islower(record[0]) ? HIDDEN : WATCHED;
    return true;
}

static bool load_index(VercdGit *self, GError **error)
{
    if (self->work != NULL)
        return true;
    g_autoptr(GPtrArray) records =
        vercd_git_records(self, VERCD_GIT_ARGS("ls-files", "-z", "--stage", "-v"), error);
    if (records == NULL)
        return false;
    g_autoptr(GArray) tracked = g_array_sized_new(FALSE, FALSE, sizeof(Tracked), records->len);
    g_array_set_clear_func(tracked, tracked_clear);
    for (guint i = 0; i < records->len; i++) {
        Tracked entry;
        if (!parse_tracked(records->pdata[i], &entry))
            return vercd_fail(error, VERCD_ERROR_FAILED,
                              "cannot understand what 'git ls-files' prints in %s", self->top);
        g_array_append_val(tracked, entry);
    }
    self->work = g_new0(VercdGitWork, 1);
    self->work->tracked = g_steal_pointer(&tracked);
    return true;
}

/* Records are "XY PATH". Submodules are asked themselves, as that names the files in them. */
static GPtrArray *run_status(const VercdGit *self, const char *untracked, const char *path,
                             GError **error)
{
    return vercd_git_records(self,
                             VERCD_GIT_ARGS("status", "--porcelain=v1", "-z", "--no-renames",
                                            "--ignore-submodules=dirty", untracked, "--", path),
                             error);
}

static bool load_status(VercdGit *self, GError **error)
{
    if (!load_index(self, error))
        return false;
    VercdGitWork *work = self->work;
    if (work->changed != NULL)
        return true;
    g_autoptr(GPtrArray) records = run_status(self, "--untracked-files=normal", NULL, error);
    if (records == NULL)
        return false;
    work->changed = g_ptr_array_new_with_free_func(g_free);
    work->untracked = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < records->len; i++) {
        const char *record = records->pdata[i];
        if (strlen(record) > 3)
            g_ptr_array_add(record[0] == '?' ? work->untracked : work->changed,
                            g_strdup(record + 3));
    }
    return true;
}

static bool is_within(const char *path, const char *folder)
{
    return *folder == '\0' || vercd_path_below(path, folder) != NULL;
}

static bool is_submodule(const Tracked *entry)
{
    return entry->mode == GIT_FILEMODE_COMMIT;
}

/* What path asks for of entry: "" for all of it, a path inside a submodule, or NULL. */
static const char *part_asked(const Tracked *entry, const char *path)
{
    if (is_within(entry->path, path))
        return "";
    return is_submodule(entry) ? vercd_path_below(path, entry->path) : NULL;
}

static bool is_off(VercdGit *self, const char *setting)
{
    const char *text = vercd_git_setting(self, setting);
    int value = 1;
    return text != NULL && git_config_parse_bool(&value, text) == 0 && !value;
}

/* The mode that `git add` would record, which allows for file systems that lack executable bits or
 * symlinks; 0 if neither a file nor a symlink is there. */
static unsigned working_mode(VercdGit *self, const Tracked *entry, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return S_ISLNK(status->st_mode) ? GIT_FILEMODE_LINK : 0;
    unsigned mode = status->st_mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
    if (mode == entry->mode || is_submodule(entry))
        return mode;
    return is_off(self, S_ISLNK(entry->mode) ? "core.symlinks" : "core.filemode") ? entry->mode
                                                                                  : mode;
}

static bool list_working(VercdGitFiles *files, VercdGit *self, const char *path, GError **error);

static bool list_entry(VercdGitFiles *files, VercdGit *self, const Tracked *entry, const char *part,
                       GError **error)
{
    if (entry->conflicted) {
        g_autofree char *shown = vercd_git_shown(self, entry->path);
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s has an unresolved merge conflict; resolve it and run 'git add'",
                          shown);
    }
    struct stat status;
    if (!vercd_git_stat(self, entry->path, &status, error))
        return false;
    bool left_out = entry->sparse && status.st_mode == 0;
    if (is_submodule(entry) && (left_out || S_ISDIR(status.st_mode))) {
        VercdGit *inner = vercd_git_submodule(self, entry->path, NULL, error);
        return inner != NULL && list_working(files, inner, part, error);
    }
    if (left_out) {
        git_oid id;
        git_oid_fromstr(&id, entry->id);
        return vercd_git_files_add_blob(files, self, entry->path, entry->mode, &id, error);
    }
    unsigned mode = working_mode(self, entry, &status);
    return mode == 0 || *part != '\0' ||
           vercd_git_files_add_working(files, self, entry->path, mode, &status, error);
}

static bool list_working(VercdGitFiles *files, VercdGit *self, const char *path, GError **error)
{
    if (!load_index(self, error))
        return false;
    for (guint i = 0; i < self->work->tracked->len; i++) {
        const Tracked *entry = &g_array_index(self->work->tracked, Tracked, i);
        const char *part = part_asked(entry, path);
        if (part != NULL && !list_entry(files, self, entry, part, error))
            return false;
    }
    return true;
}

GPtrArray *vercd_git_working(VercdGit *self, const char *path, GError **error)
{
    g_autoptr(VercdGitFiles) files = vercd_git_files_new();
    if (!list_working(files, self, path, error))
        return NULL;
    return vercd_git_files_read(files, path, "among the tracked files of the work tree", error);
}

static void settle(Tracked *entry, bool same)
{
    entry->state = same ? HIDDEN_SAME : HIDDEN_CHANGED;
}

static bool has_same_target(const VercdGit *self, const Tracked *entry)
{
    g_autofree char *path = g_build_filename(self->top, entry->path, NULL);
    g_autofree char *target = g_file_read_link(path, NULL);
    git_oid id;
    return target != NULL && git_odb_hash(&id, target, strlen(target), GIT_OBJECT_BLOB) == 0 &&
           git_oid_streq(&id, entry->id) == 0;
}

/* Settles a hidden entry, unless only its content can tell. */
static bool compare_by_type(VercdGit *self, Tracked *entry, GError **error)
{
    struct stat status;
    if (!vercd_git_stat(self, entry->path, &status, error))
        return false;
    if (status.st_mode == 0) {
        settle(entry, entry->sparse);
    } else if (is_submodule(entry) && S_ISDIR(status.st_mode)) {
        const VercdGit *inner = vercd_git_submodule(self, entry->path, NULL, NULL);
        settle(entry, inner == NULL || strcmp(inner->commit, entry->id) == 0);
    } else if (working_mode(self, entry, &status) != entry->mode) {
        settle(entry, false);
    } else if (S_ISLNK(status.st_mode)) {
        settle(entry, has_same_target(self, entry));
    }
    return true;
}

/* git does the hashing, so that its filters and line-ending rules apply. */
static bool compare_by_content(const VercdGit *self, Tracked **entries, guint count, GError **error)
{
    const char *args[FILES_PER_COMMAND + 3] = {"hash-object", "--"};
    for (guint i = 0; i < count; i++)
        args[i + 2] = entries[i]->path;
    g_autoptr(GBytes) output = vercd_git_run(self, args, error);
    if (output == NULL)
        return false;
    g_autofree char *text = vercd_text_of(output);
    g_auto(GStrv) ids = g_strsplit(text, "\n", -1);
    guint known = g_strv_length(ids);
    for (guint i = 0; i < count; i++)
        settle(entries[i], i < known && strcmp(ids[i], entries[i]->id) == 0);
    return true;
}

static bool compare_hidden(VercdGit *self, const char *path, GError **error)
{
    g_autoptr(GPtrArray) unsettled = g_ptr_array_new();
    for (guint i = 0; i < self->work->tracked->len; i++) {
        Tracked *entry = &g_array_index(self->work->tracked, Tracked, i);
        if (entry->state != HIDDEN || part_asked(entry, path) == NULL)
            continue;
        if (!compare_by_type(self, entry, error))
            return false;
        if (entry->state == HIDDEN)
            g_ptr_array_add(unsettled, entry);
    }
    for (guint i = 0; i < unsettled->len; i += FILES_PER_COMMAND)
        if (!compare_by_content(self, (Tracked **)unsettled->pdata + i,
                                MIN(FILES_PER_COMMAND, unsettled->len - i), error))
            return false;
    return true;
}

/* Adds what one repository has at or below path, leaving its submodules aside. */
typedef bool (*Finder)(VercdGit *self, const char *path, GPtrArray *found, GError **error);

static bool find_changed(VercdGit *self, const char *path, GPtrArray *found, GError **error)
{
    if (!compare_hidden(self, path, error))
        return false;
    for (guint i = 0; i < self->work->tracked->len; i++) {
        const Tracked *entry = &g_array_index(self->work->tracked, Tracked, i);
        if (entry->state == HIDDEN_CHANGED && part_asked(entry, path) != NULL)
            g_ptr_array_add(found, vercd_git_join(self->prefix, entry->path));
    }
    for (guint i = 0; i < self->work->changed->len; i++) {
        const char *changed = self->work->changed->pdata[i];
        if (is_within(changed, path) || is_within(path, changed))
            g_ptr_array_add(found, vercd_git_join(self->prefix, changed));
    }
    return true;
}

/* git names only the top of an untracked folder, and path, which is inside, may still be ignored.
 */
static bool find_in_untracked_folder(VercdGit *self, const char *path, GPtrArray *found,
                                     GError **error)
{
    struct stat status;
    if (!vercd_git_stat(self, path, &status, error))
        return false;
    if (status.st_mode == 0)
        return true;
    g_autoptr(GPtrArray) records = run_status(self, "--untracked-files=all", path, error);
    if (records == NULL)
        return false;
    g_autofree char *name = g_strconcat(path, S_ISDIR(status.st_mode) ? "/" : "", NULL);
    if (records->len > 0)
        g_ptr_array_add(found, vercd_git_join(self->prefix, name));
    return true;
}

static bool find_untracked(VercdGit *self, const char *path, GPtrArray *found, GError **error)
{
    for (guint i = 0; i < self->work->untracked->len; i++) {
        const char *untracked = self->work->untracked->pdata[i];
        if (is_within(untracked, path))
            g_ptr_array_add(found, vercd_git_join(self->prefix, untracked));
        else if (g_str_has_suffix(untracked, "/") && g_str_has_prefix(path, untracked))
            return find_in_untracked_folder(self, path, found, error);
    }
    return true;
}

static bool search(VercdGit *self, const char *path, Finder find, GPtrArray *found, GError **error)
{
    if (!load_status(self, error) || !find(self, path, found, error))
        return false;
    for (guint i = 0; i < self->work->tracked->len; i++) {
        const Tracked *entry = &g_array_index(self->work->tracked, Tracked, i);
        const char *part = is_submodule(entry) ? part_asked(entry, path) : NULL;
        if (part == NULL || !vercd_git_is_checked_out(self, entry->path))
            continue;
        VercdGit *inner = vercd_git_submodule(self, entry->path, NULL, error);
        if (inner == NULL || !search(inner, part, find, found, error))
            return false;
    }
    return true;
}

static GPtrArray *sorted_search(VercdGit *self, const char *path, Finder find, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    if (!search(self, path, find, found, error))
        return NULL;
    g_ptr_array_sort(found, vercd_compare_strings);
    GPtrArray *distinct = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < found->len; i++)
        if (i == 0 || strcmp(found->pdata[i - 1], found->pdata[i]) != 0)
            g_ptr_array_add(distinct, g_strdup(found->pdata[i]));
    return distinct;
}

GPtrArray *vercd_git_changed(VercdGit *self, const char *path, GError **error)
{
    return sorted_search(self, path, find_changed, error);
}

GPtrArray *vercd_git_untracked(VercdGit *self, const char *path, GError **error)
{
    return sorted_search(self, path, find_untracked, error);
}

GPtrArray *vercd_git_others(VercdGit *self, const char *path, GError **error)
{
    return vercd_git_records(
        self, VERCD_GIT_ARGS("ls-files", "--others", "-z", "--", *path ? path : "."), error);
}
