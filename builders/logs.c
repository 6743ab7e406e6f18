#include "builders/logs.h"

#include "builders/heartbeat.h"
#include "meta/version.h"

#include <fcntl.h>

#define PART (48 * VERCD_KIB)

GBytes *vercd_logs_read(const VercdWorkshop *workshop, const json_t *version, VercdWait wait,
                        GError **error)
{
    if (vercd_json_is(version, "state", "building")) {
        if (wait == VERCD_LOCAL_ONLY)
            return vercd_fail_null(error, VERCD_ERROR_WOULD_FETCH, "the log is on another machine");
        g_auto(VercdBeat) beat = {0};
        return vercd_heartbeat_read(workshop->meta, vercd_json_text(version, "claim"), &beat, error)
                   ? g_steal_pointer(&beat.log_tail)
                   : NULL;
    }
    g_autofree char *path = vercd_journal_path(workshop, version);
    GBytes *left =
        vercd_json_is(version, "state", "registered") ? vercd_journal_digest_file(path) : NULL;
    return left ? left : vercd_version_log(workshop->meta, version, wait, error);
}

static bool send_from_job(VercdJob *job, bool follow, VercdProgress *progress, GError **error)
{
    vercd_autofd int fd = open(vercd_job_log_path(job), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return vercd_fail_errno(error, "cannot read %s", vercd_job_log_path(job));
    uint64_t offset = 0;
    for (bool last = !follow;; last = vercd_job_wait(job, 0.1)) {
        if (!vercd_journal_send(fd, &offset, progress, error))
            return false;
        if (last)
            return true;
    }
}

bool vercd_logs_send(const VercdWorkshop *workshop, VercdScheduler *scheduler,
                     const json_t *version, bool follow, VercdProgress *progress, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(VercdJob) job = vercd_scheduler_find(scheduler, ref);
    if (job == NULL && follow && vercd_json_is(version, "state", "building"))
        vercd_scheduler_want(scheduler, ref, &(VercdAsker){"vercd log", .no_build = true}, &job,
                             NULL);
    if (job != NULL)
        return send_from_job(job, follow, progress, error);

    g_autoptr(json_t) now = vercd_version_get(workshop->meta, ref, error);
    g_autoptr(GBytes) log = now ? vercd_logs_read(workshop, now, VERCD_FETCH, error) : NULL;
    if (log == NULL)
        return false;
    gsize size = 0;
    const char *text = g_bytes_get_data(log, &size);
    for (gsize at = 0; at < size; at += PART)
        vercd_progress_output(progress, text + at, MIN(PART, size - at));
    if (size == 0 && vercd_json_is(now, "state", "registered"))
        vercd_progress_note(
            progress, "%s has no log, since it is not built; 'vercd build %s' builds it", ref, ref);
    else if (size == 0 && vercd_version_is_built(now))
        vercd_progress_note(progress, "%s has no log: no command ran, or it printed nothing", ref);
    return true;
}
