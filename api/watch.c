#include "api/watch.h"

#include "base/text.h"
#include "meta/version.h"

#define LOOK_SECONDS 0.1
#define TO_GO_ON "run the command again to go on, with VERCD_STATE as it was left"

static bool is_empty(VercdMeta *meta, const json_t *version)
{
    g_autoptr(json_t) tree = vercd_catalog_get(vercd_meta_catalog(meta), VERCD_TABLE_TREES,
                                               vercd_json_text(version, "tree"), NULL);
    return tree != NULL && vercd_json_int(tree, "files") == 0;
}

static void report_end(VercdMeta *meta, VercdJob *job, VercdProgress *progress)
{
    const char *ref = vercd_job_version(job);
    g_autoptr(json_t) version = vercd_version_get(meta, ref, NULL);
    const json_t *build = json_object_get(version, "build");
    if (vercd_version_has_ended(version))
        vercd_progress_note(progress, "%s %s", ref,
                            vercd_json_is(version, "state", "failed") ? "failed" : "was aborted");
    else if (vercd_version_is_built(version) && vercd_json_string(version, "reused_from"))
        vercd_progress_note(progress, "%s shares the result of %s", ref,
                            vercd_json_text(version, "reused_from"));
    else if (vercd_version_is_built(version))
        vercd_progress_note(
            progress, "built %s in %s", ref,
            vercd_format_duration(CLAMP(vercd_json_number(build, "seconds"), 0, 1e9)).text);
    if (vercd_version_is_built(version) && is_empty(meta, version))
        vercd_progress_note(progress,
                            "warning: %s has no files; only what its command writes into "
                            "$VERCD_OUT is kept",
                            ref);
}

/* Shows the job that is furthest along. */
static void report_state(const GPtrArray *waiting, guint total, VercdProgress *progress)
{
    g_autoptr(json_t) shown = NULL;
    for (guint i = 0; i < waiting->len && !vercd_json_is(shown, "phase", "building"); i++) {
        g_autoptr(json_t) status = vercd_job_status(waiting->pdata[i]);
        if (shown == NULL || vercd_json_is(status, "phase", "building")) {
            json_decref(shown);
            shown = g_steal_pointer(&status);
        }
    }
    bool is_here = vercd_json_is(shown, "phase", "building");
    vercd_progress_begin(progress, total, "versions", "%s %s", is_here ? "Building" : "Waiting for",
                         vercd_json_text(shown, "ref"));
    bool is_running =
        vercd_json_is(shown, "detail", "running") && *vercd_json_text(shown, "output") != '\0';
    vercd_progress_detail(progress, vercd_json_text(shown, is_running ? "output" : "detail"));
}

bool vercd_watch_jobs(VercdMeta *meta, const GPtrArray *jobs, VercdProgress *progress,
                      const char **failed, GError **error)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    g_ptr_array_extend(waiting, (GPtrArray *)jobs, NULL, NULL);
    while (waiting->len > 0) {
        report_state(waiting, jobs->len, progress);
        if (!vercd_progress_add(progress, jobs->len - waiting->len, NULL))
            return vercd_fail(error, VERCD_ERROR_CANCELLED, "the daemon is stopping; " TO_GO_ON);
        vercd_job_wait(waiting->pdata[0], LOOK_SECONDS);
        guint kept = 0;
        for (guint i = 0; i < waiting->len; i++) {
            if (vercd_job_wait(waiting->pdata[i], 0))
                report_end(meta, waiting->pdata[i], progress);
            else
                waiting->pdata[kept++] = waiting->pdata[i];
        }
        g_ptr_array_set_size(waiting, (gint)kept);
    }
    for (guint i = 0; i < jobs->len; i++) {
        g_autoptr(GError) problem = NULL;
        if (vercd_job_check(jobs->pdata[i], &problem))
            continue;
        *failed = vercd_job_version(jobs->pdata[i]);
        return vercd_error_is(problem, VERCD_ERROR_CANCELLED)
                   ? vercd_fail(error, problem->code, "%s; " TO_GO_ON, problem->message)
                   : vercd_propagate(error, &problem);
    }
    return true;
}
