/* meta/node.h: a tree in memory, on its way into the store. */
#pragma once
#include "meta/tree.h"

/* What a file on disk looked like when it was found. */
typedef struct {
    uint64_t inode, size;
    int64_t modified, changed; /* nanoseconds */
} VercdStamp;

typedef struct VercdNode VercdNode;
struct VercdNode {
    char *name;
    VercdEntryType type;
    uint64_t size;
    VercdHash id;
    GHashTable *children; /* of a folder, by name */
    GPtrArray *sorted;    /* the same in order, while that is known */
    char *target;         /* of a symlink */
    /* A file's content is in one of these four. */
    char *path; /* with stamp, and once it is hashed, checksum */
    GBytes *data;
    GArray *extents;
    VercdPin *pin;
    VercdStamp stamp;
    uint64_t checksum;
};

VercdNode *vercd_node_new(VercdEntryType type);
VercdNode *vercd_node_new_symlink(const char *target);
VercdNode *vercd_node_new_data(VercdEntryType type, GBytes *data);
VercdNode *vercd_node_new_pinned(const VercdPin *pin);
/* A node for a stored entry, which refers to the same bytes. A folder comes back empty. */
VercdNode *vercd_node_new_stored(const VercdEntry *entry);
/* The whole of a stored tree. */
VercdNode *vercd_node_load(VercdTree *tree, GError **error);
void vercd_node_free(VercdNode *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdNode, vercd_node_free)

/* Takes child, and replaces any of that name. */
void vercd_node_set(VercdNode *folder, const char *name, VercdNode *child);
/* Takes child, and makes the folders on the way. A folder that is there already stays. Fails with
 * VERCD_ERROR_INVALID for a path that no file can have, or one that is taken. */
bool vercd_node_insert(VercdNode *top, const char *path, VercdNode *child, GError **error);
/* NULL if there is none. Follows no symlink. */
VercdNode *vercd_node_find(VercdNode *top, const char *path);
/* A reference to the array of a folder's nodes, sorted by name. It is not to be changed. */
GPtrArray *vercd_node_children(const VercdNode *folder);
/* Takes the node at path out of top, and returns it; NULL if there is none. */
VercdNode *vercd_node_detach(VercdNode *top, const char *path);

/* Every node in manifest order, borrowed. If parents is given, it gets each one's parent (guint32).
 */
GPtrArray *vercd_node_flatten(VercdNode *top, GArray *parents);
/* Sets the ids of the folders, once the files have theirs. The top's is the tree's id. */
VercdHash vercd_node_seal(VercdNode *top);
/* Fails with VERCD_ERROR_DAMAGED unless a stored tree's entries add up to its id. The tree is not
 * loaded for that. */
bool vercd_node_check_ids(VercdTree *tree, GError **error);
