/* fs/channel.h: the connection to the kernel, and the threads that listen to it. */
#pragma once
#include "fs/stalls.h"

/* Mounts folder. Requests wait until vercd_channel_listen. */
VercdChannel *vercd_channel_open(const char *folder, const char *subtype, bool allow_other,
                                 void *data, GError **error);
void vercd_channel_listen(VercdChannel *self);
struct fuse_session *vercd_channel_session(VercdChannel *self);
VercdStalls *vercd_channel_stalls(VercdChannel *self);
/* The kernel's number for the request that this thread has just been handed. */
uint64_t vercd_channel_current_request(void);
/* Waits for the requests that are being handled, and takes no more. */
void vercd_channel_stop(VercdChannel *self);
/* Unmounts, once every request that was taken has been answered. */
void vercd_channel_close(VercdChannel *self);
