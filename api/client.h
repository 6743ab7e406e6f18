/* api/client.h: calling the daemon of a home. */
#pragma once
#include "base/progress.h"
#include "base/settings.h"

/* The flag that tells `vercd serve` that a command started it, and waits on descriptor 3. */
#define VERCD_ON_DEMAND_FLAG "on-demand"

/* Gives the identity of the running daemon. VERCD_ERROR_NOT_FOUND if there is none. */
json_t *vercd_client_find(const VercdSettings *settings, GError **error);
/* Finds or starts the daemon, checks that it is the one that the settings ask for, and gives it the
 * --jobs and --cache-size that they name. */
json_t *vercd_client_ensure(const VercdSettings *settings, GError **error);
/* Returns once the daemon has exited. */
bool vercd_client_stop(const VercdSettings *settings, GError **error);

/* arguments may be NULL. sink, which may be NULL too, gets the events, and can end the call. */
json_t *vercd_client_call(const VercdSettings *settings, const char *method, const char *path,
                          const json_t *arguments, VercdProgressSink sink, void *data,
                          GError **error);
