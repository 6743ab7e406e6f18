#include "meta/tree.h"

#include "base/lru.h"
#include "meta/habits.h"
#include "meta/places.h"

#include <stdatomic.h>
#include <string.h>

#define TREE_MEMORY (16 * VERCD_MIB)
#define PAGE_MEMORY (80 * VERCD_MIB)
#define LINK_HOPS 40

struct VercdTrees {
    VercdCache *cache;
    VercdLru *trees, *pages;
    VercdTreeFinder find;
    void *data;
};

struct VercdTree {
    VercdTreeInfo info;
    VercdTrees *trees;
    GBytes *root;
    VercdTree *_Atomic successor; /* set once */
};

VercdTrees *vercd_trees_new(VercdCache *cache, VercdTreeFinder find, void *data)
{
    VercdTrees *self = g_new(VercdTrees, 1);
    *self = (VercdTrees){cache, vercd_lru_new(TREE_MEMORY, (GDestroyNotify)vercd_tree_unref),
                         vercd_lru_new(PAGE_MEMORY, (GDestroyNotify)vercd_page_unref), find, data};
    return self;
}

void vercd_trees_free(VercdTrees *self)
{
    vercd_lru_free(self->trees);
    vercd_lru_free(self->pages);
    g_free(self);
}

/* As vercd_tree_follow, but with a reference of its own. */
static VercdTree *open_moved(VercdTrees *trees, const VercdTreeInfo *info, VercdWait wait,
                             GError **problem, GError **error)
{
    bool is_damage = vercd_error_is(*problem, VERCD_ERROR_DAMAGED);
    if (is_damage && wait == VERCD_LOCAL_ONLY)
        return vercd_fail_null(error, VERCD_ERROR_WOULD_FETCH, "it may have moved");
    g_autoptr(json_t) record =
        is_damage ? trees->find(trees->data, vercd_hash_hex(info->id).text) : NULL;
    if (record != NULL && !vercd_json_is(json_object_get(record, "manifest"), "sha256",
                                         vercd_hash_hex(info->root.hash).text))
        return vercd_tree_open(trees, record, wait, error);
    vercd_propagate(error, problem);
    return NULL;
}

VercdTree *vercd_tree_follow(VercdTree *self, VercdWait wait, GError **problem, GError **error)
{
    if (self->successor == NULL || !vercd_error_is(*problem, VERCD_ERROR_DAMAGED)) {
        VercdTree *moved = open_moved(self->trees, &self->info, wait, problem, error), *none = NULL;
        if (moved == NULL)
            return NULL;
        /* A forged log could give an earlier manifest again, and so close a circle. */
        if (moved->successor != NULL ||
            !atomic_compare_exchange_strong(&self->successor, &none, moved))
            vercd_tree_unref(moved);
    }
    if (self->successor == NULL)
        vercd_propagate(error, problem);
    return self->successor;
}

VercdTree *vercd_tree_open(VercdTrees *trees, const json_t *record, VercdWait wait, GError **error)
{
    VercdTreeInfo info = {trees->cache, .files = vercd_json_int(record, "files"),
                          .bytes = vercd_json_int(record, "bytes")};
    if (!vercd_blob_from_json(json_object_get(record, "manifest"), &info.root, error))
        return NULL;
    vercd_unhex(vercd_json_string(record, "id"), &info.id, sizeof info.id);
    /* By both, since a forged entry may give one tree the manifest of another. */
    VercdHash key = vercd_hash((VercdHash[]){info.id, info.root.hash}, 2 * sizeof key);
    g_autoptr(VercdTree) self = vercd_lru_get(trees->trees, &key);
    if (self != NULL)
        return g_steal_pointer(&self);

    g_autoptr(GError) problem = NULL;
    g_autoptr(GBytes) root = vercd_blob_read(trees->cache, &info.root, wait, &problem);
    if (root == NULL)
        return open_moved(trees, &info, wait, &problem, error);
    info.pages = vercd_root_decode(root, error);
    if (info.pages == NULL)
        return NULL;
    const VercdPageInfo *last = &g_array_index(info.pages, VercdPageInfo, info.pages->len - 1);
    info.entries = last->first + last->count;
    info.habits = vercd_habits_new();
    self = g_atomic_rc_box_new(VercdTree);
    *self = (VercdTree){info, trees, g_steal_pointer(&root)};
    vercd_lru_put(trees->trees, &key, self, 1024 + 3 * info.root.extent.length);
    return g_steal_pointer(&self);
}

static void clear_tree(void *data)
{
    VercdTree *self = data;
    vercd_habits_free(self->info.habits);
    g_array_unref(self->info.pages);
    g_bytes_unref(self->root);
    if (self->successor != NULL)
        vercd_tree_unref(self->successor);
}

void vercd_tree_unref(VercdTree *self)
{
    g_atomic_rc_box_release_full(self, clear_tree);
}

const VercdTreeInfo *vercd_tree_info(const VercdTree *self)
{
    return &self->info;
}

static const VercdPageInfo *page_info(const VercdTree *self, guint index)
{
    return &g_array_index(self->info.pages, VercdPageInfo, index);
}

static GBytes *fetch_page(VercdTree *self, guint index, VercdWait wait, GError **error)
{
    VercdCache *cache = self->info.cache;
    GBytes *data = vercd_blob_read(cache, &page_info(self, index)->blob, VERCD_LOCAL_ONLY,
                                   wait == VERCD_FETCH ? NULL : error);
    if (data != NULL || wait == VERCD_LOCAL_ONLY)
        return data;
    guint window = vercd_habits_page_miss(self->info.habits, vercd_cache_fetch_limit(cache));
    if (window > 1) {
        g_autoptr(VercdPlaces) places = vercd_places_new(cache);
        guint first = index - index % window;
        for (guint i = first; i < MIN(first + window, self->info.pages->len); i++)
            vercd_places_add_extent(places, &page_info(self, i)->blob.extent);
        vercd_places_read_ahead(places);
    }
    return vercd_blob_read(cache, &page_info(self, index)->blob, wait, error);
}

static VercdPage *load_page(VercdTree *self, guint index, VercdWait wait, GError **error)
{
    /* A page is valid only in its place, so it is kept under its root's hash and its number. */
    VercdHash key = self->info.root.hash;
    for (size_t i = 0; i < sizeof index; i++)
        key.bytes[i] ^= (uint8_t)(index >> (8 * i));
    VercdPage *page = vercd_lru_get(self->trees->pages, &key);
    if (page != NULL)
        return page;
    g_autoptr(GBytes) data = fetch_page(self, index, wait, error);
    const VercdPageInfo *info = page_info(self, index);
    page = data ? vercd_page_decode(data, info,
                                    index + 1 < self->info.pages->len ? &info[1].key : NULL, error)
                : NULL;
    if (page != NULL)
        vercd_lru_put(self->trees->pages, &key, page,
                      256 + g_bytes_get_size(data) + sizeof(uint32_t) * info->count);
    return page;
}

/* The last page that starts at or before key, if that is given, or else position. */
static guint find_page(const VercdTree *self, const VercdEntryKey *key, uint32_t position)
{
    guint low = 0, high = self->info.pages->len;
    while (high - low > 1) {
        guint middle = low + (high - low) / 2;
        const VercdPageInfo *info = page_info(self, middle);
        if (key ? vercd_entry_key_compare(info->key, *key) <= 0 : info->first <= position)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static VercdPage *open_page(VercdTree *self, const VercdEntryKey *key, uint32_t position,
                            VercdWait wait, GError **error)
{
    while (self->successor != NULL)
        self = self->successor;
    g_autoptr(GError) problem = NULL;
    VercdPage *page = load_page(self, find_page(self, key, position), wait, &problem);
    VercdTree *moved = page ? NULL : vercd_tree_follow(self, wait, &problem, error);
    return moved ? open_page(moved, key, position, wait, error) : page;
}

bool vercd_tree_at(VercdTree *self, uint32_t position, VercdEntry *entry, VercdWait wait,
                   GError **error)
{
    if (position >= self->info.entries)
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "a manifest has no entry %u", position);
    if (entry->page != NULL && vercd_page_holds(entry->page, position)) {
        vercd_page_entry(entry->page, position, entry);
        return true;
    }
    g_autoptr(VercdPage) page = open_page(self, NULL, position, wait, error);
    if (page == NULL)
        return false;
    if (!vercd_page_holds(page, position))
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "a manifest has no entry %u", position);
    vercd_page_entry(page, position, entry);
    return true;
}

static VercdPage *seek(VercdTree *self, VercdEntryKey key, uint32_t *position, VercdWait wait,
                       GError **error)
{
    VercdPage *page = open_page(self, &key, 0, wait, error);
    if (page != NULL)
        *position = vercd_page_seek(page, key);
    return page;
}

bool vercd_tree_lookup(VercdTree *self, VercdEntryKey key, VercdEntry *entry, VercdWait wait,
                       GError **error)
{
    uint32_t position = 0;
    g_autoptr(VercdPage) page = seek(self, key, &position, wait, error);
    if (page == NULL)
        return false;
    if (position > 0 && vercd_page_holds(page, position)) {
        vercd_page_entry(page, position, entry);
        if (vercd_entry_key_compare(key, (VercdEntryKey){entry->parent, entry->name}) == 0)
            return true;
    }
    return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "there is no '%s'", key.name);
}

bool vercd_tree_resolve_within(VercdTree *self, uint32_t top, uint32_t start, const char *path,
                               VercdEntry *entry, GError **error)
{
    if (!vercd_tree_resolve(self, start, path, entry, error))
        return false;
    g_auto(VercdEntry) above = {0};
    uint32_t position = entry->position;
    for (; top > 0 && position > top; position = above.parent)
        if (!vercd_tree_at(self, position, &above, VERCD_FETCH, error))
            return false;
    return top == 0 || position == top ||
           vercd_fail(error, VERCD_ERROR_NOT_FOUND, "'%s' leads out of the item", path);
}

bool vercd_tree_children(VercdTree *self, uint32_t folder, VercdPositions *children, VercdWait wait,
                         GError **error)
{
    g_autoptr(VercdPage) first =
        seek(self, (VercdEntryKey){folder, ""}, &children->first, wait, error);
    g_autoptr(VercdPage) last =
        first ? seek(self, (VercdEntryKey){folder + 1, ""}, &children->end, wait, error) : NULL;
    /* The top folder is its own parent. */
    if (last != NULL)
        children->first = MAX(children->first, 1);
    return last != NULL;
}

static bool resolve(VercdTree *self, uint32_t start, const char *path, VercdEntry *entry, int *hops,
                    GError **error)
{
    if (path[0] == '/' || ++*hops > LINK_HOPS)
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND,
                          "'%s' leads out of the version, or in a circle", path);
    if (!vercd_tree_at(self, start, entry, VERCD_FETCH, error))
        return false;
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part; part++) {
        if (**part == '\0' || strcmp(*part, ".") == 0)
            continue;
        bool up = strcmp(*part, "..") == 0;
        if (entry->type != VERCD_FOLDER || (up && entry->position == 0))
            return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "'%s' leads to nothing in the version",
                              path);
        if (up ? !vercd_tree_at(self, entry->parent, entry, VERCD_FETCH, error)
               : !vercd_tree_lookup(self, (VercdEntryKey){entry->position, *part}, entry,
                                    VERCD_FETCH, error))
            return false;
        g_autofree char *target = g_strdup(entry->target);
        if (target != NULL && !resolve(self, entry->parent, target, entry, hops, error))
            return false;
    }
    return true;
}

bool vercd_tree_resolve(VercdTree *self, uint32_t start, const char *path, VercdEntry *entry,
                        GError **error)
{
    return resolve(self, start, path, entry, &(int){0}, error);
}

typedef struct {
    VercdTree *tree;
    VercdTreeVisit visit;
    void *data;
    GString *path;
} Walk;

static bool walk_folder(const Walk *walk, uint32_t folder, int depth, GError **error)
{
    VercdPositions children;
    if (!vercd_tree_children(walk->tree, folder, &children, VERCD_FETCH, error))
        return false;
    if (depth >= VERCD_DEPTH_LIMIT && children.first < children.end)
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "a manifest nests folders more than %d deep",
                          VERCD_DEPTH_LIMIT);
    gsize length = walk->path->len;
    g_auto(VercdEntry) entry = {0};
    for (uint32_t position = children.first; position < children.end; position++) {
        if (!vercd_tree_at(walk->tree, position, &entry, VERCD_FETCH, error))
            return false;
        g_string_append(
            g_string_append(g_string_truncate(walk->path, length), depth > 0 ? "/" : ""),
            entry.name);
        if (!walk->visit(&entry, walk->path->str, walk->data, error) ||
            (entry.type == VERCD_FOLDER && !walk_folder(walk, position, depth + 1, error)))
            return false;
    }
    return true;
}

bool vercd_tree_walk(VercdTree *self, uint32_t position, VercdTreeVisit visit, void *data,
                     GError **error)
{
    g_autoptr(GString) path = g_string_new(NULL);
    return walk_folder(&(Walk){self, visit, data, path}, position, 0, error);
}

char *vercd_tree_path(VercdTree *self, uint32_t position)
{
    GString *path = g_string_new(NULL);
    g_auto(VercdEntry) entry = {0};
    for (; position > 0 && path->len < 4096 &&
           vercd_tree_at(self, position, &entry, VERCD_LOCAL_ONLY, NULL);
         position = entry.parent)
        g_string_prepend(g_string_prepend(path, path->len > 0 ? "/" : ""), entry.name);
    return g_string_free(path, FALSE);
}
