#include "meta/difference.h"

/* Steps through the entries of a folder, stored or in memory. */
typedef struct {
    VercdTree *tree;
    GPtrArray *nodes;
    VercdPositions left;
    const char *name; /* NULL at the end */
    VercdItem item;
    VercdEntry entry;
    const VercdNode *node;
} Cursor;

typedef struct {
    VercdDifferenceVisit visit;
    void *data;
    VercdProgress *progress;
    GString *path;
    int depth;
} Walk;

static void cursor_clear(Cursor *self)
{
    g_clear_pointer(&self->nodes, g_ptr_array_unref);
    vercd_entry_clear(&self->entry);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cursor, cursor_clear)

static bool advance(Cursor *self, GError **error)
{
    self->name = NULL;
    if (self->left.first >= self->left.end)
        return true;
    if (self->nodes != NULL) {
        const VercdNode *node = self->node = self->nodes->pdata[self->left.first++];
        self->name = node->name;
        self->item = (VercdItem){node->type, node->target ? strlen(node->target) : node->size,
                                 node->id, node->target};
        return true;
    }
    VercdEntry *entry = &self->entry;
    if (!vercd_tree_at(self->tree, self->left.first++, entry, VERCD_FETCH, error))
        return false;
    self->name = entry->name;
    self->item = (VercdItem){entry->type, entry->size,
                             entry->type == VERCD_PINNED ? vercd_pin_id(&entry->pin)
                             : entry->target             ? vercd_hash(entry->target, entry->size)
                                                         : entry->id,
                             entry->target, entry};
    return true;
}

/* Starts at the first entry of the folder that parent is at. parent may be NULL. */
static bool enter(Cursor *self, const Cursor *parent, GError **error)
{
    if (parent != NULL && parent->node != NULL) {
        self->nodes = vercd_node_children(parent->node);
        self->left.end = self->nodes->len;
    } else if (parent != NULL && parent->tree != NULL) {
        self->tree = parent->tree;
        if (!vercd_tree_children(self->tree, parent->entry.position, &self->left, VERCD_FETCH,
                                 error))
            return false;
    }
    return advance(self, error);
}

static bool compare_folders(Walk *walk, const Cursor *before, const Cursor *after, GError **error);

static bool report(const Walk *walk, const Cursor *before, const Cursor *after, GError **error)
{
    return walk->visit(walk->path->str, before ? &before->item : NULL, after ? &after->item : NULL,
                       walk->data, error);
}

/* At least one of before and after is given. */
static bool compare_entries(Walk *walk, const Cursor *before, const Cursor *after, GError **error)
{
    if (before && after && before->item.type == after->item.type &&
        vercd_hash_equal(&before->item.id, &after->item.id))
        return true;
    bool was_folder = before && before->item.type == VERCD_FOLDER,
         is_folder = after && after->item.type == VERCD_FOLDER;
    const Cursor *old_file = was_folder ? NULL : before, *new_file = is_folder ? NULL : after;
    if ((old_file || new_file) && !report(walk, old_file, new_file, error))
        return false;
    if (!was_folder && !is_folder)
        return true;
    if (walk->depth == VERCD_DEPTH_LIMIT)
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "a manifest nests folders more than %d deep",
                          VERCD_DEPTH_LIMIT);
    g_string_append_c(walk->path, '/');
    walk->depth++;
    bool done = compare_folders(walk, was_folder ? before : NULL, is_folder ? after : NULL, error);
    walk->depth--;
    return done;
}

static bool compare_folders(Walk *walk, const Cursor *before, const Cursor *after, GError **error)
{
    g_auto(Cursor) old = {0}, new = {0};
    if (!enter(&old, before, error) || !enter(&new, after, error))
        return false;
    if (old.name == NULL && new.name == NULL && (before == NULL || after == NULL))
        return report(walk, before, after, error);
    gsize length = walk->path->len;
    while (old.name != NULL || new.name != NULL) {
        int order = old.name == NULL ? 1 : new.name == NULL ? -1 : strcmp(old.name, new.name);
        g_string_append(g_string_truncate(walk->path, length), order <= 0 ? old.name : new.name);
        if (!vercd_progress_add(walk->progress, 1, error) ||
            !compare_entries(walk, order <= 0 ? &old : NULL, order >= 0 ? &new : NULL, error) ||
            (order <= 0 && !advance(&old, error)) || (order >= 0 && !advance(&new, error)))
            return false;
    }
    return true;
}

static VercdHash id_of(VercdSide side)
{
    return side.node ? side.node->id : side.tree ? vercd_tree_info(side.tree)->id : (VercdHash){0};
}

bool vercd_difference_walk(VercdSide before, VercdSide after, VercdDifferenceVisit visit,
                           void *data, VercdProgress *progress, GError **error)
{
    VercdHash old = id_of(before), new = id_of(after);
    if (vercd_hash_equal(&old, &new))
        return true;
    g_autoptr(GString) path = g_string_new(NULL);
    vercd_progress_begin(progress, 0, "names", "comparing files");
    return compare_folders(&(Walk){visit, data, progress, path},
                           &(Cursor){before.tree, .node = before.node},
                           &(Cursor){after.tree, .node = after.node}, error);
}

static json_t *describe(const VercdItem *item)
{
    if (item == NULL)
        return NULL;
    json_t *description = json_pack("{ss sI}", "type",
                                    item->type == VERCD_FOLDER       ? "folder"
                                    : item->type == VERCD_SYMLINK    ? "symlink"
                                    : item->type == VERCD_EXECUTABLE ? "executable"
                                    : item->type == VERCD_PINNED     ? "pinned"
                                                                     : "file",
                                    "bytes", (json_int_t)item->size);
    vercd_json_set_string(description, "target", item->target);
    return description;
}

json_t *vercd_difference_new(void)
{
    return json_pack("{si si si s[]}", "added", 0, "removed", 0, "changed", 0, "paths");
}

json_t *vercd_difference_add(json_t *list, size_t limit, const char *path, const VercdItem *before,
                             const VercdItem *after)
{
    const char *change = before == NULL ? "added" : after == NULL ? "removed" : "changed";
    json_integer_set(json_object_get(list, change), vercd_json_int(list, change) + 1);
    json_t *paths = json_object_get(list, "paths");
    if (json_array_size(paths) >= limit)
        return NULL;
    json_t *listed = json_pack("{so ss so* so*}", "path", vercd_json_message(path), "change",
                               change, "before", describe(before), "after", describe(after));
    json_array_append_new(paths, listed);
    return listed;
}

typedef struct {
    json_t *list;
    size_t limit;
} Listing;

static bool list_one(const char *path, const VercdItem *before, const VercdItem *after, void *data,
                     GError **error)
{
    const Listing *listing = data;
    vercd_difference_add(listing->list, listing->limit, path, before, after);
    return true;
}

json_t *vercd_difference_list(VercdSide before, VercdSide after, size_t limit,
                              VercdProgress *progress, GError **error)
{
    g_autoptr(json_t) list = vercd_difference_new();
    return vercd_difference_walk(before, after, list_one, &(Listing){list, limit}, progress, error)
               ? g_steal_pointer(&list)
               : NULL;
}
