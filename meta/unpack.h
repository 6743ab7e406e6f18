/* meta/unpack.h: a stored tree as plain files in a folder. */
#pragma once
#include "base/progress.h"
#include "meta/content.h"

/* Writes the tree into folder, which exists and is empty, and checks each file's SHA-256. Progress
 * is counted in bytes. */
bool vercd_unpack(VercdTree *tree, const char *folder, VercdProgress *progress, GError **error);
/* The same for one entry, of any type, which becomes folder/name. */
bool vercd_unpack_entry(VercdTree *tree, const VercdEntry *entry, const char *folder,
                        const char *name, VercdProgress *progress, GError **error);
/* The same for code: also checks that the tree is the one that its id names. */
bool vercd_unpack_verified(VercdTree *tree, const char *id, const char *folder, GError **error);
/* Writes the tree's list for `sha256sum -c` to fd. Pinned files have no known hash. */
bool vercd_unpack_sums(VercdTree *tree, int fd, GError **error);
