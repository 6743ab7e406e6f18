#include "meta/repack.h"

#include "meta/places.h"
#include "meta/publish.h"

#include <stdlib.h>

/* The most trees, and of their entries, that are in memory for one commit. */
#define BATCH_TREES 1000
#define BATCH_ENTRIES 500000

typedef struct {
    VercdExtent from, to; /* to.length is 0 until it has been copied */
} Move;

typedef struct {
    VercdMeta *meta;
    VercdMarks *marks;
    const json_t *objects;
    VercdProgress *progress;
    GArray *moves;
    json_t *ops; /* of the batch that is being committed */
} Repacking;

static int compare_moves(const void *left, const void *right)
{
    const VercdExtent *a = &((const Move *)left)->from, *b = &((const Move *)right)->from;
    int order = memcmp(&a->object, &b->object, sizeof a->object);
    if (order == 0)
        order = (a->offset > b->offset) - (a->offset < b->offset);
    return order != 0 ? order : (a->length > b->length) - (a->length < b->length);
}

static void sort_moves(GArray *moves)
{
    g_array_sort(moves, compare_moves);
    Move *all = (Move *)moves->data;
    guint kept = 0;
    for (guint i = 0; i < moves->len; i++)
        if (kept == 0 || compare_moves(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    g_array_set_size(moves, kept);
}

static bool note_moves(const VercdEntry *entry, const char *path, void *data, GError **error)
{
    const Repacking *self = data;
    for (VercdExtents all = {entry}; entry->type != VERCD_PINNED && vercd_extents_next(&all);)
        if (json_object_get(self->objects, vercd_object_hex(&all.extent.object).text) != NULL)
            g_array_append_vals(self->moves, &(Move){all.extent}, 1);
    return true;
}

static bool find_moves(Repacking *self, const json_t *trees, GError **error)
{
    for (size_t i = 0, sorted = 0; i < json_array_size(trees); i++) {
        g_autoptr(VercdTree) tree = vercd_meta_open_tree(
            self->meta, json_string_value(json_array_get(trees, i)), VERCD_FETCH, error);
        if (tree == NULL || !vercd_tree_walk(tree, 0, note_moves, self, error))
            return false;
        if (self->moves->len > 2 * sorted) {
            sort_moves(self->moves);
            sorted = self->moves->len;
        }
    }
    sort_moves(self->moves);
    return true;
}

/* Copies count moves, all of one object. */
static bool copy_from_object(Repacking *self, VercdPacker *packer, Move *moves, guint count,
                             GError **error)
{
    g_autofree char *key = vercd_object_key(&moves->from.object);
    g_autoptr(GBytes) object = vercd_store_get(vercd_cache_store(vercd_meta_cache(self->meta)), key,
                                               VERCD_OBJECT_LIMIT, error);
    if (object == NULL)
        return false;
    gsize size = 0;
    const uint8_t *blocks = g_bytes_get_data(object, &size);
    g_autofree uint8_t *content = g_malloc(size);
    for (Move *move = moves; move < moves + count; move++) {
        VercdRange whole = {0, move->from.length};
        if (vercd_range_end(vercd_extent_place(&move->from, whole).range) > size ||
            !vercd_blocks_open(&move->from, whole, blocks + move->from.offset, content)) {
            vercd_progress_note(self->progress,
                                "warning: %s is damaged, and stays; run 'vercd verify'", key);
            break;
        }
        g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(VercdExtent));
        if (!vercd_packer_add(packer, content, whole.length, extents, error))
            return false;
        move->to = g_array_index(extents, VercdExtent, 0);
    }
    return vercd_progress_add(self->progress, 1, error);
}

static bool copy_extents(Repacking *self, GError **error)
{
    g_autoptr(VercdPacker) packer = vercd_packer_new(vercd_meta_cache(self->meta));
    Move *moves = (Move *)self->moves->data;
    for (guint first = 0, end = 0; first < self->moves->len; first = end) {
        while (end < self->moves->len &&
               vercd_object_equal(&moves[end].from.object, &moves[first].from.object))
            end++;
        if (!copy_from_object(self, packer, moves + first, end - first, error))
            return false;
    }
    return vercd_packer_finish(packer, error);
}

/* The tree in memory, with its extents where they now lie. */
static VercdNode *load_moved(Repacking *self, VercdTree *tree, GError **error)
{
    g_autoptr(VercdNode) top =
        vercd_node_check_ids(tree, error) ? vercd_node_load(tree, error) : NULL;
    if (top == NULL)
        return NULL;
    vercd_node_seal(top);
    g_autoptr(GPtrArray) nodes = vercd_node_flatten(top, NULL);
    for (guint i = 0; i < nodes->len && self->moves->len > 0; i++) {
        const GArray *extents = ((VercdNode *)nodes->pdata[i])->extents;
        for (guint j = 0; extents != NULL && j < extents->len; j++) {
            VercdExtent *extent = &g_array_index(extents, VercdExtent, j);
            const Move *move = bsearch(&(Move){*extent}, self->moves->data, self->moves->len,
                                       sizeof(Move), compare_moves);
            if (move != NULL && move->to.length > 0)
                *extent = move->to;
        }
    }
    return g_steal_pointer(&top);
}

/* A version may have been replicated meanwhile, with the objects that it then had. */
static json_t *plan_batch(void *data, GError **error)
{
    Repacking *self = data;
    if (!vercd_marks_update(self->marks, error))
        return NULL;
    json_t *ops = json_array(), *op = NULL;
    size_t index = 0;
    json_array_foreach (self->ops, index, op)
        if (vercd_marks_may_move(self->marks, vercd_json_text(op, "id")))
            json_array_append(ops, op);
    return ops;
}

/* Commits new manifests for some of the trees from *next on. */
static bool move_batch(Repacking *self, const json_t *trees, size_t *next, GError **error)
{
    g_autoptr(GPtrArray) tops = g_ptr_array_new_with_free_func((GDestroyNotify)vercd_node_free);
    g_autoptr(VercdPublisher) publisher = vercd_publisher_new(self->meta, NULL);
    g_autoptr(json_t) replaced = json_array();
    for (uint64_t entries = 0;
         *next < json_array_size(trees) && tops->len < BATCH_TREES && entries < BATCH_ENTRIES;) {
        g_autoptr(VercdTree) tree = vercd_meta_open_tree(
            self->meta, json_string_value(json_array_get(trees, (*next)++)), VERCD_FETCH, error);
        VercdNode *top = tree ? load_moved(self, tree, error) : NULL;
        if (top == NULL)
            return false;
        g_ptr_array_add(tops, top);
        vercd_publisher_add_manifest(publisher, top);
        json_array_append_new(replaced,
                              json_string(vercd_hash_hex(vercd_tree_info(tree)->root.hash).text));
        entries += vercd_tree_info(tree)->entries;
    }
    g_autoptr(json_t) ops = vercd_publisher_finish(publisher, error);
    /* A manifest that came later than the one that was read stands. */
    for (size_t i = 0; i < json_array_size(ops); i++)
        json_object_set(json_array_get(ops, i), "replaces", json_array_get(replaced, i));
    self->ops = ops;
    return ops != NULL && vercd_meta_commit_plan(self->meta, plan_batch, self, error) &&
           vercd_progress_add(self->progress, 0, error);
}

bool vercd_repack(VercdMeta *meta, VercdMarks *marks, const json_t *objects,
                  VercdProgress *progress, GError **error)
{
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));
    g_autoptr(json_t) trees = vercd_marks_users(marks, objects);
    Repacking self = {meta, marks, objects, progress, moves};
    vercd_progress_begin(progress, json_object_size(objects), "objects", "Repacking");
    if (!find_moves(&self, trees, error) || !copy_extents(&self, error))
        return false;
    for (size_t next = 0; next < json_array_size(trees);)
        if (!move_batch(&self, trees, &next, error))
            return false;
    return true;
}
