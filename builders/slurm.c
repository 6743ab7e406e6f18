/* Slurm, through its commands. Each job has a folder of its own, which the nodes share with this
 * machine, for its script, its ticket and its output. */
#include "base/spawn.h"
#include "base/text.h"
#include "builders/executor.h"
#include "builders/recipe.h"

#include <inttypes.h>

/* The shell outlasts a signal, so that vercd can hand its claim back. The ticket stays then, since
 * the job may be started again. */
static const char SCRIPT[] = "#!/bin/sh\n"
                             "trap : TERM INT\n"
                             "\"$1\" work ticket\n"
                             "status=$?\n"
                             "[ $status -gt 128 ] || rm -f ticket\n"
                             "exit $status\n";

/* Slurm records the submitter's variables with the job, so it is given few. */
static char **plain_environment(void)
{
    g_autoptr(json_t) own = vercd_environment_own(), env = vercd_environment_tools(NULL, own);
    json_object_del(env, "CUDA_VISIBLE_DEVICES");
    vercd_json_copy(env, own, VERCD_KEYS("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"));
    return vercd_environment_list(env);
}

static char *call(const GPtrArray *argv, GError **error)
{
    g_auto(GStrv) env = plain_environment();
    g_autoptr(GBytes) output = vercd_executor_call(argv, (const char *const *)env, NULL, error);
    return output ? vercd_text_of(output) : NULL;
}

static char *shared_path(const VercdExecutor *self, const char *name)
{
    const char *given = vercd_json_string(self->settings, "folder");
    g_autofree char *folder = vercd_path_expand_home(given ? given : self->workshop->folder);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return vercd_path_real(path);
}

static const char *state_of(const char *word)
{
    if (g_strv_contains(VERCD_KEYS("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD",
                                   "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"),
                        word))
        return "pending";
    if (g_strv_contains(VERCD_KEYS("FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL",
                                   "BOOT_FAIL", "DEADLINE", "PREEMPTED", "REVOKED"),
                        word))
        return "failed";
    return strcmp(word, "COMPLETED") == 0 ? "done" : "running";
}

static bool is_alive(const json_t *job)
{
    return vercd_json_is(job, "state", "pending") || vercd_json_is(job, "state", "running");
}

/* Any user can give a job this name, and any working folder, which would then be removed. */
static bool is_own_folder(const char *folder, const char *name, const char *own_jobs)
{
    g_autofree char *start = g_strdup_printf("%s/%s-", own_jobs, name);
    return !strchr(name, '/') && g_str_has_prefix(folder, start) &&
           !strchr(folder + strlen(start), '/');
}

/* Of the jobs of one name, the oldest that is under way counts, or else the newest. */
static void note_job(json_t *jobs, char *const *fields, const char *own_jobs)
{
    const char *state = state_of(fields[2]);
    json_t *job = json_pack("{so ss}", "id", vercd_json_message(fields[0]), "state", state);
    vercd_json_set_string(job, "reason",
                          strcmp(state, "failed") == 0    ? fields[2]
                          : strcmp(state, "pending") == 0 ? fields[3]
                                                          : fields[4]);
    vercd_json_set_string(job, "folder",
                          is_own_folder(fields[5], fields[1], own_jobs) ? fields[5] : NULL);
    if (is_alive(json_object_get(jobs, fields[1])))
        json_decref(job);
    else
        json_object_set_new(jobs, fields[1], job);
}

static json_t *look(const VercdExecutor *self, const char *const *names, GError **error)
{
    g_autofree char *list = g_strjoinv(",", (char **)names), *own_jobs = shared_path(self, "jobs");
    g_autoptr(GPtrArray) argv =
        vercd_argv_new(VERCD_KEYS("squeue", "--noheader", "--all", "--states=all", "--sort=i",
                                  "--format=%i|%j|%T|%r|%N|%Z", "--name", list),
                       NULL);
    g_autofree char *text = call(argv, error);
    if (text == NULL)
        return NULL;
    json_t *jobs = json_object();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "|", 6);
        if (g_strv_length(fields) == 6 && g_ascii_isdigit(*fields[0]))
            note_job(jobs, fields, own_jobs);
    }
    return jobs;
}

static bool remove_job(const VercdExecutor *self, const json_t *job, GError **error)
{
    g_autoptr(GPtrArray) argv =
        vercd_argv_new(VERCD_KEYS("scancel", vercd_json_text(job, "id")), NULL);
    g_autofree char *said = is_alive(job) ? call(argv, error) : g_strdup("");
    const char *folder = vercd_json_string(job, "folder");
    return said != NULL && (folder == NULL || vercd_remove_tree(folder, error));
}

static bool write_file(const char *folder, const char *name, const void *data, size_t size,
                       GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return vercd_replace_file(path, data, size, error);
}

static void add_resources(GPtrArray *argv, const VercdExecutor *self, const json_t *recipe)
{
    const json_t *resources = json_object_get(recipe, "resources");
    double cpus = CLAMP(vercd_json_number(resources, "cpus"), 0, 1e6);
    int64_t memory = vercd_json_int(resources, "memory"), gpus = vercd_json_int(resources, "gpus");
    vercd_argv_add(argv, "--nodes=%d", vercd_recipe_nodes(recipe));
    if (cpus > 0)
        vercd_argv_add(argv, "--cpus-per-task=%d", (int)cpus + ((int)cpus < cpus));
    if (memory > 0)
        vercd_argv_add(argv, "--mem=%" PRIu64 "M", (memory - 1) / VERCD_MIB + 1);
    if (gpus > 0)
        vercd_argv_add(argv, "--gres=gpu:%" PRId64, gpus);
    const char *option = vercd_json_string(self->settings, "image-option");
    if (vercd_json_string(recipe, "image") != NULL)
        vercd_argv_add(argv, "%s=%s", option ? option : "--container",
                       vercd_json_text(recipe, "image"));
}

/* Returns the job's id. Later options win, so the settings' own cannot undo vercd's. */
static char *run_sbatch(const VercdExecutor *self, const VercdOrder *order, const char *folder,
                        GError **error)
{
    g_autoptr(GPtrArray) argv =
        vercd_argv_new(VERCD_KEYS("sbatch", "--requeue", "--dependency=singleton"), self->options);
    for (const char *const *word =
             VERCD_KEYS("--parsable", "--export=ALL", "--ntasks-per-node=1", "--output=output");
         *word; word++)
        vercd_argv_add(argv, "%s", *word);
    vercd_argv_add(argv, "--job-name=%s", order->name);
    vercd_argv_add(argv, "--comment=%s", vercd_json_text(order->recipe, "ref"));
    vercd_argv_add(argv, "--chdir=%s", folder);
    add_resources(argv, self, order->recipe);
    vercd_argv_add(argv, "%s/script", folder);
    const char *program = vercd_json_string(self->settings, "program");
    g_ptr_array_add(argv, program ? vercd_path_expand_home(program) : vercd_own_program());
    char *said = call(argv, error);
    if (said != NULL)
        said[strspn(said, G_CSET_DIGITS)] = '\0';
    return said;
}

static bool submit(const VercdExecutor *self, const VercdOrder *order, GError **error)
{
    g_autofree char *name = g_strdup_printf("jobs/%s-%.8s", order->name, vercd_random_hex().text);
    g_autofree char *folder = shared_path(self, name), *state = shared_path(self, "state");
    g_autofree char *jobs_folder = g_path_get_dirname(folder);
    vercd_json_set_string(order->ticket, "state", state);
    json_array_append_new(json_object_get(order->ticket, "hidden"),
                          vercd_json_message(jobs_folder));
    g_autoptr(GBytes) ticket = vercd_json_encode(order->ticket);
    g_autofree char *id = vercd_make_folder(folder, 0700, error) &&
                                  write_file(folder, "script", SCRIPT, strlen(SCRIPT), error) &&
                                  write_file(folder, "ticket", g_bytes_get_data(ticket, NULL),
                                             g_bytes_get_size(ticket), error)
                              ? run_sbatch(self, order, folder, error)
                              : NULL;
    if (id == NULL) {
        vercd_remove_tree(folder, NULL);
        return false;
    }
    /* Slurm allows a name twice, so whoever came second withdraws. */
    g_autoptr(json_t) jobs = look(self, VERCD_KEYS(order->name), NULL);
    const json_t *first = json_object_get(jobs, order->name);
    g_autoptr(json_t) own = json_pack("{ss ss}", "id", id, "state", "pending");
    vercd_json_set_string(own, "folder", folder);
    return !is_alive(first) || vercd_json_is(first, "id", id) || remove_job(self, own, error);
}

static GBytes *output(const VercdExecutor *self, const json_t *job)
{
    g_autofree char *path = g_build_filename(vercd_json_text(job, "folder"), "output", NULL);
    return vercd_json_string(job, "folder") ? vercd_read_file(path, VERCD_MIB, NULL) : NULL;
}

const VercdEngine VERCD_SLURM = {
    "slurm",
    "Slurm",
    VERCD_KEYS("folder", "image-option"),
    .spans_nodes = true,
    .submit = submit,
    .look = look,
    .remove = remove_job,
    .output = output,
};
