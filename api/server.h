/* api/server.h: HTTP on the daemon's socket, and on TCP if asked; see docs/api.md. The reply is the
 * result, or {"error": {"code", "message"}}. A client that accepts application/x-ndjson gets the
 * events of base/progress.h as they happen, a line each, and then {"result": ...} or the error. */
#pragma once
#include "api/daemon.h"
#include "api/door.h"

#define VERCD_STREAM_TYPE "application/x-ndjson"
/* A path and query of this length always fit. */
#define VERCD_TARGET_LIMIT ((size_t)32 << 10)

/* Takes listener, a unix socket: whoever reaches it may do all. */
VercdServer *vercd_server_start(VercdDaemon *daemon, int listener, GError **error);
/* Listens on TCP too, until it stops. The door is borrowed. Thread-safe. */
const VercdDoor *vercd_server_listen(VercdServer *self, const VercdListen *wanted, GError **error);
/* The same for the page, on loopback. Port 0 is any; a door that is open already is used again. */
const VercdDoor *vercd_server_open_page(VercdServer *self, unsigned port, GError **error);
/* The OpenAPI document, borrowed. */
const json_t *vercd_server_document(const VercdServer *self);
/* Cancels the calls under way, waits for them, and frees self. */
void vercd_server_stop(VercdServer *self);
