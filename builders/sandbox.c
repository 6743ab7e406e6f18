#include "builders/sandbox.h"

#include "base/io.h"
#include "base/mounts.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WITHOUT \
    "or run 'vercd stop' and then 'vercd init --no-sandbox' to run recipes without isolation"

G_GNUC_NULL_TERMINATED static void add(GPtrArray *argv, ...)
{
    va_list args;
    va_start(args, argv);
    for (const char *word = va_arg(args, const char *); word; word = va_arg(args, const char *))
        g_ptr_array_add(argv, g_strdup(word));
    va_end(args);
}

static bool lies_in_any(const char *path, const GPtrArray *folders)
{
    for (guint i = 0; i < folders->len; i++)
        if (vercd_path_below(path, folders->pdata[i]))
            return true;
    return false;
}

/* The root is put together entry by entry, so that it can have a folder that the machine lacks. */
static bool add_machine(GPtrArray *argv, GError **error)
{
    g_autoptr(GPtrArray) names = vercd_list_folder("/", error);
    g_autoptr(GPtrArray) mounts = vercd_mounts_list(VERCD_MOUNT_PUBLIC, false);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        g_autofree char *path = g_strconcat("/", names->pdata[i], NULL);
        struct stat status;
        if (strcmp(path, "/proc") == 0 || strcmp(path, VERCD_SANDBOX_TOP) == 0 ||
            lies_in_any(path, mounts) || lstat(path, &status) != 0)
            continue;
        g_autofree char *target = g_file_read_link(path, NULL);
        add(argv, target ? "--symlink" : "--dev-bind-try", target ? target : path, path, NULL);
    }
    add(argv, "--proc", "/proc", NULL);
    return names != NULL;
}

static bool is_environment(const char *folder)
{
    g_autofree char *venv = g_build_filename(folder, "pyvenv.cfg", NULL);
    g_autofree char *conda = g_build_filename(folder, "conda-meta", NULL);
    return access(venv, F_OK) == 0 || access(conda, F_OK) == 0;
}

/* Notes the environment that holds path, if it lies inside the checkout. */
static void note_environment(GPtrArray *found, const char *path, const char *checkout,
                             const GPtrArray *covered)
{
    g_autofree char *plain = g_canonicalize_filename(path, "/");
    if (lies_in_any(plain, covered))
        return;
    g_autofree char *folder =
        vercd_path_below(plain, checkout) ? g_strdup(plain) : vercd_path_real(plain);
    for (const char *below; (below = vercd_path_below(folder, checkout)) && *below;
         *strrchr(folder, '/') = '\0')
        if (!lies_in_any(folder, found) && is_environment(folder))
            g_ptr_array_add(found, g_strdup(folder));
}

static GPtrArray *find_environments(const VercdSandbox *sandbox, const GPtrArray *covered)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *joined = g_strjoin(":", vercd_json_text(sandbox->tools, "VIRTUAL_ENV"),
                                        vercd_json_text(sandbox->tools, "CONDA_PREFIX"),
                                        vercd_json_text(sandbox->tools, "PATH"), NULL);
    g_auto(GStrv) paths = g_strsplit(joined, ":", -1);
    for (char **path = paths; *path; path++)
        note_environment(found, *path, sandbox->checkout, covered);
    g_autoptr(GPtrArray) names = vercd_list_folder(sandbox->checkout, NULL);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        g_autofree char *path = g_build_filename(sandbox->checkout, names->pdata[i], NULL);
        note_environment(found, path, sandbox->checkout, covered);
    }
    return found;
}

/* A home folder under git holds far more than code, and builds need it. */
static bool has_checkout(const VercdSandbox *sandbox)
{
    const char *home = vercd_json_string(sandbox->tools, "HOME");
    return sandbox->checkout != NULL && g_file_test(sandbox->checkout, G_FILE_TEST_IS_DIR) &&
           !vercd_path_below(home ? home : g_get_home_dir(), sandbox->checkout);
}

static void add_checkout(GPtrArray *argv, const VercdSandbox *sandbox, const GPtrArray *covered)
{
    g_autofree char *code = g_build_filename(sandbox->top, "code", NULL);
    add(argv, "--bind", code, sandbox->checkout, NULL);
    g_autoptr(GPtrArray) environments = find_environments(sandbox, covered);
    for (guint i = 0; i < environments->len; i++) {
        const char *path = environments->pdata[i];
        g_autofree char *in_code = g_build_filename(
            VERCD_SANDBOX_TOP, "code", vercd_path_below(path, sandbox->checkout), NULL);
        add(argv, "--bind", path, path, "--bind", path, in_code, NULL);
    }
}

/* The folders to cover, outermost only. A private mount is covered by way of its folder's parent,
 * which outlasts it. */
static GPtrArray *list_covered(const VercdSandbox *sandbox, const GPtrArray *mounts)
{
    g_autoptr(GPtrArray) all =
        g_ptr_array_copy((GPtrArray *)mounts, (GCopyFunc)(void (*)(void))g_strdup, NULL);
    g_autoptr(GPtrArray) private = vercd_mounts_list(VERCD_MOUNT_PRIVATE, true);
    for (guint i = 0; i < private->len; i++)
        g_ptr_array_add(all, g_path_get_dirname(private->pdata[i]));
    for (const char *const *path = sandbox->hidden; *path; path++)
        if (!lies_in_any(*path, mounts) && g_file_test(*path, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(all, vercd_path_real(*path));
    g_ptr_array_sort(all, vercd_compare_strings);
    GPtrArray *outermost = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < all->len; i++)
        if (!lies_in_any(all->pdata[i], outermost))
            g_ptr_array_add(outermost, g_strdup(all->pdata[i]));
    return outermost;
}

/* Each input also has its usual place in a mount, as a link, so a path copied from there works. */
static void add_mount_links(GPtrArray *argv, const VercdSandbox *sandbox, const char *mount,
                            json_t *aliases)
{
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach ((json_t *)sandbox->inputs, alias, input) {
        g_autofree char *inside = g_build_filename(VERCD_SANDBOX_TOP, "in", alias, NULL);
        g_autofree char *usual = g_build_filename(mount, vercd_json_text(input, "ref"), NULL);
        if (json_object_get(aliases, usual) == NULL &&
            json_object_set_new(aliases, usual, json_string(alias)) == 0)
            add(argv, "--symlink", inside, usual, NULL);
    }
}

static void add_item(GPtrArray *argv, const VercdSandbox *sandbox, const char *path,
                     const char *inside)
{
    g_autofree char *from = g_build_filename(path, sandbox->item, NULL),
                    *to = g_build_filename(inside, sandbox->item, NULL);
    add(argv, "--tmpfs", inside, sandbox->item_link ? "--symlink" : "--ro-bind",
        sandbox->item_link ? sandbox->item_link : from, to, "--remount-ro", inside, NULL);
}

static void add_own_folders(GPtrArray *argv, const VercdSandbox *sandbox)
{
    add(argv, "--bind", sandbox->top, VERCD_SANDBOX_TOP, NULL);
    add(argv, "--ro-bind-try", sandbox->program, VERCD_SANDBOX_TOP "/bin/vercd", NULL);
    if (sandbox->built != NULL)
        add(argv, "--ro-bind", sandbox->built, VERCD_SANDBOX_TOP "/out", NULL);
    if (sandbox->state != NULL)
        add(argv, "--bind", sandbox->state, VERCD_SANDBOX_TOP "/state", NULL);
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach ((json_t *)sandbox->inputs, alias, input) {
        g_autofree char *inside = g_build_filename(VERCD_SANDBOX_TOP, "in", alias, NULL);
        if (g_strcmp0(alias, sandbox->each) == 0)
            add_item(argv, sandbox, vercd_json_text(input, "path"), inside);
        else
            add(argv, "--ro-bind", vercd_json_text(input, "path"), inside, NULL);
    }
}

GPtrArray *vercd_sandbox_arguments(const VercdSandbox *sandbox, json_t *aliases, GError **error)
{
    g_autofree char *program = g_find_program_in_path("bwrap");
    if (program == NULL)
        return vercd_fail_null(error, VERCD_ERROR_FAILED,
                               "recipes run under bubblewrap, which is not installed; run 'apt "
                               "install bubblewrap', " WITHOUT);
    g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
    add(argv, program, "--unshare-pid", "--die-with-parent", NULL);
    /* Root keeps what it needs to own files, but could otherwise unmount the covers. */
    if (geteuid() == 0)
        add(argv, "--cap-drop", "ALL", "--cap-add", "CAP_CHOWN", "--cap-add", "CAP_DAC_OVERRIDE",
            "--cap-add", "CAP_FOWNER", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID",
            "--cap-add", "CAP_KILL", NULL);
    if (!add_machine(argv, error))
        return NULL;
    add_own_folders(argv, sandbox);

    g_autoptr(GPtrArray) mounts = vercd_mounts_list(VERCD_MOUNT_PUBLIC, true);
    g_autoptr(GPtrArray) covered = list_covered(sandbox, mounts);
    bool replaced = has_checkout(sandbox) && !lies_in_any(sandbox->checkout, covered);
    if (replaced)
        add_checkout(argv, sandbox, covered);
    for (guint i = 0; i < covered->len; i++) {
        const char *folder = covered->pdata[i];
        if (replaced && vercd_path_below(folder, sandbox->checkout))
            continue;
        add(argv, "--tmpfs", folder, NULL);
        if (lies_in_any(folder, mounts))
            add_mount_links(argv, sandbox, folder, aliases);
        add(argv, "--remount-ro", folder, NULL);
    }
    add(argv, "--remount-ro", "/", "--", NULL);
    return g_steal_pointer(&argv);
}

bool vercd_sandbox_fail(const char *complaint, GError **error)
{
    return vercd_fail(
        error, VERCD_ERROR_FAILED,
        "the sandbox cannot start (%s). It needs user namespaces: allow them with sysctl "
        "(user.max_user_namespaces above 0, "
        "kernel.unprivileged_userns_clone=1, kernel.apparmor_restrict_unprivileged_userns=0), run "
        "a container with --privileged, " WITHOUT,
        complaint);
}
