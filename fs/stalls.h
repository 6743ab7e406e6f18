/* fs/stalls.h: requests that wait for the store. Once the daemon has taken a request, the kernel
 * lets nothing end its reader until it is answered, so one whose reader is being killed is answered
 * here, at once. Its handler runs on, and the kernel drops that second answer. Thread-safe.
 *
 * A reader that catches its signal goes on waiting: to it, EINTR from a lookup could look like an
 * absent file, and from a mapped page it would be SIGBUS. */
#pragma once
#include "fs/internal.h"

typedef struct VercdStalls VercdStalls;

VercdStalls *vercd_stalls_new(struct fuse_session *session);
void vercd_stalls_free(VercdStalls *self);

/* Call before anything can answer the request. Its handler must use nothing that the kernel
 * releases with the reader, such as a listing's snapshot. */
void vercd_stalls_add(VercdStalls *self, const Request *request);
void vercd_stalls_remove(VercdStalls *self, const Request *request);

/* The kernel lets readers of one name or page ask only in turn, so each would wait out a deadline
 * of its own. Instead, those that come straight after a request that waited in vain share its fate.
 */
void vercd_stalls_note_timeout(VercdStalls *self, const Request *request);
bool vercd_stalls_follows_timeout(VercdStalls *self, const Request *request);
