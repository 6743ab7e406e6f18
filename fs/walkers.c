#include "fs/walkers.h"

#include "base/sync.h"

#include <errno.h>
#include <signal.h>

/* As /proc gives them: at most 15 bytes. */
static const char *const WALKERS[] = {
    "find",
    "bfs",
    "fd",
    "fdfind",
    "du",
    "ncdu",
    "gdu",
    "dust",
    "tree",
    "ls",
    "eza",
    "exa",
    "grep",
    "egrep",
    "fgrep",
    "rg",
    "ag",
    "ack",
    "ugrep",
    "fzf",
    "rsync",
    "rclone",
    "cp",
    "tar",
    "zip",
    "diff",
    "restic",
    "borg",
    "git",
    "clamscan",
    "ctags",
    "updatedb",
    "updatedb.mlocat",
    "updatedb.plocat",
    "tracker-miner-f",
    "tracker-extract",
    "localsearch-3",
    "baloo_file",
    "recollindex",
    NULL,
};

struct VercdWalkers {
    pthread_mutex_t lock;
    GHashTable *listed; /* lock; a process to the set of artifacts that it listed */
};

VercdWalkers *vercd_walkers_new(void)
{
    VercdWalkers self = {
        PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref)};
    return g_memdup2(&self, sizeof self);
}

void vercd_walkers_free(VercdWalkers *self)
{
    g_hash_table_unref(self->listed);
    g_free(self);
}

static gboolean is_gone(void *process, void *artifacts, void *unused)
{
    return kill(GPOINTER_TO_INT(process), 0) != 0 && errno == ESRCH;
}

void vercd_walkers_note_listing(VercdWalkers *self, pid_t thread, const char *artifact)
{
    VercdReader reader = vercd_reader_of(thread);
    if (!g_strv_contains(WALKERS, reader.name))
        return;
    VERCD_LOCK(&self->lock);
    GHashTable *artifacts = g_hash_table_lookup(self->listed, GINT_TO_POINTER(reader.process));
    if (artifacts == NULL) {
        g_hash_table_foreach_remove(self->listed, is_gone, NULL);
        artifacts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(self->listed, GINT_TO_POINTER(reader.process), artifacts);
    }
    g_hash_table_add(artifacts, g_strdup(artifact));
}

static bool has_listed(VercdWalkers *self, const VercdReader *reader, const char *artifact)
{
    VERCD_LOCK(&self->lock);
    GHashTable *artifacts = g_hash_table_lookup(self->listed, GINT_TO_POINTER(reader->process));
    return artifacts != NULL && g_strv_contains(WALKERS, reader->name) &&
           g_hash_table_contains(artifacts, artifact);
}

static bool asks_for_recursion(char **arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (g_str_has_prefix(*arguments, "--") ? g_str_has_prefix(*arguments, "--rec")
                                               : **arguments == '-' && strchr(*arguments, 'R'))
            return true;
    return false;
}

/* Only an argument with a slash counts: "v3" alone is as likely a pattern. Nor does one that
 * follows an option, such as -path, or that has a wildcard. */
static bool was_given(const VercdReader *reader, char **arguments, const char *path)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", reader->process);
    g_autofree char *folder = g_file_read_link(link, NULL);
    for (char **argument = arguments; *argument; argument++) {
        bool is_value = argument != arguments &&
                        g_regex_match_simple("^--?(i?path|i?wholename|i?regex|exclude.*|e)$",
                                             argument[-1], G_REGEX_RAW, 0);
        g_autofree char *given =
            g_canonicalize_filename(*argument, folder && folder[0] == '/' ? folder : "/");
        if (!is_value && strchr(*argument, '/') && !strpbrk(*argument, "*?") &&
            vercd_path_below(given, path))
            return true;
    }
    return false;
}

bool vercd_walkers_catch(VercdWalkers *self, const VercdReader *reader, const char *mount,
                         const json_t *version)
{
    if (!has_listed(self, reader, vercd_json_text(version, "artifact")))
        return false;
    g_auto(GStrv) arguments = vercd_reader_arguments(reader);
    g_autofree char *path = g_build_filename(mount, vercd_json_text(version, "ref"), NULL);
    return (strcmp(reader->name, "ls") != 0 || asks_for_recursion(arguments)) &&
           !was_given(reader, arguments, path);
}

bool vercd_walkers_is_probe(const VercdReader *reader, const char *name)
{
    /* Shell prompts and editors look for .git themselves, under any name. */
    static const char *const IN_BARE_REPOSITORY[] = {"HEAD", "objects", "refs", "commondir", NULL};
    return name != NULL &&
           (strcmp(name, ".git") == 0 ||
            (g_str_has_prefix(reader->name, "git") && g_strv_contains(IN_BARE_REPOSITORY, name)));
}
