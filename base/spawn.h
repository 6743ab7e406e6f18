/* base/spawn.h: the one way to start a child. It gets default signal handling, an empty signal
 * mask, the given environment and descriptors, and nothing else. */
#pragma once
#include "base/error.h"

#include <sys/types.h>

typedef struct {
    const char *const *argv; /* argv[0] is looked up in this process's PATH */
    const char *const *env;  /* NULL: this process's own */
    const char *folder;      /* NULL: this process's own */
    const int *fds;          /* fds[i] becomes descriptor i; -1 is /dev/null */
    int fd_count;            /* at least 3 */
    /* The child shares this process's terminal, and ignores SIGINT and SIGQUIT if it does.
     * Otherwise it leads a session of its own. */
    bool keep_terminal;
} VercdSpawn;

/* Returns the child's pid, or -1. A missing program is VERCD_ERROR_NOT_FOUND. */
pid_t vercd_spawn(const VercdSpawn *spawn, GError **error);
/* Reaps pid. Returns its exit status, or 128 plus the signal that ended it. */
int vercd_spawn_wait(pid_t pid);
int vercd_spawn_status(int wait_status);

/* Runs a program to its end, with no input, and returns its standard output. Another status than
 * 0, or running past timeout seconds, is VERCD_ERROR_FAILED with its standard error as the cause.
 */
GBytes *vercd_spawn_output(const char *const *argv, const char *const *env, const char *folder,
                           double timeout, GError **error);
/* The same with input, which may be NULL. */
GBytes *vercd_spawn_exchange(const char *const *argv, const char *const *env, const char *folder,
                             GBytes *input, double timeout, GError **error);

/* The path of this program, or of the one that has replaced it there. */
char *vercd_own_program(void);

/* An unnamed file in memory that holds data, positioned at its start; -1 on failure. */
int vercd_memory_file(const void *data, size_t size, GError **error);
