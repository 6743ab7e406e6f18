#include "builders/nodes.h"

#include "base/spawn.h"
#include "base/sync.h"
#include "base/text.h"
#include "builders/recipe.h"
#include "builders/run.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* How long a node has to clean up before Slurm is told to kill what runs there. */
#define FAREWELL_SECONDS 20

typedef struct {
    VercdBench *bench;
    const char *key;
    VercdJournal *journal;
    VercdProgress *progress;
    _Atomic int culprit; /* the rank of the first that failed, or -1 */
} Team;

typedef struct {
    Team *team;
    int rank, status;
    char label[32];
    VercdJournal *journal;
    uint64_t echoed;
} Member;

static void write_output(const char *text, size_t size, void *data)
{
    Member *self = data;
    vercd_journal_write(self->journal, text, size);
    vercd_run_echo(self->journal, &self->echoed, self->label, false, self->team->journal);
}

static void finish(Member *self, int status)
{
    self->status = status;
    if (status != 0)
        atomic_compare_exchange_strong(&self->team->culprit, &(int){-1}, self->rank);
    vercd_journal_flush(self->journal);
    vercd_run_echo(self->journal, &self->echoed, self->label, true, self->team->journal);
}

static bool is_wanted(const json_t *event, void *data)
{
    Team *team = data;
    return team->culprit < 0 && vercd_progress_add(team->progress, 0, NULL);
}

static pid_t start_srun(const Member *self, const int *fds, GError **error)
{
    g_autoptr(json_t) own = vercd_environment_own();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(self->team->bench->workshop->ticket, "access"), name,
                         value)
        json_object_del(own, name);
    g_auto(GStrv) env = vercd_environment_list(own);
    g_autofree char *place = g_strdup_printf("--relative=%d", self->rank),
                    *program = vercd_own_program();
    return vercd_spawn(&(VercdSpawn){VERCD_KEYS("srun", "--quiet", "--nodes=1", "--ntasks=1",
                                                "--unbuffered", place, program, "work"),
                                     (const char *const *)env, NULL, fds, 3},
                       error);
}

static void send_ticket(const Member *self, int fd)
{
    g_autoptr(json_t) ticket = json_deep_copy(self->team->bench->workshop->ticket);
    vercd_json_set_string(ticket, "task", "assist");
    vercd_json_set_string(ticket, "first", g_get_host_name());
    vercd_json_set_string(ticket, "key", self->team->key);
    vercd_json_set_int(ticket, "rank", self->rank);
    g_autoptr(GBytes) line = vercd_json_encode(ticket);
    if (vercd_write_all(fd, g_bytes_get_data(line, NULL), g_bytes_get_size(line)))
        vercd_write_all(fd, "\n", 1);
}

/* A node takes the end of its input as the order to stop. */
static void relay(Member *self, pid_t srun, int *input, int output)
{
    char chunk[16384];
    for (double deadline = G_MAXDOUBLE;;) {
        if (poll(&(struct pollfd){output, POLLIN, 0}, 1, 100) > 0) {
            ssize_t count = TEMP_FAILURE_RETRY(read(output, chunk, sizeof chunk));
            if (count <= 0)
                return;
            write_output(chunk, count, self);
        }
        if (*input >= 0 && !is_wanted(NULL, self->team)) {
            vercd_close(input);
            deadline = vercd_now() + FAREWELL_SECONDS;
        }
        if (vercd_now() > deadline)
            kill(srun, SIGTERM);
    }
}

static void run_elsewhere(void *data)
{
    Member *self = data;
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    g_autoptr(GError) problem = NULL;
    pid_t srun = (pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0) ||
                         vercd_fail_errno(&problem, "cannot run srun")
                     ? start_srun(self, (int[]){in[0], out[1], out[1]}, &problem)
                     : -1;
    vercd_close(&in[0]);
    vercd_close(&out[1]);
    if (srun > 0) {
        send_ticket(self, in[1]);
        relay(self, srun, &in[1], out[0]);
    } else {
        vercd_journal_say(self->journal, "%s", problem->message);
    }
    finish(self, srun > 0 ? vercd_spawn_wait(srun) : 1);
    vercd_close(&in[1]);
    vercd_close(&out[0]);
}

static void set_up(Member *self, Team *team, int rank)
{
    *self = (Member){team, rank};
    g_snprintf(self->label, sizeof self->label, "node %d", rank);
    g_autofree char *path = g_build_filename(team->bench->folder, self->label, NULL);
    self->journal = vercd_journal_new(path);
    vercd_journal_hide(self->journal, json_object_get(team->bench->terms, "secrets"));
}

bool vercd_nodes_run(VercdBench *bench, const char *key, VercdJournal *journal,
                     VercdProgress *progress, VercdEnding *ending, GError **error)
{
    int count = vercd_recipe_nodes(bench->recipe);
    Team team = {bench, key, journal, progress, -1};
    g_autofree Member *members = g_new(Member, count);
    VercdWork *work = vercd_work_new("node", count);
    for (int rank = 0; rank < count; rank++) {
        set_up(&members[rank], &team, rank);
        if (rank > 0)
            vercd_work_push(work, run_elsewhere, &members[rank]);
    }
    g_autoptr(VercdProgress) own = vercd_progress_new(is_wanted, &team);
    g_autoptr(GError) problem = NULL;
    bool ran = vercd_bench_run_recipe(bench, write_output, members, own, ending, &problem);
    finish(members, !ran || ending->status != 0 || ending->timed_out);
    vercd_work_free(work);
    for (int rank = 0; rank < count; rank++)
        vercd_journal_free(members[rank].journal);

    int culprit = team.culprit;
    if (!vercd_progress_add(progress, 0, error))
        return false;
    if (culprit <= 0)
        return ran || vercd_propagate(error, &problem);
    if (members[culprit].status == VERCD_NODE_FAILED)
        return vercd_fail(error, VERCD_ERROR_INVALID, "its command failed on node %d", culprit);
    g_autoptr(GBytes) tail = vercd_journal_tail(journal, 1024, &(uint64_t){0});
    g_autofree char *text = g_strchomp(vercd_text_of(tail));
    return vercd_fail(error, VERCD_ERROR_FAILED, "node %d could not run it; the log ends:\n%s",
                      culprit, text);
}

static void print_output(const char *text, size_t size, void *data)
{
    vercd_write_all(STDOUT_FILENO, text, size);
}

bool vercd_nodes_assist(VercdBench *bench, VercdProgress *progress, GError **error)
{
    vercd_bench_keep_state(bench, vercd_json_string(bench->workshop->ticket, "key"));
    VercdEnding ending;
    return vercd_bench_check_fingerprint(bench, progress, error) &&
           vercd_bench_load_code(bench, error) && vercd_bench_open_inputs(bench, progress, error) &&
           vercd_bench_run_recipe(bench, print_output, NULL, progress, &ending, error) &&
           vercd_bench_close_inputs(bench, error) && vercd_bench_judge(bench, &ending, error);
}
