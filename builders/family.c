#include "builders/family.h"

#include "base/io.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* In /proc/PID/stat, counted from the name's closing bracket. The four times are user and system,
 * of the process and then of the children that it has reaped. */
enum {
    PARENT_FIELD = 2,
    FIRST_TIME_FIELD = 12,
    FIELD_COUNT = 16
};

typedef struct {
    pid_t pid, parent;
    uint64_t ticks;
} Process;

static GArray *list_processes(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Process));
    g_autoptr(GPtrArray) names = vercd_list_folder("/proc", NULL);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        Process process = {(pid_t)g_ascii_strtoll(names->pdata[i], NULL, 10)};
        g_autofree char *stat = vercd_read_proc(process.pid, "stat");
        const char *after_name = stat ? strrchr(stat, ')') : NULL;
        g_auto(GStrv) fields = g_strsplit(after_name ? after_name : "", " ", FIELD_COUNT);
        if (g_strv_length(fields) < FIELD_COUNT)
            continue;
        process.parent = (pid_t)g_ascii_strtoll(fields[PARENT_FIELD], NULL, 10);
        for (int field = FIRST_TIME_FIELD; field < FIELD_COUNT; field++)
            process.ticks += g_ascii_strtoull(fields[field], NULL, 10);
        g_array_append_val(all, process);
    }
    return all;
}

static uint64_t peak_memory_of(pid_t pid)
{
    g_autofree char *status = vercd_read_proc(pid, "status");
    const char *line = status ? strstr(status, "\nVmHWM:") : NULL;
    return line ? g_ascii_strtoull(strchr(line, ':') + 1, NULL, 10) * VERCD_KIB : 0;
}

/* Each process is taken once, since a listing is no snapshot and may hold a circle. */
static void add_living(GArray *all, pid_t parent, VercdUsage *usage)
{
    for (guint i = 0; i < all->len; i++) {
        Process *process = &g_array_index(all, Process, i);
        if (process->parent != parent)
            continue;
        process->parent = 0;
        uint64_t peak = peak_memory_of(process->pid);
        usage->peak_memory = MAX(usage->peak_memory, peak);
        usage->cpu_seconds += (double)process->ticks / (double)sysconf(_SC_CLK_TCK);
        add_living(all, process->pid, usage);
    }
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void vercd_family_measure(VercdUsage *usage)
{
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped);
    VercdUsage now = {seconds_of(reaped.ru_utime) + seconds_of(reaped.ru_stime),
                      (uint64_t)reaped.ru_maxrss * VERCD_KIB};
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0) {
        g_autoptr(GArray) all = list_processes();
        add_living(all, getpid(), &now);
    }
    usage->cpu_seconds = MAX(usage->cpu_seconds, now.cpu_seconds);
    usage->peak_memory = MAX(usage->peak_memory, now.peak_memory);
}

void vercd_family_kill_children(void)
{
    g_autoptr(GArray) all = list_processes();
    pid_t self = getpid();
    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, Process, i).parent == self)
            kill(g_array_index(all, Process, i).pid, SIGKILL);
}
