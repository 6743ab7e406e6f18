/* api/server.h: HTTP on the daemon's socket. Arguments are the query and a JSON body, merged. The
 * reply is the result, or {"error": {"code", "message"}}. A client that accepts
 * application/x-ndjson gets the events of base/progress.h as they happen, a line each, and then
 * {"result": ...} or the error. */
#pragma once
#include "api/daemon.h"

#define VERCD_STREAM_TYPE "application/x-ndjson"

typedef struct VercdServer VercdServer;

/* Takes listener. */
VercdServer *vercd_server_start(VercdDaemon *daemon, int listener, GError **error);
/* Cancels the calls under way, waits for them, and frees self. */
void vercd_server_stop(VercdServer *self);
