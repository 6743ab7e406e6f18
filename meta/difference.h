/* meta/difference.h: the files that differ between two trees. Folders with equal ids are not read,
 * so the cost follows the difference. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/node.h"

/* A stored tree, or a sealed one in memory. With neither, an empty one. */
typedef struct {
    VercdTree *tree;
    const VercdNode *node;
} VercdSide;

typedef struct {
    VercdEntryType type;
    uint64_t size;
    VercdHash id;
    const char *target;      /* of a symlink */
    const VercdEntry *entry; /* in a stored tree */
} VercdItem;

/* before is NULL for what was added, and after for what was removed. */
typedef bool (*VercdDifferenceVisit)(const char *path, const VercdItem *before,
                                     const VercdItem *after, void *data, GError **error);

/* Visits each file and symlink that differs, in the order of names. A folder is visited, with a
 * last slash, only if it is empty and the other side lacks it. */
bool vercd_difference_walk(VercdSide before, VercdSide after, VercdDifferenceVisit visit,
                           void *data, VercdProgress *progress, GError **error);

/* {"added", "removed", "changed" (counts), "paths": the first `limit` of them, as below}. */
json_t *vercd_difference_list(VercdSide before, VercdSide after, size_t limit,
                              VercdProgress *progress, GError **error);

/* For a walk that adds to what vercd_difference_list gives. */
json_t *vercd_difference_new(void);
/* Counts a difference. Within the limit it also lists it, and returns that, borrowed:
 * {"path", "change": "added", "removed" or "changed", "before", "after"}, the last two as
 * {"type": "file", "executable", "pinned", "symlink" or "folder", "bytes", "target"}. */
json_t *vercd_difference_add(json_t *list, size_t limit, const char *path, const VercdItem *before,
                             const VercdItem *after);
