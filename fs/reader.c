#include "fs/reader.h"

#include "base/io.h"
#include "base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define FIRST_PTY_MAJOR 136
#define BIT(signal) ((uint64_t)1 << ((signal)-1))

static uint64_t field(const char *status, const char *name, guint base)
{
    g_autofree char *label = g_strdup_printf("\n%s:\t", name);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? g_ascii_strtoull(line + strlen(label), NULL, base) : 0;
}

VercdReader vercd_reader_of(pid_t thread)
{
    g_autofree char *status = vercd_read_proc(thread, "status");
    VercdReader self = {(pid_t)field(status, "Tgid", 10), (pid_t)field(status, "PPid", 10)};
    g_autofree char *name = vercd_read_proc(self.process, "comm");
    g_strlcpy(self.name, name ? g_strchomp(name) : "", sizeof self.name);
    return self;
}

char *vercd_reader_describe(const VercdReader *self)
{
    return self->process ? g_strdup_printf("%s (pid %d)", self->name, self->process)
                         : g_strdup("a reader");
}

char **vercd_reader_arguments(const VercdReader *self)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", self->process);
    g_autoptr(GBytes) data = vercd_read_file(path, 16 * VERCD_MIB, NULL);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    gsize size = 0;
    const char *text = data ? g_bytes_get_data(data, &size) : "";
    for (const char *next = size ? text + strlen(text) + 1 : text; next < text + size;
         next += strlen(next) + 1)
        g_strv_builder_add(arguments, next);
    return g_strv_builder_end(arguments);
}

bool vercd_reader_is_build(const VercdReader *self)
{
    pid_t daemon = getpid(), ancestor = self->parent;
    for (int steps = 0; ancestor > 1 && ancestor != daemon && steps < 4096; steps++) {
        g_autofree char *status = vercd_read_proc(ancestor, "status");
        ancestor = (pid_t)field(status, "PPid", 10);
    }
    /* As process 1 of a container, the daemon is the ancestor of every orphan. */
    return ancestor == daemon && daemon != 1;
}

/* Its standard error if that is a terminal, or else the terminal that controls it. */
static char *find_terminal(pid_t process)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/2", process);
    g_autofree char *target = g_file_read_link(link, NULL);
    if (target != NULL &&
        g_regex_match_simple("^/dev/(pts/|tty)[A-Z]*[0-9]+$", target, G_REGEX_RAW, 0))
        return g_steal_pointer(&link);
    g_autofree char *stat = vercd_read_proc(process, "stat");
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(after_name ? after_name : "", " ", 7);
    dev_t device = g_strv_length(fields) == 7 ? g_ascii_strtoull(fields[5], NULL, 10) : 0;
    return major(device) == FIRST_PTY_MAJOR
               ? g_strdup_printf("/proc/%d/root/dev/pts/%u", process, minor(device))
               : NULL;
}

void vercd_reader_tell(const VercdReader *self, const char *text)
{
    g_autofree char *terminal = self->process ? find_terminal(self->process) : NULL;
    /* Looked at before it is opened, since the reader can put anything in its place. */
    vercd_autofd int place = terminal ? open(terminal, O_PATH | O_CLOEXEC) : -1;
    struct stat status;
    if (place < 0 || fstat(place, &status) != 0 || !S_ISCHR(status.st_mode))
        return;
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", place);
    vercd_autofd int fd = open(again, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    g_autofree char *safe = g_strdelimit(vercd_printable(text), "\n", ' ');
    g_autofree char *line = g_strdup_printf("vercd: %s\n", safe);
    if (fd >= 0 && isatty(fd))
        vercd_write_all(fd, line, strlen(line));
}

/* Whether a signal is pending that kills, or one of `ending`. */
static bool is_signalled(const char *status, uint64_t ending)
{
    const uint64_t never_fatal = BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH) |
                                 BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU);
    uint64_t pending = (field(status, "SigPnd", 16) | field(status, "ShdPnd", 16)) &
                       ~field(status, "SigBlk", 16) & ~field(status, "SigIgn", 16);
    return (pending & (ending | ~(never_fatal | field(status, "SigCgt", 16)))) != 0;
}

bool vercd_reader_must_stop(pid_t thread)
{
    g_autofree char *status = vercd_read_proc(thread, "status");
    return status == NULL ||
           is_signalled(status, BIT(SIGINT) | BIT(SIGTERM) | BIT(SIGHUP) | BIT(SIGQUIT));
}

bool vercd_reader_is_dying(pid_t thread)
{
    g_autofree char *status = vercd_read_proc(thread, "status");
    return is_signalled(status, 0);
}
