#include "builders/executor.h"

#include "base/spawn.h"
#include "base/text.h"
#include "builders/recipe.h"

#define DEFAULT_JOBS 8
#define JOB_LIMIT 256
#define CALL_SECONDS 60

static const VercdEngine LOCAL = {"local", "this machine", VERCD_KEYS(NULL)};
static const VercdEngine *const ENGINES[] = {&LOCAL, &VERCD_SLURM, &VERCD_KUBERNETES};
static const char *const SHARED_KEYS[] = {"jobs",     "options",    "program",
                                          "pass-env", "no-sandbox", NULL};

/* These say where the store is, and who asks. Keys reach a job only through pass-env. */
static const char *const ADDRESS_VARIABLES[] = {
    "AWS_ENDPOINT_URL",  "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION",
    "VERCD_S3_UNSIGNED", "HADOOP_USER_NAME",    NULL};
/* These name files, which only nodes that share this machine's folders have. */
static const char *const FILE_VARIABLES[] = {"AWS_PROFILE",
                                             "AWS_CONFIG_FILE",
                                             "AWS_SHARED_CREDENTIALS_FILE",
                                             "AWS_CA_BUNDLE",
                                             "VERCD_HDFS_CA_BUNDLE",
                                             "VERCD_HDFS_TOKEN_FILE",
                                             NULL};

bool vercd_executor_is_local(const VercdExecutor *self)
{
    return self->engine == &LOCAL;
}

static bool choose_engine(VercdExecutor *self, GError **error)
{
    self->engine = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(ENGINES); i++)
        if (g_ascii_strcasecmp(vercd_json_text(self->settings, "type"), ENGINES[i]->type) == 0)
            self->engine = ENGINES[i];
    if (self->engine == NULL)
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "it needs a line 'type = local', 'type = slurm' or 'type = kubernetes'");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (self->settings, key, value)
        if (strcmp(key, "type") != 0 && !g_strv_contains(self->engine->keys, key) &&
            (vercd_executor_is_local(self) || !g_strv_contains(SHARED_KEYS, key)))
            return vercd_fail(error, VERCD_ERROR_FAILED,
                              "the type %s has no setting '%s'; docs/clusters.md lists them",
                              self->engine->type, key);
    return true;
}

static bool read_settings(VercdExecutor *self, GError **error)
{
    if (!choose_engine(self, error))
        return false;
    const char *jobs = vercd_json_string(self->settings, "jobs"),
               *options = vercd_json_text(self->settings, "options"),
               *no_sandbox = vercd_json_string(self->settings, "no-sandbox");
    guint64 count = DEFAULT_JOBS;
    if (jobs != NULL && !g_ascii_string_to_unsigned(jobs, 10, 1, JOB_LIMIT, &count, NULL))
        return vercd_fail(error, VERCD_ERROR_FAILED, "jobs is '%s'; write a number from 1 to %d",
                          jobs, JOB_LIMIT);
    self->jobs = (unsigned)count;
    /* An ordinary container may make no namespaces. */
    self->no_sandbox = self->engine->needs_image || self->workshop->no_sandbox;
    if (no_sandbox != NULL && !vercd_parse_bool(no_sandbox, &self->no_sandbox, NULL))
        return vercd_fail(error, VERCD_ERROR_FAILED, "no-sandbox is '%s'; write true or false",
                          no_sandbox);
    return *options == '\0' || g_shell_parse_argv(options, NULL, &self->options, NULL) ||
           vercd_fail(error, VERCD_ERROR_FAILED, "options has a quote that is not closed");
}

static bool configure(VercdExecutor *self, const char *name, GError **error)
{
    g_autofree char *path = vercd_settings_file(self->workshop->settings);
    g_autoptr(GError) problem = NULL;
    self->settings = vercd_settings_executor(self->workshop->settings, name, &problem);
    if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return strcmp(name, LOCAL.type) == 0 ||
               vercd_fail(error, VERCD_ERROR_FAILED,
                          "it runs on the executor '%s', which this machine lacks; add a section "
                          "[executor %s] to %s, with 'type = local' to run it here",
                          name, name, path);
    if (problem != NULL)
        return vercd_fail(error, VERCD_ERROR_FAILED, "%s", problem->message);
    if (read_settings(self, error))
        return true;
    g_prefix_error(error, "%s: [executor %s]: ", path, name);
    return false;
}

/* Both are part of the build key, so a result made without them would be shared wrongly. */
static bool check_fit(const VercdExecutor *self, const json_t *recipe, GError **error)
{
    if (vercd_recipe_nodes(recipe) > 1 && !self->engine->spans_nodes)
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "it needs %d nodes, which %s cannot give; name an 'executor' whose type "
                          "is slurm",
                          vercd_recipe_nodes(recipe), self->engine->title);
    if (vercd_json_string(recipe, "image") != NULL && vercd_executor_is_local(self))
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "it runs in the image %s, and a local executor runs no images; name an "
                          "'executor' on a cluster, or remove 'image'",
                          vercd_json_text(recipe, "image"));
    return true;
}

VercdExecutor *vercd_executor_open(const VercdWorkshop *workshop, const json_t *recipe,
                                   GError **error)
{
    g_autoptr(VercdExecutor) self = g_new(VercdExecutor, 1);
    *self = (VercdExecutor){&LOCAL, workshop};
    const char *name = vercd_json_string(recipe, "executor");
    return workshop->ticket != NULL || ((name == NULL || configure(self, name, error)) &&
                                        check_fit(self, recipe, error))
               ? g_steal_pointer(&self)
               : NULL;
}

void vercd_executor_free(VercdExecutor *self)
{
    json_decref(self->settings);
    g_strfreev(self->options);
    g_free(self);
}

static json_t *pick_access(const VercdExecutor *self, bool has_files, GError **error)
{
    g_autoptr(json_t) own = vercd_environment_own(), access = json_object();
    vercd_json_copy(access, own, ADDRESS_VARIABLES);
    if (has_files)
        vercd_json_copy(access, own, FILE_VARIABLES);
    g_auto(GStrv) names = g_strsplit_set(vercd_json_text(self->settings, "pass-env"), " ,\t", -1);
    for (char **name = names; *name; name++)
        if (**name != '\0' && json_object_set(access, *name, json_object_get(own, *name)) != 0)
            return vercd_fail_null(error, VERCD_ERROR_FAILED,
                                   "its executor's pass-env names %s, which the daemon was started "
                                   "without; set it, run 'vercd stop', and try again",
                                   *name);
    return g_steal_pointer(&access);
}

char **vercd_executor_hidden(const VercdWorkshop *workshop)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)workshop->hidden);
    g_auto(GStrv) folders = vercd_settings_of_executors(workshop->settings, "folder");
    for (char **given = folders; *given; given++) {
        g_autofree char *folder = vercd_path_expand_home(*given),
                        *jobs = g_build_filename(folder, "jobs", NULL);
        g_strv_builder_add(all, jobs);
    }
    return g_strv_builder_end(all);
}

json_t *vercd_executor_ticket(const VercdExecutor *self, const char *task, const json_t *version,
                              const json_t *recipe, const json_t *terms, GError **error)
{
    const VercdWorkshop *workshop = self->workshop;
    bool has_files = !self->engine->needs_image && vercd_json_string(recipe, "image") == NULL;
    json_t *access = pick_access(self, has_files, error);
    if (access == NULL)
        return NULL;
    g_autofree char *list = g_build_filename(workshop->settings->config_folder, "clusters", NULL),
                    *clusters = vercd_read_text(list);
    json_t *ticket = json_pack(
        "{ss ss sf sb so ss ss ss}", "store", workshop->settings->store, "store_id",
        vercd_meta_tip(workshop->meta).store.text, "claim_timeout", workshop->claim_timeout,
        "no_sandbox", self->no_sandbox, "access", access, "ref", vercd_json_text(version, "ref"),
        "recipe", vercd_trust_key(version), "task", task);
    vercd_json_set_string(ticket, "clusters", clusters);
    json_object_set_new(ticket, "hidden", json_array());
    /* A container under Slurm often has the user's home. */
    g_auto(GStrv) hidden = vercd_executor_hidden(workshop);
    for (char **folder = hidden; !self->engine->needs_image && *folder; folder++)
        json_array_append_new(json_object_get(ticket, "hidden"), vercd_json_message(*folder));
    vercd_json_copy(ticket, terms, VERCD_KEYS("secrets", has_files ? "tools" : NULL, "checkout"));
    return ticket;
}

VercdHex vercd_ticket_beat(const json_t *ticket, int64_t share)
{
    g_autoptr(json_t) place = json_pack("[sI]", vercd_json_text(ticket, "name"), (json_int_t)share);
    VercdHex id = vercd_json_digest(place);
    id.text[32] = '\0';
    return id;
}

GBytes *vercd_executor_call(const GPtrArray *argv, const char *const *env, const json_t *input,
                            GError **error)
{
    g_autoptr(GBytes) bytes = input ? vercd_json_encode(input) : NULL;
    return vercd_spawn_exchange((const char *const *)argv->pdata, env, NULL, bytes, CALL_SECONDS,
                                error);
}

void vercd_argv_add(GPtrArray *argv, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_ptr_array_add(argv, g_strdup_vprintf(format, args));
    va_end(args);
}

GPtrArray *vercd_argv_new(const char *const *words, char *const *more)
{
    GPtrArray *argv = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    for (; *words; words++)
        g_ptr_array_add(argv, g_strdup(*words));
    for (; more != NULL && *more; more++)
        g_ptr_array_add(argv, g_strdup(*more));
    return argv;
}
