#include "base/spawn.h"

#include "base/io.h"
#include "base/sync.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_LIMIT (256 * VERCD_MIB)

static void add_descriptors(posix_spawn_file_actions_t *actions, const VercdSpawn *spawn)
{
    /* By way of numbers above them all, so that no source is overwritten before it is used. */
    int spare = spawn->fd_count;
    for (int i = 0; i < spawn->fd_count; i++)
        spare = MAX(spare, spawn->fds[i] + 1);
    for (int i = 0; i < spawn->fd_count; i++) {
        if (spawn->fds[i] < 0)
            posix_spawn_file_actions_addopen(actions, spare + i, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(actions, spawn->fds[i], spare + i);
    }
    for (int i = 0; i < spawn->fd_count; i++)
        posix_spawn_file_actions_adddup2(actions, spare + i, i);
    posix_spawn_file_actions_addclosefrom_np(actions, spawn->fd_count);
}

pid_t vercd_spawn(const VercdSpawn *spawn, GError **error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    add_descriptors(&actions, spawn);
    if (spawn->folder != NULL)
        posix_spawn_file_actions_addchdir_np(&actions, spawn->folder);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    if (spawn->keep_terminal) {
        sigdelset(&all, SIGINT);
        sigdelset(&all, SIGQUIT);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (spawn->keep_terminal ? 0 : POSIX_SPAWN_SETSID));

    pid_t pid = -1;
    int problem = posix_spawnp(&pid, spawn->argv[0], &actions, &attributes, (char **)spawn->argv,
                               spawn->env ? (char **)spawn->env : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (problem == 0)
        return pid;
    errno = problem;
    vercd_error_set_errno(error, "cannot run %s", spawn->argv[0]);
    return -1;
}

int vercd_spawn_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

int vercd_spawn_wait(pid_t pid)
{
    int status = 0;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? 255 : vercd_spawn_status(status);
}

/* Returns false if the deadline or the limit came before the end of the pipe. */
static bool drain(int fd, GString *output, double deadline)
{
    char chunk[16384];
    while (output->len < OUTPUT_LIMIT) {
        int wait = (int)(CLAMP(deadline - vercd_now(), 0, 86400) * 1000);
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, wait)) <= 0)
            return false;
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count <= 0)
            return count == 0;
        g_string_append_len(output, chunk, count);
    }
    return false;
}

GBytes *vercd_spawn_output(const char *const *argv, const char *const *env, const char *folder,
                           double timeout, GError **error)
{
    return vercd_spawn_exchange(argv, env, folder, NULL, timeout, error);
}

GBytes *vercd_spawn_exchange(const char *const *argv, const char *const *env, const char *folder,
                             GBytes *input, double timeout, GError **error)
{
    gsize size = 0;
    const void *data = input ? g_bytes_get_data(input, &size) : NULL;
    vercd_autofd int given = vercd_memory_file(data, size, error);
    vercd_autofd int complaints = given < 0 ? -1 : vercd_memory_file(NULL, 0, error);
    if (complaints < 0)
        return NULL;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return vercd_fail_errno_null(error, "cannot run %s", argv[0]);
    vercd_autofd int from_child = ends[0];
    pid_t pid = vercd_spawn(
        &(VercdSpawn){argv, env, folder, (int[]){given, ends[1], complaints}, 3}, error);
    close(ends[1]);
    if (pid < 0)
        return NULL;

    g_autoptr(GString) output = g_string_new(NULL);
    bool ended = drain(from_child, output, vercd_now() + timeout);
    if (!ended)
        kill(-pid, SIGKILL);
    int status = vercd_spawn_wait(pid);
    if (!ended)
        return vercd_fail_null(
            error, VERCD_ERROR_FAILED, "%s did not finish within %s and %s of output", argv[0],
            vercd_format_duration(timeout).text, vercd_format_size(OUTPUT_LIMIT).text);
    if (status != 0) {
        char cause[2048] = "";
        vercd_pread_all(complaints, cause, sizeof cause - 1, 0);
        return vercd_fail_null(error, VERCD_ERROR_FAILED, "%s exited with status %d: %s", argv[0],
                               status, g_strstrip(cause));
    }
    return g_string_free_to_bytes(g_steal_pointer(&output));
}

char *vercd_own_program(void)
{
    static const char GONE[] = " (deleted)";
    char *path = g_file_read_link("/proc/self/exe", NULL);
    if (g_str_has_suffix(path, GONE))
        path[strlen(path) - strlen(GONE)] = '\0';
    return path;
}

int vercd_memory_file(const void *data, size_t size, GError **error)
{
    vercd_autofd int fd = memfd_create("vercd", MFD_CLOEXEC);
    if (fd < 0 || !vercd_pwrite_all(fd, data, size, 0)) {
        vercd_error_set_errno(error, "cannot create a file in memory");
        return -1;
    }
    return g_steal_fd(&fd);
}
