/* builders/logs.h: a version's build output, wherever it now is. Thread-safe. */
#pragma once
#include "builders/scheduler.h"

/* For a version with no job here: the stored log, the end of the log of a build on another machine,
 * or what is left of an attempt that this machine had to give up. */
GBytes *vercd_logs_read(const VercdWorkshop *workshop, const json_t *version, VercdWait wait,
                        GError **error);
/* Sends the log to progress. With follow, goes on until a build that is under way has ended. */
bool vercd_logs_send(const VercdWorkshop *workshop, VercdScheduler *scheduler,
                     const json_t *version, bool follow, VercdProgress *progress, GError **error);
