#include "builders/supervise.h"

#include "base/io.h"
#include "base/spawn.h"
#include "base/sync.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

typedef struct {
    int fds[VERCD_SUPERVISOR_FDS]; /* the supervisor's */
    int output, report, lifeline;
} Channels;

static void close_channels(Channels *self)
{
    for (int i = 0; i < VERCD_SUPERVISOR_FDS; i++)
        vercd_close(&self->fds[i]);
    vercd_close(&self->output);
    vercd_close(&self->report);
    vercd_close(&self->lifeline);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Channels, close_channels)

static bool open_channels(Channels *self, const VercdCommand *command, GError **error)
{
    int output[2] = {-1, -1}, report[2] = {-1, -1}, lifeline[2] = {-1, -1};
    bool opened = pipe2(output, O_CLOEXEC) == 0 && pipe2(report, O_CLOEXEC) == 0 &&
                  pipe2(lifeline, O_CLOEXEC) == 0;
    g_autoptr(GString) arguments = g_string_new(NULL);
    for (const char *const *word = command->argv; *word; word++)
        g_string_append_c(g_string_append(arguments, *word), '\0');
    *self = (Channels){
        {[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC),
         [STDOUT_FILENO] = output[1],
         [STDERR_FILENO] = command->errors_apart ? vercd_memory_file(NULL, 0, NULL)
                                                 : fcntl(output[1], F_DUPFD_CLOEXEC, 0),
         [VERCD_SCRIPT_FD] = vercd_memory_file(command->script, strlen(command->script), NULL),
         [VERCD_STARTED_FD] = vercd_memory_file(NULL, 0, NULL),
         [VERCD_REPORT_FD] = report[1],
         [VERCD_LIFELINE_FD] = lifeline[0],
         [VERCD_ARGUMENTS_FD] = vercd_memory_file(arguments->str, arguments->len, NULL)},
        output[0],
        report[0],
        lifeline[1]};
    for (int i = 0; i < VERCD_SUPERVISOR_FDS; i++)
        opened &= self->fds[i] >= 0;
    return opened || vercd_fail_errno(error, "cannot set up a process");
}

/* Passes on what the command prints until the supervisor reports, and ends it when it is due. The
 * end of the output is no sign: a process outside the build may have been handed that pipe. */
static void relay(Channels *channels, const VercdCommand *command, VercdEnding *ending)
{
    double deadline = vercd_now() + command->timeout;
    char chunk[16384];
    for (size_t kept = 0, printed = 0;;) {
        bool has_reported = poll(&(struct pollfd){channels->report, POLLIN, 0}, 1, 0) > 0;
        struct pollfd events[] = {{channels->output, POLLIN}, {channels->report, POLLIN}};
        poll(events, G_N_ELEMENTS(events), 100);
        ssize_t count =
            events[0].revents ? TEMP_FAILURE_RETRY(read(channels->output, chunk, sizeof chunk)) : 0;
        if (count <= 0 && has_reported)
            return;
        if (count > 0) {
            size_t room = MIN((size_t)count, sizeof ending->complaint - 1 - kept);
            memcpy(ending->complaint + kept, chunk, room);
            kept += room;
            printed += count;
            command->output(chunk, count, command->data);
        }
        ending->timed_out |= !has_reported && command->timeout > 0 && vercd_now() > deadline;
        off_t errors = command->errors_apart ? lseek(channels->fds[STDERR_FILENO], 0, SEEK_CUR) : 0;
        ending->timed_out |= command->output_limit > 0 && printed + errors > command->output_limit;
        if (ending->timed_out || !vercd_progress_add(command->progress, 0, NULL))
            vercd_close(&channels->lifeline);
    }
}

bool vercd_supervise(VercdNursery *nursery, const VercdCommand *command, VercdEnding *ending,
                     GError **error)
{
    *ending = (VercdEnding){0};
    g_auto(Channels) channels;
    if (!open_channels(&channels, command, error) ||
        !vercd_nursery_start(nursery, channels.fds, error))
        return false;
    vercd_close(&channels.fds[VERCD_REPORT_FD]);
    relay(&channels, command, ending);

    if (command->errors_apart) {
        memset(ending->complaint, 0, sizeof ending->complaint);
        vercd_pread_all(channels.fds[STDERR_FILENO], ending->complaint,
                        sizeof ending->complaint - 1, 0);
    }
    g_strstrip(ending->complaint);
    VercdReport report;
    if (TEMP_FAILURE_RETRY(read(channels.report, &report, sizeof report)) != sizeof report)
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "the process that watched over the command was killed");
    ending->started = vercd_pread_all(channels.fds[VERCD_STARTED_FD], &(char){0}, 1, 0) == 1;
    ending->status = report.status;
    ending->cpu_seconds = report.usage.cpu_seconds;
    ending->peak_memory = report.usage.peak_memory;
    return vercd_progress_add(command->progress, 0, error);
}
