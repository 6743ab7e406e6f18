/* fs/transient.h: nodes that exist only while the kernel remembers them, and whose names it must
 * look up anew each time. Thread-safe. */
#pragma once
#include "fs/internal.h"

VercdTransients *vercd_transients_new(void);
void vercd_transients_free(VercdTransients *self);
void vercd_transients_forget(VercdTransients *self, fuse_ino_t node, uint64_t lookups);

/* Answers a LOOKUP with a file or symlink that holds content. key stands for that content: a change
 * needs a new node, since the kernel keeps what it has read of the old one. */
bool vercd_transient_reply(const Request *request, uint64_t key, struct stat status,
                           GBytes *content);
/* The content of the node with this key, if the kernel still remembers one. */
GBytes *vercd_transient_recall(const Request *request, uint64_t key);
/* Answers a LOOKUP with a symlink of its own, whose READLINK and GETATTR wait for job. */
bool vercd_transient_reply_placeholder(const Request *request, VercdJob *job);
