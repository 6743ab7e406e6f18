/* The daemon itself: its settings, its mount and its state. */
#include "api/home.h"
#include "api/routes.h"
#include "base/text.h"

#include <signal.h>
#include <unistd.h>

static json_t *get_identity(const VercdCall *call, GError **error)
{
    return vercd_home_identity(call->daemon->settings);
}

static json_t *change_settings(const VercdCall *call, GError **error)
{
    int64_t jobs = vercd_json_int(call->arguments, "jobs"),
            cache_size = vercd_json_int(call->arguments, "cache_size");
    if (jobs > 0)
        vercd_slots_set_jobs(vercd_scheduler_slots(call->daemon->scheduler), MIN(jobs, 4096));
    if (cache_size > 0)
        vercd_disk_resize(call->daemon->disk, cache_size);
    g_autofree const char **urls = vercd_json_strings(json_object_get(call->arguments, "allow"));
    for (const char **url = urls; *url; url++)
        if (!vercd_remotes_allow(call->daemon->workshop.remotes, *url, error))
            return NULL;
    return json_object();
}

static json_t *stop(const VercdCall *call, GError **error)
{
    kill(getpid(), SIGTERM);
    return json_object();
}

static json_t *mount(const VercdCall *call, GError **error)
{
    const char *folder = vercd_json_string(call->arguments, "folder");
    if (!g_path_is_absolute(folder ? folder : vercd_json_text(call->arguments, "default")))
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "give the folder to mount as an absolute path");
    return vercd_call_catch_up(call, error)
               ? vercd_daemon_mount(call->daemon, folder, call->arguments, error)
               : NULL;
}

static json_t *unmount(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) mounted = vercd_daemon_describe_mount(call->daemon);
    const char *named = vercd_json_string(call->arguments, "folder");
    if (named != NULL && json_object_size(mounted) > 0 && !vercd_json_is(mounted, "mount", named))
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                               "this home's mount is %s, not %s; give that, or no folder",
                               vercd_json_text(mounted, "mount"), named);
    g_autofree char *folder = vercd_daemon_unmount(call->daemon);
    return json_pack("{so}", "unmounted", folder ? vercd_json_message(folder) : json_null());
}

static json_t *describe_cache(VercdDaemon *daemon)
{
    VercdDiskUsage usage = vercd_disk_usage(daemon->disk);
    VercdCacheCounts counts = vercd_cache_counts(daemon->cache);
    g_autoptr(GPtrArray) names = vercd_disk_pins(daemon->disk);
    json_t *pins = json_array();
    for (guint i = 0; i < names->len; i++)
        json_array_append_new(pins, vercd_json_message(names->pdata[i]));
    return json_pack("{sI sI sI so sI sI sI so}", "size", (json_int_t)usage.capacity, "used",
                     (json_int_t)usage.used, "pinned", (json_int_t)usage.pinned, "pins", pins,
                     "bytes_read", (json_int_t)counts.read, "bytes_fetched",
                     (json_int_t)counts.fetched, "fetches", (json_int_t)counts.requests, "hit_rate",
                     counts.read > 0 ? json_real(1 - (double)MIN(counts.missed, counts.read) /
                                                         (double)counts.read)
                                     : json_null());
}

/* The jobs here, then the builds elsewhere that nobody here waits for. */
static json_t *describe_builds(VercdDaemon *daemon)
{
    g_autoptr(json_t) builds = json_object();
    g_autoptr(GPtrArray) jobs = vercd_scheduler_jobs(daemon->scheduler);
    for (guint i = 0; i < jobs->len; i++) {
        json_t *status = vercd_job_status(jobs->pdata[i]);
        json_object_del(status, "claim");
        json_object_set_new(builds, vercd_job_version(jobs->pdata[i]), status);
    }
    g_autoptr(json_t) claims =
        vercd_catalog_list(vercd_meta_catalog(daemon->workshop.meta), VERCD_TABLE_CLAIMS, "", NULL);
    size_t index = 0;
    json_t *claim = NULL, *list = json_array(), *build = NULL;
    json_array_foreach (claims, index, claim) {
        const char *ref = vercd_json_text(claim, "version");
        if (json_object_get(builds, ref) == NULL)
            json_object_set_new(
                builds, ref,
                json_pack("{ss ss so sf}", "ref", ref, "phase", "elsewhere", "detail",
                          json_sprintf("%s is building it", vercd_json_text(claim, "by")),
                          "seconds", MAX(vercd_wall_time() - vercd_json_number(claim, "time"), 0)));
    }
    const char *ref = NULL;
    json_object_foreach (builds, ref, build)
        json_array_append(list, build);
    return list;
}

static json_t *get_status(const VercdCall *call, GError **error)
{
    VercdDaemon *daemon = call->daemon;
    g_autoptr(GError) problem = NULL;
    vercd_meta_catch_up(daemon->workshop.meta, &problem);
    VercdTip tip = vercd_meta_tip(daemon->workshop.meta);
    json_t *status = json_pack(
        "{si so sI sb si sb sn so so so}", "pid", getpid(), "store",
        vercd_json_message(daemon->store->url), "log_entries", (json_int_t)tip.number, "replica",
        tip.is_replica, "jobs", vercd_slots_jobs(vercd_scheduler_slots(daemon->scheduler)),
        "sandbox", !daemon->workshop.no_sandbox, "mount", "cache", describe_cache(daemon), "builds",
        describe_builds(daemon), "refusals", vercd_notices_list(daemon->notices));
    vercd_json_set_string(status, "store_error", problem ? problem->message : NULL);
    json_object_update_new(status, vercd_daemon_describe_mount(daemon));
    return status;
}

const VercdRoute VERCD_DAEMON_ROUTES[] = {
    {"GET", "/v1/daemon", get_identity},
    {"PATCH", "/v1/daemon", change_settings},
    {"DELETE", "/v1/daemon", stop},
    {"PUT", "/v1/mount", mount},
    {"DELETE", "/v1/mount", unmount},
    {"GET", "/v1/status", get_status},
    {0},
};
