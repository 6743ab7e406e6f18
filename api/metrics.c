#include "api/metrics.h"

static void begin(GString *out, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP vercd_%s %s\n# TYPE vercd_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void add(GString *out, const char *name, uint64_t value, const char *help)
{
    begin(out, name, help);
    g_string_append_printf(out, "vercd_%s %" G_GUINT64_FORMAT "\n", name, value);
}

/* Labels come from values alone, so none is text from the store. */
static void add_counts(GString *out, const char *name, const json_t *counts, const char *key,
                       const char *const *values, const char *help)
{
    begin(out, name, help);
    for (; *values; values++)
        g_string_append_printf(out, "vercd_%s{%s=\"%s\"} %" G_GINT64_FORMAT "\n", name, key,
                               *values, vercd_json_int(counts, *values));
}

static void add_cache_and_reads(GString *out, VercdDaemon *daemon)
{
    VercdDiskUsage usage = vercd_disk_usage(daemon->disk);
    add(out, "cache_capacity_bytes", usage.capacity, "The most that the cache may hold.");
    add(out, "cache_used_bytes", usage.used, "What the cache holds.");
    add(out, "cache_pinned_bytes", usage.pinned, "The part of it that is pinned.");
    VercdCacheCounts counts = vercd_cache_counts(daemon->cache);
    add(out, "cache_fetched_bytes_total", counts.fetched, "Fetched from stores, ahead or not.");
    add(out, "cache_fetches_total", counts.requests, "Requests that fetched them.");
    add(out, "read_bytes_total", counts.read + counts.in_place,
        "Read, but for what the kernel had cached.");
    add(out, "read_missed_bytes_total", counts.missed, "The part that had to wait for a store.");
    g_autoptr(json_t) mount = vercd_daemon_describe_mount(daemon);
    add(out, "mounted", json_object_size(mount) > 0, "1 while there is a mount.");
    add(out, "readers_waiting", (uint64_t)vercd_json_int(mount, "waiting_readers"),
        "Readers of the mount that wait for a build.");
}

static void add_jobs(GString *out, VercdDaemon *daemon)
{
    g_autoptr(GPtrArray) jobs = vercd_scheduler_jobs(daemon->scheduler);
    g_autoptr(json_t) phases = json_object();
    for (guint i = 0; i < jobs->len; i++) {
        g_autoptr(json_t) status = vercd_job_status(jobs->pdata[i]);
        const char *phase = vercd_json_text(status, "phase");
        vercd_json_set_int(phases, phase, vercd_json_int(phases, phase) + 1);
    }
    add_counts(out, "builds", phases, "phase",
               VERCD_KEYS("waiting", "queued", "following", "building"),
               "Builds that this machine runs or waits for.");
    add(out, "build_slots", vercd_slots_jobs(vercd_scheduler_slots(daemon->scheduler)),
        "Builds that may run here at once.");
}

GBytes *vercd_metrics_report(VercdDaemon *daemon, GError **error)
{
    VercdMeta *meta = daemon->workshop.meta;
    g_autoptr(VercdChanges) view = vercd_changes_new(vercd_meta_catalog(meta));
    const json_t *events = vercd_changes_get(view, VERCD_TABLE_STATE, "events");
    if (!vercd_changes_check(view, error))
        return NULL;
    GString *out = g_string_new(NULL);
    add_cache_and_reads(out, daemon);
    add_jobs(out, daemon);
    add_counts(out, "store_build_events_total", events, "event",
               VERCD_KEYS("started", "built", "failed", "aborted"),
               "Builds on all machines, as far as this one has read the log.");
    add(out, "store_log_entries", vercd_meta_tip(meta).number, "Entries of the log read so far.");
    add(out, "store_up", vercd_meta_check_health(meta, NULL), "1 if the log was last readable.");
    return g_string_free_to_bytes(out);
}
