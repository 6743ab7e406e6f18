/* meta/tree.h: reading a stored tree's names through its manifest. Thread-safe. */
#pragma once
#include "meta/page.h"

/* The trees and pages that were read lately, kept in memory. */
typedef struct VercdTrees VercdTrees;
typedef struct VercdTree VercdTree;
typedef struct VercdHabits VercdHabits;

/* Gives the record that the log now has for a tree, or NULL. */
typedef json_t *(*VercdTreeFinder)(void *data, const char *id);

VercdTrees *vercd_trees_new(VercdCache *cache, VercdTreeFinder find, void *data);
void vercd_trees_free(VercdTrees *self);

/* record is the catalog's: {"id", "manifest", "files", "bytes"}. */
VercdTree *vercd_tree_open(VercdTrees *trees, const json_t *record, VercdWait wait, GError **error);
void vercd_tree_unref(VercdTree *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdTree, vercd_tree_unref)

typedef struct {
    VercdCache *cache;
    VercdHash id;
    uint32_t entries; /* the top folder included */
    uint64_t files, bytes;
    VercdBlob root;
    GArray *pages;       /* VercdPageInfo */
    VercdHabits *habits; /* see meta/habits.h */
} VercdTreeInfo;

const VercdTreeInfo *vercd_tree_info(const VercdTree *self);

/* For a read that ended in *problem. gc may have moved the tree's bytes; then this gives the tree
 * under its new manifest, borrowed, with the same positions. Otherwise it moves *problem to error.
 * The functions below, and those of meta/content.h, follow a move by themselves. */
VercdTree *vercd_tree_follow(VercdTree *self, VercdWait wait, GError **problem, GError **error);

/* Each of these overwrites entry, and is quick if entry was a neighbour. */
bool vercd_tree_at(VercdTree *self, uint32_t position, VercdEntry *entry, VercdWait wait,
                   GError **error);
/* VERCD_ERROR_NOT_FOUND means only that the tree has no such name. */
bool vercd_tree_lookup(VercdTree *self, VercdEntryKey key, VercdEntry *entry, VercdWait wait,
                       GError **error);
/* Looks path up from the folder at start, and follows symlinks. VERCD_ERROR_NOT_FOUND if it leads
 * to nothing within the tree. */
bool vercd_tree_resolve(VercdTree *self, uint32_t start, const char *path, VercdEntry *entry,
                        GError **error);
/* The same, but finds nothing outside the entry at top. */
bool vercd_tree_resolve_within(VercdTree *self, uint32_t top, uint32_t start, const char *path,
                               VercdEntry *entry, GError **error);

/* The positions of a folder's entries, which are sorted by name. */
typedef struct {
    uint32_t first, end;
} VercdPositions;
bool vercd_tree_children(VercdTree *self, uint32_t folder, VercdPositions *children, VercdWait wait,
                         GError **error);

/* Visits all below the folder at position, each folder before its contents. path runs from there.
 */
typedef bool (*VercdTreeVisit)(const VercdEntry *entry, const char *path, void *data,
                               GError **error);
bool vercd_tree_walk(VercdTree *self, uint32_t position, VercdTreeVisit visit, void *data,
                     GError **error);
/* The path of the entry at position, for messages. */
char *vercd_tree_path(VercdTree *self, uint32_t position);
