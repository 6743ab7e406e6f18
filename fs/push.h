/* fs/push.h: putting small files into the kernel's page cache before they are asked for. The first
 * read of a file costs a round trip to the daemon, which is ten times the read itself; so once a
 * pass over many files is seen, each such read brings in its neighbours. Thread-safe. */
#pragma once
#include "fs/view.h"

VercdPusher *vercd_pusher_new(struct fuse_session *session);
/* Waits for the pushes under way, and starts no more. */
void vercd_pusher_stop(VercdPusher *self);
void vercd_pusher_free(VercdPusher *self);
/* Call after serving the start of a file. It does not wait. */
void vercd_pusher_note_read(VercdPusher *self, VercdView *view, const VercdEntry *entry);

/* What has been pushed of one view. */
typedef struct VercdPushes VercdPushes;
VercdPushes *vercd_pushes_new(void);
void vercd_pushes_free(VercdPushes *self);
