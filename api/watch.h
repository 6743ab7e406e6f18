/* api/watch.h: waiting for jobs on behalf of a client, and telling it how they go. */
#pragma once
#include "builders/job.h"

/* Returns once every job has ended, with the first failure among them; *failed gets that job's
 * version. The jobs are in plan order. If the client leaves, they go on. */
bool vercd_watch_jobs(VercdMeta *meta, const GPtrArray *jobs, VercdProgress *progress,
                      const char **failed, GError **error);
