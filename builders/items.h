/* builders/items.h: the items of a recipe with `each`, and the outputs that the store has for them.
 * Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"
#include "meta/node.h"

typedef struct {
    char *name;        /* of a top-level entry of the input */
    VercdHex key;      /* under which runs share a result */
    VercdNode *output; /* or NULL */
} VercdEachItem;

/* The entry that a run is given under this name: for a symlink that leads to something in the
 * tree, what it names. */
bool vercd_items_entry(VercdTree *input, const char *name, VercdEntry *entry, GError **error);
/* An array of VercdEachItem, sorted by name. The recipe's inputs are built. */
GPtrArray *vercd_items_list(VercdMeta *meta, const json_t *recipe, GError **error);
/* Whether the catalog records a finished run for it. */
bool vercd_items_is_done(VercdMeta *meta, const VercdEachItem *item);
/* Gives an output to each item that has none, if the store holds a sound one. ref is the version
 * being built: its predecessors' manifests hold most of them in a few pages. */
bool vercd_items_recall(VercdMeta *meta, const char *ref, GPtrArray *items, VercdProgress *progress,
                        GError **error);
