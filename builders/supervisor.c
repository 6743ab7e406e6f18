#include "builders/supervisor.h"

#include "base/io.h"
#include "base/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Above those that a supervisor is given, so that its own arrive above them too. */
#define NURSERY_FD VERCD_SUPERVISOR_FDS
/* Out of the way of those that shell scripts use. */
#define TETHER_FD 40

struct VercdNursery {
    pid_t pid;
    int socket;
};

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int[VERCD_SUPERVISOR_FDS]))];
} Parcel;

/* Reaps what has ended. Returns false once there is no child left. */
static bool reap(pid_t command, int *status)
{
    for (;;) {
        int ended = 0;
        pid_t pid = waitpid(-1, &ended, WNOHANG);
        if (pid <= 0)
            return pid == 0;
        if (pid == command)
            *status = vercd_spawn_status(ended);
    }
}

/* Has the kernel kill this process's group once the other end of the pipe closes, which covers a
 * supervisor that is killed together with its daemon. Leaves no other descriptor from first on. */
static void tether(int end, int first)
{
    dup2(end, TETHER_FD);
    for (int fd = first; fd < TETHER_FD; fd++)
        close(fd);
    closefrom(TETHER_FD + 1);
    fcntl(TETHER_FD, F_SETOWN, -getpid());
    fcntl(TETHER_FD, F_SETSIG, SIGKILL);
    fcntl(TETHER_FD, F_SETFL, O_ASYNC);
}

static int supervise(char **argv)
{
    sigset_t watched, none;
    sigemptyset(&none);
    sigemptyset(&watched);
    for (const int *number = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *number; number++)
        sigaddset(&watched, *number);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    vercd_autofd int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    int ends[2] = {-1, -1};
    bool is_ready = signals >= 0 && pipe(ends) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    /* Not posix_spawn: its child would count all of this process's memory as its own peak. */
    pid_t command = is_ready ? fork() : -1;
    if (command == 0) {
        sigprocmask(SIG_SETMASK, &none, NULL);
        setsid();
        tether(ends[0], VERCD_REPORT_FD);
        /* No environment: the daemon's may hold keys. */
        execve(argv[0], argv, (char *[]){NULL});
    }
    if (command <= 0) {
        perror(argv[0]);
        _exit(127);
    }

    VercdReport report = {.status = -1};
    struct pollfd events[] = {{signals, POLLIN}, {VERCD_LIFELINE_FD, POLLIN}};
    for (bool ending = false; reap(command, &report.status);) {
        /* After a command that ended by itself, its sandbox takes a moment to follow. */
        int patience = ending ? 2 : report.status >= 0 ? 50 : -1;
        bool idle = poll(events, ending ? 1 : 2, patience) == 0;
        struct signalfd_siginfo info;
        while (read(signals, &info, sizeof info) > 0)
            ending |= info.ssi_signo != SIGCHLD;
        ending |= events[1].revents != 0 || idle;
        /* The children of those that die become ours, and are next. */
        if (ending && idle) {
            vercd_family_measure(&report.usage);
            vercd_family_kill_children();
        }
    }
    vercd_family_measure(&report.usage);
    return vercd_write_all(VERCD_REPORT_FD, &report, sizeof report) ? 0 : 1;
}

static int become_supervisor(const int *fds)
{
    for (int i = 0; i < VERCD_SUPERVISOR_FDS; i++)
        dup2(fds[i], i);
    closefrom(VERCD_SUPERVISOR_FDS);
    (void)signal(SIGCHLD, SIG_DFL);
    gsize size = 0;
    g_autoptr(GBytes) data = vercd_read_fd(VERCD_ARGUMENTS_FD, "the arguments", SIZE_MAX, NULL);
    char *text = data ? (char *)g_bytes_get_data(data, &size) : NULL;
    g_autoptr(GPtrArray) argv = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (gsize at = 0; at < size; at += strlen(text + at) + 1)
        g_ptr_array_add(argv, text + at);
    return argv->len > 0 ? supervise((char **)argv->pdata) : 1;
}

/* Keeps nothing of the daemon's: not its terminal, its folder, its signal settings or its files. */
static void leave_daemon(int socket)
{
    setsid();
    prctl(PR_SET_NAME, "vercd-supervise");
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, number == SIGCHLD ? SIG_IGN : SIG_DFL);
    dup2(socket, NURSERY_FD);
    int nothing = open("/dev/null", O_RDWR);
    for (int i = 0; i < NURSERY_FD; i++)
        dup2(nothing, i);
    closefrom(NURSERY_FD + 1);
    if (chdir("/") != 0)
        _exit(1);
}

/* Until the daemon closes its end. */
static void run_nursery(void)
{
    for (;;) {
        Parcel parcel = {0};
        struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                                 .msg_iovlen = 1,
                                 .msg_control = &parcel,
                                 .msg_controllen = sizeof parcel};
        if (TEMP_FAILURE_RETRY(recvmsg(NURSERY_FD, &message, 0)) <= 0)
            return;
        int fds[VERCD_SUPERVISOR_FDS];
        memcpy(fds, CMSG_DATA(&parcel.header), sizeof fds);
        if (parcel.header.cmsg_len == CMSG_LEN(sizeof fds) && fork() == 0)
            _exit(become_supervisor(fds));
        closefrom(NURSERY_FD + 1);
    }
}

VercdNursery *vercd_nursery_new(GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    vercd_autofd int ours = ends[0], theirs = ends[1];
    if (pid < 0)
        return vercd_fail_errno_null(error, "cannot start the process that runs builds");
    if (pid == 0) {
        leave_daemon(theirs);
        run_nursery();
        _exit(0);
    }
    return g_memdup2(&(VercdNursery){pid, g_steal_fd(&ours)}, sizeof(VercdNursery));
}

void vercd_nursery_free(VercdNursery *self)
{
    vercd_close(&self->socket);
    vercd_spawn_wait(self->pid);
    g_free(self);
}

bool vercd_nursery_start(VercdNursery *self, const int fds[VERCD_SUPERVISOR_FDS], GError **error)
{
    Parcel parcel = {.room = {0}};
    parcel.header =
        (struct cmsghdr){CMSG_LEN(sizeof(int[VERCD_SUPERVISOR_FDS])), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&parcel.header), fds, sizeof(int[VERCD_SUPERVISOR_FDS]));
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &parcel,
                             .msg_controllen = sizeof parcel};
    return TEMP_FAILURE_RETRY(sendmsg(self->socket, &message, MSG_NOSIGNAL)) == 1 ||
           vercd_fail(error, VERCD_ERROR_FAILED,
                      "the process that runs builds is gone (%s); run 'vercd stop', and try again",
                      g_strerror(errno));
}
