/* The files of a commit. Trees are parsed here: libgit2's parser needs a git_repository, which
 * cannot be opened on every repository that git can make. */
#include "builders/git_private.h"

#include "base/io.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define ID_SIZE (VERCD_GIT_HEX_LENGTH / 2)
/* Trees can share subtrees, so a small repository can name any number of files. */
#define ENTRY_LIMIT 1000000

typedef struct {
    VercdGitFiles *files;
    size_t entries;
} Walk;

typedef struct {
    unsigned mode;
    const char *name;
    git_oid id;
} TreeEntry;

static git_odb_object *read_object(const VercdGit *git, const char *path, const git_oid *id,
                                   git_object_t type, GError **error)
{
    g_autoptr(git_odb_object) object = NULL;
    int status = git_odb_read(&object, git->odb, id);
    if (status == 0 && git_odb_object_type(object) == type)
        return g_steal_pointer(&object);
    vercd_git_fail_object(git, path, status, error);
    return NULL;
}

/* An entry is "MODE NAME", a NUL and an id. */
static bool take_entry(const char **cursor, const char *end, TreeEntry *entry)
{
    const char *nul = memchr(*cursor, '\0', end - *cursor);
    if (nul == NULL || end - nul <= ID_SIZE)
        return false;
    size_t digits = strspn(*cursor, "01234567");
    if (digits == 0 || digits > 7 || (*cursor)[digits] != ' ')
        return false;
    entry->mode = (unsigned)strtoul(*cursor, NULL, 8);
    entry->name = *cursor + digits + 1;
    *cursor = nul + 1 + ID_SIZE;
    return git_oid_fromraw(&entry->id, (const unsigned char *)nul + 1) == 0;
}

static bool is_safe_name(const char *name)
{
    return *name != '\0' && strchr(name, '/') == NULL && strlen(name) <= NAME_MAX &&
           strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
           g_ascii_strcasecmp(name, ".git") != 0;
}

static bool fail_name(const VercdGit *git, const char *path, const char *problem, GError **error)
{
    g_autofree char *shown = vercd_git_shown(git, path);
    return vercd_fail(error, VERCD_ERROR_INVALID,
                      "the commit holds %s: '%s'; remove it, and check the rest with 'git fsck'",
                      problem, shown);
}

/* In these, wanted is the part of the path asked for that is still to be followed. */
static bool walk_commit(Walk *walk, VercdGit *git, const char *commit, const char *wanted,
                        GError **error);
static bool walk_tree(Walk *walk, VercdGit *git, const char *folder, const git_oid *id,
                      const char *wanted, GError **error);

static bool walk_entry(Walk *walk, VercdGit *git, const char *path, const TreeEntry *entry,
                       const char *wanted, GError **error)
{
    if (++walk->entries > ENTRY_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the code holds more than %d files and folders; list less under 'code', "
                          "and make data a source",
                          ENTRY_LIMIT);
    if (S_ISDIR(entry->mode))
        return walk_tree(walk, git, path, &entry->id, wanted, error);
    if ((entry->mode & S_IFMT) == GIT_FILEMODE_COMMIT) {
        VercdHex commit = vercd_hex(entry->id.id, ID_SIZE);
        VercdGit *inner = vercd_git_submodule(git, path, commit.text, error);
        return inner != NULL && walk_commit(walk, inner, commit.text, wanted, error);
    }
    if (!S_ISREG(entry->mode) && !S_ISLNK(entry->mode))
        return vercd_git_fail_object(git, path, 0, error);
    if (*wanted != '\0' && S_ISLNK(entry->mode)) {
        g_autofree char *shown = vercd_git_shown(git, path);
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND,
                          "%s is a symlink, which git does not follow; name what it points to",
                          shown);
    }
    return *wanted != '\0' ||
           vercd_git_files_add_blob(walk->files, git, path, entry->mode, &entry->id, error);
}

static bool walk_tree(Walk *walk, VercdGit *git, const char *folder, const git_oid *id,
                      const char *wanted, GError **error)
{
    g_autoptr(git_odb_object) tree = read_object(git, folder, id, GIT_OBJECT_TREE, error);
    if (tree == NULL)
        return false;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const char *cursor = git_odb_object_data(tree), *end = cursor + git_odb_object_size(tree);
    while (cursor < end) {
        TreeEntry entry;
        if (!take_entry(&cursor, end, &entry))
            return vercd_git_fail_object(git, folder, 0, error);
        const char *rest = *wanted ? vercd_path_below(wanted, entry.name) : wanted;
        if (rest == NULL)
            continue;
        g_autofree char *path = vercd_git_join(folder, entry.name);
        if (!is_safe_name(entry.name))
            return fail_name(git, path, "an unsafe name", error);
        if (strlen(git->prefix) + strlen(path) >= PATH_MAX - 1)
            return fail_name(git, path, "a path that is too long", error);
        if (!g_hash_table_add(names, (char *)entry.name))
            return fail_name(git, path, "one name twice", error);
        if (!walk_entry(walk, git, path, &entry, rest, error))
            return false;
    }
    return true;
}

static bool walk_commit(Walk *walk, VercdGit *git, const char *commit, const char *wanted,
                        GError **error)
{
    static const char START[] = "tree ";
    git_oid id;
    git_oid_fromstr(&id, commit);
    g_autoptr(git_odb_object) object = read_object(git, "", &id, GIT_OBJECT_COMMIT, error);
    if (object == NULL)
        return false;
    const char *text = git_odb_object_data(object);
    if (git_odb_object_size(object) < strlen(START) + VERCD_GIT_HEX_LENGTH ||
        memcmp(text, START, strlen(START)) != 0 ||
        git_oid_fromstrn(&id, text + strlen(START), VERCD_GIT_HEX_LENGTH) != 0)
        return vercd_git_fail_object(git, "", 0, error);
    return walk_tree(walk, git, "", &id, wanted, error);
}

GPtrArray *vercd_git_committed(VercdGit *self, const char *path, GError **error)
{
    g_autoptr(VercdGitFiles) files = vercd_git_files_new();
    if (!walk_commit(&(Walk){files}, self, self->commit, path, error))
        return NULL;
    g_autofree char *place = g_strdup_printf("in commit %.12s", self->commit);
    return vercd_git_files_read(files, path, place, error);
}
