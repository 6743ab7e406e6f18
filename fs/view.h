/* fs/view.h: a built version's files, or any version's code, ready to serve. Thread-safe. */
#pragma once
#include "fs/internal.h"

typedef struct {
    VercdTree *tree;
    fuse_ino_t top;
    int64_t mtime;
    char *path;                 /* within the mount, for messages */
    struct VercdPushes *pushes; /* see fs/push.h */
} VercdView;

/* The view that a NODE_FILE or NODE_CODE lies in. If the version is not built, it fails with
 * VERCD_ERROR_NOT_YET and sets *unbuilt, if that is given, to the version's record. */
VercdView *vercd_view_open(VercdFs *fs, fuse_ino_t node, VercdWait wait, json_t **unbuilt,
                           GError **error);
void vercd_view_unref(VercdView *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdView, vercd_view_unref)
