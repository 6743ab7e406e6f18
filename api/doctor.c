#include "api/doctor.h"

#include "api/client.h"
#include "api/home.h"
#include "base/spawn.h"
#include "base/text.h"
#include "builders/bench.h"
#include "fs/fs.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LOW_DISK VERCD_GIB

typedef struct {
    const VercdSettings *settings;
    const char *scratch;
    VercdStore *store; /* set once it has answered */
} Patient;

static char *check_fuse(Patient *self, GError **error)
{
    g_autofree char *folder = g_build_filename(self->scratch, "mount", NULL);
    return vercd_fs_try(folder, error) ? g_strdup("a test mount worked") : NULL;
}

static void ignore_output(const char *text, size_t size, void *data)
{
}

static char *check_sandbox(Patient *self, GError **error)
{
    g_autoptr(VercdNursery) nursery = vercd_nursery_new(error);
    if (nursery == NULL)
        return NULL;
    g_autoptr(VercdWork) janitor = vercd_work_new("janitor", 1);
    VercdWorkshop workshop = {.nursery = nursery,
                              .janitor = janitor,
                              .settings = self->settings,
                              .folder = self->scratch,
                              .hidden = (const char *[]){self->scratch, NULL},
                              .no_sandbox = self->settings->no_sandbox};
    g_autoptr(json_t) empty = json_object();
    g_autoptr(VercdBench) bench = vercd_bench_new(&workshop, empty, empty, error);
    VercdEnding ending;
    if (bench == NULL ||
        !vercd_bench_run(bench, "true", (VercdCommand){.timeout = 30, .output = ignore_output},
                         &ending, error))
        return NULL;
    if (ending.status != 0)
        return vercd_fail_null(error, VERCD_ERROR_FAILED,
                               "a test command failed: %s; see that /bin/bash works",
                               ending.complaint);
    return g_strdup(workshop.no_sandbox ? "turned off by no-sandbox: recipes see all that you can"
                                        : "a test command ran under bubblewrap");
}

static char *check_git(Patient *self, GError **error)
{
    g_autoptr(GBytes) output =
        vercd_spawn_output((const char *[]){"git", "--version", NULL}, NULL, NULL, 30, NULL);
    return output ? g_strchomp(vercd_text_of(output))
                  : vercd_fail_null(
                        error, VERCD_ERROR_FAILED,
                        "git does not run, and 'vercd register' needs it; run 'apt install git'");
}

static char *check_disk(Patient *self, GError **error)
{
    const char *folder = self->settings->cache_folder;
    struct statvfs disk;
    if (!vercd_make_folder(folder, 0700, error))
        return NULL;
    if (statvfs(folder, &disk) != 0)
        return vercd_fail_errno_null(error, "cannot look at %s", folder);
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (room < LOW_DISK)
        return vercd_fail_null(error, VERCD_ERROR_NO_SPACE,
                               "only %s is free for the cache and builds in %s; free some space, "
                               "or move it with XDG_CACHE_HOME",
                               vercd_format_size(room).text, folder);
    return g_strdup_printf("%s is free in %s", vercd_format_size(room).text, folder);
}

static char *check_credentials(Patient *self, GError **error)
{
    g_autoptr(VercdStore) store = vercd_store_open(self->settings->store, error);
    if (store == NULL)
        return NULL;
    g_autofree char *catalog = vercd_home_catalog_folder(self->settings);
    /* A folder that this home has used and that is gone is an outage, as with an unmounted disk. */
    if (store->is_local && !g_file_test(catalog, G_FILE_TEST_EXISTS) &&
        access(store->url, F_OK) != 0 && errno == ENOENT)
        return g_strdup_printf("%s does not exist yet; the first command creates it", store->url);
    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) header = vercd_store_get(store, "vercd.json", VERCD_MIB, &problem);
    if (header == NULL && !vercd_allow_absent(error, &problem))
        return NULL;
    self->store = g_steal_pointer(&store);
    return g_strdup_printf("%s answers, and lets you read", self->store->url);
}

static char *check_store(Patient *self, GError **error)
{
    if (self->store == NULL)
        return g_strdup("not tried, because of the line above");
    g_autoptr(GError) problem = NULL;
    VercdTip start = {0};
    bool exists = vercd_log_read_header(self->store, &start, &problem);
    if (start.is_replica)
        return g_strdup("a replica, which is read-only");
    if (exists || vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)) {
        g_clear_error(&problem);
        if (vercd_store_probe(self->store, &problem))
            return g_strdup_printf("%s, and it honours create-if-absent",
                                   exists ? "you can write to it"
                                          : "empty, ready for 'vercd init'");
    }
    if (exists && vercd_error_is(problem, VERCD_ERROR_DENIED))
        return g_strdup_printf("read-only for you; to register or build, get write access (%s)",
                               problem->message);
    vercd_propagate(error, &problem);
    return NULL;
}

static char *check_daemon(Patient *self, GError **error)
{
    g_autoptr(json_t) identity = vercd_client_find(self->settings, NULL);
    if (identity == NULL)
        return g_strdup("not running; the next command starts it");
    g_autoptr(json_t) status =
        vercd_home_check_identity(self->settings, identity, error)
            ? vercd_client_call(self->settings, "GET", "/v1/status", NULL, NULL, NULL, error)
            : NULL;
    if (vercd_json_string(status, "store_error") != NULL)
        return vercd_fail_null(
            error, VERCD_ERROR_FAILED,
            "it cannot use the store: %s. If your credentials have changed, run 'vercd stop'",
            vercd_json_text(status, "store_error"));
    return status ? g_strdup_printf("running as pid %d", (int)vercd_json_int(status, "pid")) : NULL;
}

json_t *vercd_doctor_examine(const VercdSettings *settings)
{
    static const struct {
        const char *name;
        char *(*run)(Patient *self, GError **error);
    } CHECKS[] = {
        {"fuse", check_fuse},    {"sandbox", check_sandbox},         {"git", check_git},
        {"disk", check_disk},    {"credentials", check_credentials}, {"store", check_store},
        {"daemon", check_daemon}};
    g_autofree char *name = g_strconcat("vercd-doctor-", vercd_random_hex().text, NULL);
    g_autofree char *given = g_build_filename(g_get_tmp_dir(), name, NULL),
                    *scratch = vercd_path_real(given);
    vercd_make_folder(scratch, 0700, NULL);
    Patient self = {settings, scratch};
    json_t *results = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(CHECKS); i++) {
        g_autoptr(GError) problem = NULL;
        g_autofree char *finding = CHECKS[i].run(&self, &problem);
        json_array_append_new(results,
                              json_pack("{ss sb so}", "check", CHECKS[i].name, "ok",
                                        finding != NULL, "message",
                                        vercd_json_message(problem ? problem->message : finding)));
    }
    g_clear_pointer(&self.store, vercd_store_free);
    vercd_remove_tree(scratch, NULL);
    return results;
}
