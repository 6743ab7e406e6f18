#include "builders/supervise.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/sync.h"
#include "builders/family.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* The supervisor's descriptors after the first three. The lifeline is a pipe that the daemon never
 * writes to: its closing, on purpose or by the daemon's death, ends the command. */
enum {
    SCRIPT_FD = 3,
    STARTED_FD,
    REPORT_FD,
    LIFELINE_FD,
    FD_COUNT
};

typedef struct {
    int status;
    VercdUsage usage;
} Report;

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

int vercd_supervisor_main(char **argv)
{
    sigset_t watched, before;
    sigemptyset(&watched);
    for (const int *number = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *number; number++)
        sigaddset(&watched, *number);
    sigprocmask(SIG_BLOCK, &watched, &before);
    vercd_autofd int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    /* Not posix_spawn: its child would count all of this process's memory as its own peak. */
    pid_t command = signals >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 ? fork() : -1;
    if (command == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        setsid();
        closefrom(REPORT_FD);
        execv(argv[0], argv);
    }
    if (command <= 0) {
        perror(argv[0]);
        _exit(127);
    }

    Report report = {.status = -1};
    struct pollfd events[] = {{signals, POLLIN}, {LIFELINE_FD, POLLIN}};
    for (bool ending = false; reap(command, &report.status);) {
        bool idle = poll(events, ending ? 1 : 2, ending || report.status >= 0 ? 2 : -1) == 0;
        struct signalfd_siginfo info;
        while (read(signals, &info, sizeof info) > 0)
            ending |= info.ssi_signo != SIGCHLD;
        ending |= events[1].revents != 0 || report.status >= 0;
        /* The children of those that die become ours, and are next. */
        if (ending && idle) {
            vercd_family_measure(&report.usage);
            vercd_family_kill_children();
        }
    }
    vercd_family_measure(&report.usage);
    return vercd_write_all(REPORT_FD, &report, sizeof report) ? 0 : 1;
}

typedef struct {
    int fds[FD_COUNT]; /* the child's */
    int output, lifeline;
} Channels;

static void close_channels(Channels *self)
{
    for (int i = 0; i < FD_COUNT; i++)
        vercd_close(&self->fds[i]);
    vercd_close(&self->output);
    vercd_close(&self->lifeline);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Channels, close_channels)

static bool open_channels(Channels *self, const VercdCommand *command, GError **error)
{
    int output[2] = {-1, -1}, lifeline[2] = {-1, -1};
    bool piped = pipe2(output, O_CLOEXEC) == 0 && pipe2(lifeline, O_CLOEXEC) == 0;
    *self = (Channels){{-1, output[1],
                        command->errors_apart ? vercd_memory_file(NULL, 0, NULL)
                                              : fcntl(output[1], F_DUPFD_CLOEXEC, 0),
                        vercd_memory_file(command->script, strlen(command->script), NULL),
                        vercd_memory_file(NULL, 0, NULL), vercd_memory_file(NULL, 0, NULL),
                        lifeline[0]},
                       output[0],
                       lifeline[1]};
    for (int i = 1; i < FD_COUNT; i++)
        piped &= self->fds[i] >= 0;
    return piped || vercd_fail_errno(error, "cannot set up a process");
}

/* Passes on what the command prints until the supervisor has exited, and ends it when it is due. */
static void relay(Channels *channels, const VercdCommand *command, pid_t supervisor,
                  VercdEnding *ending)
{
    double deadline = vercd_now() + command->timeout;
    char chunk[16384];
    for (size_t kept = 0;;) {
        /* A process outside the build may have been handed the pipe, and never close it. */
        siginfo_t exited = {0};
        bool ready = poll(&(struct pollfd){channels->output, POLLIN, 0}, 1, 100) > 0;
        ssize_t count = ready ? TEMP_FAILURE_RETRY(read(channels->output, chunk, sizeof chunk)) : 0;
        if (ready ? count <= 0
                  : waitid(P_PID, supervisor, &exited, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                        exited.si_pid != 0 &&
                        poll(&(struct pollfd){channels->output, POLLIN, 0}, 1, 0) <= 0)
            return;
        size_t room = MIN((size_t)count, sizeof ending->complaint - 1 - kept);
        memcpy(ending->complaint + kept, chunk, room);
        kept += room;
        if (count > 0)
            command->output(chunk, count, command->data);
        ending->timed_out |= command->timeout > 0 && vercd_now() > deadline;
        if (ending->timed_out || !vercd_progress_add(command->progress, 0, NULL))
            vercd_close(&channels->lifeline);
    }
}

bool vercd_supervise(const VercdCommand *command, VercdEnding *ending, GError **error)
{
    *ending = (VercdEnding){0};
    g_auto(Channels) channels;
    if (!open_channels(&channels, command, error))
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "/proc/self/exe", VERCD_SUPERVISE_FLAG, NULL);
    g_strv_builder_addv(builder, (const char **)command->argv);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    /* An empty environment: a recipe's own variables must not reach what runs outside its sandbox.
     */
    pid_t supervisor = vercd_spawn(&(VercdSpawn){(const char *const *)argv, (const char *[]){NULL},
                                                 "/", channels.fds, FD_COUNT},
                                   error);
    if (supervisor < 0)
        return false;
    vercd_close(&channels.fds[STDOUT_FILENO]);
    if (!command->errors_apart)
        vercd_close(&channels.fds[STDERR_FILENO]);
    relay(&channels, command, supervisor, ending);
    vercd_spawn_wait(supervisor);

    if (command->errors_apart) {
        memset(ending->complaint, 0, sizeof ending->complaint);
        vercd_pread_all(channels.fds[STDERR_FILENO], ending->complaint,
                        sizeof ending->complaint - 1, 0);
    }
    g_strstrip(ending->complaint);
    Report report;
    if (vercd_pread_all(channels.fds[REPORT_FD], &report, sizeof report, 0) != sizeof report)
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "the process that watched over the command was killed");
    ending->started = vercd_pread_all(channels.fds[STARTED_FD], &(char){0}, 1, 0) == 1;
    ending->status = report.status;
    ending->cpu_seconds = report.usage.cpu_seconds;
    ending->peak_memory = report.usage.peak_memory;
    return vercd_progress_add(command->progress, 0, error);
}
