#include "meta/node.h"

#include <string.h>

VercdNode *vercd_node_new(VercdEntryType type)
{
    VercdNode *self = g_new0(VercdNode, 1);
    self->type = type;
    if (type == VERCD_FOLDER) {
        self->children =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)vercd_node_free);
        self->sorted = g_ptr_array_new();
    }
    return self;
}

VercdNode *vercd_node_new_symlink(const char *target)
{
    VercdNode *self = vercd_node_new(VERCD_SYMLINK);
    self->target = g_strdup(target);
    self->id = vercd_hash(target, strlen(target));
    return self;
}

VercdNode *vercd_node_new_data(VercdEntryType type, GBytes *data)
{
    VercdNode *self = vercd_node_new(type);
    self->data = g_bytes_ref(data);
    self->size = g_bytes_get_size(data);
    self->id = vercd_hash_bytes(data);
    return self;
}

VercdNode *vercd_node_new_pinned(const VercdPin *pin)
{
    VercdNode *self = vercd_node_new(VERCD_PINNED);
    self->pin =
        g_memdup2(&(VercdPin){g_strdup(pin->url), g_strdup(pin->tag), pin->size}, sizeof *pin);
    self->size = pin->size;
    self->id = vercd_pin_id(pin);
    return self;
}

VercdNode *vercd_node_new_stored(const VercdEntry *entry)
{
    if (entry->type == VERCD_SYMLINK)
        return vercd_node_new_symlink(entry->target);
    if (entry->type == VERCD_PINNED)
        return vercd_node_new_pinned(&entry->pin);
    VercdNode *self = vercd_node_new(entry->type);
    self->size = entry->size;
    self->id = entry->id;
    if (entry->type != VERCD_FOLDER)
        self->extents = g_array_sized_new(FALSE, FALSE, sizeof(VercdExtent), 1);
    for (VercdExtents all = {entry}; vercd_extents_next(&all);)
        g_array_append_val(self->extents, all.extent);
    return self;
}

static bool load_entry(const VercdEntry *entry, const char *path, void *top, GError **error)
{
    return vercd_node_insert(top, path, vercd_node_new_stored(entry), error);
}

VercdNode *vercd_node_load(VercdTree *tree, GError **error)
{
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    return vercd_tree_walk(tree, 0, load_entry, top, error) ? g_steal_pointer(&top) : NULL;
}

void vercd_node_free(VercdNode *self)
{
    g_clear_pointer(&self->children, g_hash_table_unref);
    g_clear_pointer(&self->sorted, g_ptr_array_unref);
    g_clear_pointer(&self->data, g_bytes_unref);
    g_clear_pointer(&self->extents, g_array_unref);
    if (self->pin != NULL) {
        g_free((char *)self->pin->url);
        g_free((char *)self->pin->tag);
    }
    g_free(self->pin);
    g_free(self->path);
    g_free(self->target);
    g_free(self->name);
    g_free(self);
}

void vercd_node_set(VercdNode *folder, const char *name, VercdNode *child)
{
    child->name = g_strdup(name);
    GPtrArray *sorted = folder->sorted;
    if (sorted != NULL &&
        (sorted->len == 0 || strcmp(((VercdNode *)sorted->pdata[sorted->len - 1])->name, name) < 0))
        g_ptr_array_add(sorted, child);
    else
        g_clear_pointer(&folder->sorted, g_ptr_array_unref);
    g_hash_table_replace(folder->children, child->name, child);
}

bool vercd_node_insert(VercdNode *top, const char *path, VercdNode *child, GError **error)
{
    g_autoptr(VercdNode) node = child;
    g_auto(GStrv) parts = g_strsplit(path, "/", VERCD_DEPTH_LIMIT);
    for (char **part = parts; *part; part++)
        if (!vercd_file_name_is_safe(*part))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "'%s' cannot be a file's path: a part is empty, '.', '..' or over %d "
                              "bytes, or there are over %d parts",
                              path, VERCD_FILE_NAME_LIMIT, VERCD_DEPTH_LIMIT);
    for (char **part = parts; *part; part++) {
        bool wants_folder = part[1] != NULL || child->type == VERCD_FOLDER;
        VercdNode *next = g_hash_table_lookup(top->children, *part);
        if (next != NULL && (next->type != VERCD_FOLDER || !wants_folder))
            return vercd_fail(
                error, VERCD_ERROR_INVALID,
                "'%s' cannot be a file's path: '%s' would be both a file and a folder", path,
                *part);
        if (next == NULL) {
            next = part[1] ? vercd_node_new(VERCD_FOLDER) : g_steal_pointer(&node);
            vercd_node_set(top, *part, next);
        }
        top = next;
    }
    return true;
}

VercdNode *vercd_node_find(VercdNode *top, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part && top; part++)
        top = top->children ? g_hash_table_lookup(top->children, *part) : NULL;
    return top;
}

VercdNode *vercd_node_detach(VercdNode *top, const char *path)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *above = g_strndup(path, slash ? slash - path : 0);
    VercdNode *folder = vercd_node_find(top, above), *node = NULL;
    if (folder == NULL || folder->children == NULL ||
        !g_hash_table_steal_extended(folder->children, slash ? slash + 1 : path, NULL,
                                     (void **)&node))
        return NULL;
    g_clear_pointer(&folder->sorted, g_ptr_array_unref);
    g_clear_pointer(&node->name, g_free);
    return node;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp((*(VercdNode *const *)a)->name, (*(VercdNode *const *)b)->name);
}

GPtrArray *vercd_node_children(const VercdNode *folder)
{
    if (folder->sorted != NULL)
        return g_ptr_array_ref(folder->sorted);
    GPtrArray *children = g_ptr_array_sized_new(g_hash_table_size(folder->children));
    void *child = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, folder->children);
    while (g_hash_table_iter_next(&iter, NULL, &child))
        g_ptr_array_add(children, child);
    g_ptr_array_sort(children, compare_names);
    return children;
}

GPtrArray *vercd_node_flatten(VercdNode *top, GArray *parents)
{
    GPtrArray *nodes = g_ptr_array_new();
    g_ptr_array_add(nodes, top);
    for (guint32 position = 0; position < nodes->len; position++) {
        const VercdNode *node = nodes->pdata[position];
        g_autoptr(GPtrArray) children =
            node->type == VERCD_FOLDER ? vercd_node_children(node) : NULL;
        if (children != NULL)
            g_ptr_array_extend(nodes, children, NULL, NULL);
        while (parents != NULL && parents->len < nodes->len)
            g_array_append_val(parents, position);
    }
    return nodes;
}

static VercdHasher *start_folder(void)
{
    static const char DOMAIN[] = "vercd tree 1";
    VercdHasher *hasher = vercd_hasher_new();
    vercd_hasher_add(hasher, DOMAIN, sizeof DOMAIN);
    return hasher;
}

static void add_to_folder(VercdHasher *hasher, const char *name, const VercdNode *child)
{
    vercd_hasher_add(hasher, &(char){(char)child->type}, 1);
    vercd_hasher_add(hasher, name, strlen(name) + 1);
    vercd_hasher_add(hasher, &child->id, sizeof child->id);
}

VercdHash vercd_node_seal(VercdNode *top)
{
    g_autoptr(GPtrArray) children = vercd_node_children(top);
    g_autoptr(VercdHasher) hasher = start_folder();
    for (guint i = 0; i < children->len; i++) {
        VercdNode *child = children->pdata[i];
        if (child->type == VERCD_FOLDER)
            vercd_node_seal(child);
        add_to_folder(hasher, child->name, child);
    }
    top->id = vercd_hasher_finish(hasher);
    return top->id;
}

/* Manifest order gives each folder's entries together, and the folders in their own order. */
bool vercd_node_check_ids(VercdTree *tree, GError **error)
{
    const VercdTreeInfo *info = vercd_tree_info(tree);
    g_auto(VercdEntry) folder = {0}, entry = {0};
    uint32_t next = 1;
    bool adds_up = true;
    for (uint32_t position = 0; position < info->entries && adds_up; position++) {
        if (!vercd_tree_at(tree, position, &folder, VERCD_FETCH, error))
            return false;
        if (folder.type != VERCD_FOLDER)
            continue;
        g_autoptr(VercdHasher) hasher = start_folder();
        for (; next < info->entries; next++) {
            if (!vercd_tree_at(tree, next, &entry, VERCD_FETCH, error))
                return false;
            if (entry.parent != position)
                break;
            g_autoptr(VercdNode) child = vercd_node_new_stored(&entry);
            add_to_folder(hasher, entry.name, child);
        }
        VercdHash id = vercd_hasher_finish(hasher);
        adds_up = vercd_hash_equal(&id, position == 0 ? &info->id : &folder.id);
    }
    return (adds_up && next == info->entries) ||
           vercd_fail(error, VERCD_ERROR_DAMAGED,
                      "its manifest lists other files than were published");
}
