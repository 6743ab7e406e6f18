#include "meta/publish.h"

#include "meta/scan.h"

/* A page is closed at the first entry past this, so that nearly every page is one block. */
#define PAGE_SIZE (VERCD_BLOCK_SIZE - 1024)
#define TYPICAL_ENTRY_SIZE 80

struct VercdPublisher {
    VercdMeta *meta;
    VercdProgress *progress;
    VercdPacker *packer;
    GHashTable *stored; /* content id to the node that has its extents */
    GHashTable *ids;    /* of the trees in tops */
    GPtrArray *tops;
    GHashTable *sizes;  /* by key: of each object that was looked for; 0 if it is not there */
    bool is_store_down; /* so that its deadline is waited out once, not once for each object */
};

VercdPublisher *vercd_publisher_new(VercdMeta *meta, VercdProgress *progress)
{
    VercdPublisher *self = g_new(VercdPublisher, 1);
    *self = (VercdPublisher){meta,
                             progress,
                             vercd_packer_new(vercd_meta_cache(meta)),
                             vercd_hash_table_new(NULL),
                             vercd_hash_table_new(NULL),
                             g_ptr_array_new(),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return self;
}

void vercd_publisher_free(VercdPublisher *self)
{
    vercd_packer_free(self->packer);
    g_hash_table_unref(self->stored);
    g_hash_table_unref(self->ids);
    g_ptr_array_unref(self->tops);
    g_hash_table_unref(self->sizes);
    g_free(self);
}

/* The copy at hand may be the last, so nothing is referred to unless the store still has it. When
 * the store cannot say, the bytes are written again. */
static bool is_stored(VercdPublisher *self, const VercdPlace *place)
{
    g_autofree char *key = vercd_object_key(&place->object);
    void *known = NULL;
    uint64_t size = 0;
    if (g_hash_table_lookup_extended(self->sizes, key, NULL, &known))
        return vercd_range_end(place->range) <= GPOINTER_TO_SIZE(known);
    VercdCatalog *catalog = vercd_meta_catalog(self->meta);
    VercdHex id = vercd_object_hex(&place->object);
    g_autoptr(GError) problem = NULL;
    if (!self->is_store_down && !vercd_catalog_has(catalog, VERCD_TABLE_DAMAGED, id.text) &&
        !vercd_catalog_has(catalog, VERCD_TABLE_CONDEMNED, id.text))
        vercd_store_size(vercd_cache_store(vercd_meta_cache(self->meta)), key, &size, &problem);
    self->is_store_down |= vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE);
    g_hash_table_insert(self->sizes, g_steal_pointer(&key), GSIZE_TO_POINTER(size));
    return vercd_range_end(place->range) <= size;
}

static bool is_file_stored(VercdPublisher *self, const VercdEntry *entry)
{
    for (VercdExtents all = {entry}; vercd_extents_next(&all);) {
        VercdPlace place = vercd_extent_place(&all.extent, (VercdRange){0, all.extent.length});
        if (!is_stored(self, &place))
            return false;
    }
    return true;
}

static bool is_tree_stored(VercdPublisher *self, const char *id)
{
    g_autoptr(VercdTree) tree = vercd_meta_open_tree(self->meta, id, VERCD_FETCH, NULL);
    g_autoptr(VercdPlaces) places = vercd_places_new(vercd_meta_cache(self->meta));
    if (tree == NULL || !vercd_content_places(tree, places, NULL))
        return false;
    const GArray *all = vercd_places_merge(places, false);
    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, VercdPlace, i).pin == NULL &&
            !is_stored(self, &g_array_index(all, VercdPlace, i)))
            return false;
    return true;
}

/* Gives the wanted nodes the extents that tree has for the same content. This only saves space, so
 * a tree that cannot be read, or whose manifest costs more to read than could be saved, is left. */
static void borrow_from(VercdPublisher *self, const char *id, GHashTable *wanted, uint64_t *bytes)
{
    g_autoptr(json_t) record =
        vercd_catalog_get(vercd_meta_catalog(self->meta), VERCD_TABLE_TREES, id, NULL);
    if (*bytes == 0 ||
        (uint64_t)vercd_json_int(record, "files") >
            (*bytes + 256 * VERCD_KIB) / TYPICAL_ENTRY_SIZE + g_hash_table_size(wanted))
        return;
    g_autoptr(VercdTree) tree = vercd_meta_open_tree(self->meta, id, VERCD_FETCH, NULL);
    g_auto(VercdEntry) entry = {0};
    for (uint32_t i = 0; tree && i < vercd_tree_info(tree)->entries &&
                         vercd_tree_at(tree, i, &entry, VERCD_FETCH, NULL);
         i++) {
        VercdNode *node = entry.extents ? g_hash_table_lookup(wanted, &entry.id) : NULL;
        if (node == NULL || node->size != entry.size || !is_file_stored(self, &entry))
            continue;
        g_autoptr(VercdNode) twin = vercd_node_new_stored(&entry);
        node->extents = g_steal_pointer(&twin->extents);
        g_hash_table_remove(wanted, &entry.id);
        g_hash_table_insert(self->stored, &node->id, node);
        *bytes -= node->size;
    }
}

static bool needs_extents(const VercdNode *node)
{
    return node->extents == NULL && (node->path != NULL || node->data != NULL);
}

/* Returns the bytes that are left to write. */
static uint64_t borrow(VercdPublisher *self, const GPtrArray *nodes, const json_t *kin)
{
    g_autoptr(GHashTable) wanted = vercd_hash_table_new(NULL);
    uint64_t bytes = 0;
    for (guint i = 0; i < nodes->len; i++) {
        VercdNode *node = nodes->pdata[i];
        if (needs_extents(node) && !g_hash_table_contains(self->stored, &node->id) &&
            !g_hash_table_contains(wanted, &node->id)) {
            g_hash_table_insert(wanted, &node->id, node);
            bytes += node->size;
        }
    }
    size_t index = 0;
    json_t *id = NULL;
    json_array_foreach (kin, index, id)
        borrow_from(self, json_string_value(id), wanted, &bytes);
    return bytes;
}

typedef struct {
    VercdPublisher *publisher;
    GArray *extents;
} Packing;

static bool pack_part(const void *part, size_t size, void *data, GError **error)
{
    const Packing *packing = data;
    return vercd_packer_add(packing->publisher->packer, part, size, packing->extents, error) &&
           vercd_progress_add(packing->publisher->progress, size, error);
}

static bool pack_file(VercdPublisher *self, VercdNode *node, GError **error)
{
    const VercdNode *twin = g_hash_table_lookup(self->stored, &node->id);
    if (twin != NULL) {
        node->extents = g_array_ref(twin->extents);
        return true;
    }
    g_autoptr(GArray) extents = g_array_sized_new(FALSE, FALSE, sizeof(VercdExtent), 1);
    Packing packing = {self, extents};
    if (node->path != NULL && !vercd_scan_reread(node, pack_part, &packing, error))
        return false;
    for (uint64_t at = 0; node->data != NULL && at < node->size; at += VERCD_MIB)
        if (!pack_part((const char *)g_bytes_get_data(node->data, NULL) + at,
                       MIN(VERCD_MIB, node->size - at), &packing, error))
            return false;
    node->extents = g_steal_pointer(&extents);
    g_hash_table_insert(self->stored, &node->id, node);
    return true;
}

bool vercd_publisher_add(VercdPublisher *self, VercdNode *top, const json_t *kin, const char *label,
                         GError **error)
{
    if (!g_hash_table_add(self->ids, &top->id) ||
        is_tree_stored(self, vercd_hash_hex(top->id).text))
        return true;
    if (!vercd_meta_prepare_to_write(self->meta, error))
        return false;
    g_autoptr(GPtrArray) nodes = vercd_node_flatten(top, NULL);
    if (nodes->len > VERCD_ENTRY_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s has more than the %u entries that a version may hold", label,
                          VERCD_ENTRY_LIMIT);
    vercd_progress_begin(self->progress, borrow(self, nodes, kin), "bytes", "Storing %s", label);
    for (guint i = 0; i < nodes->len; i++)
        if (needs_extents(nodes->pdata[i]) && !pack_file(self, nodes->pdata[i], error))
            return false;
    g_ptr_array_add(self->tops, top);
    return true;
}

void vercd_publisher_add_manifest(VercdPublisher *self, VercdNode *top)
{
    g_ptr_array_add(self->tops, top);
}

/* Takes page. */
static bool close_page(VercdPublisher *self, GByteArray *page, VercdPageInfo info, GArray *pages,
                       GError **error)
{
    g_autoptr(GBytes) data = g_byte_array_free_to_bytes(page);
    if (!vercd_packer_add_blob(self->packer, data, &info.blob, error))
        return false;
    g_array_append_val(pages, info);
    return true;
}

static void add_use(json_t *uses, const VercdExtent *extent)
{
    json_object_set_new(uses, vercd_object_hex(&extent->object).text, json_true());
}

/* The ids of all the objects that a manifest lies in or points to. */
static json_t *list_uses(const GPtrArray *nodes, const GArray *pages)
{
    g_autoptr(json_t) uses = json_object();
    for (guint i = 0; i < pages->len; i++)
        add_use(uses, &g_array_index(pages, VercdPageInfo, i).blob.extent);
    const VercdExtent *last = NULL;
    for (guint i = 0; i < nodes->len; i++) {
        const GArray *extents = ((const VercdNode *)nodes->pdata[i])->extents;
        for (guint j = 0; extents != NULL && j < extents->len; j++) {
            const VercdExtent *extent = &g_array_index(extents, VercdExtent, j);
            if (last == NULL || !vercd_object_equal(&last->object, &extent->object))
                add_use(uses, extent);
            last = extent;
        }
    }
    return vercd_json_keys(uses);
}

static json_t *write_manifest(VercdPublisher *self, VercdNode *top, GError **error)
{
    g_autoptr(GArray) parents = g_array_new(FALSE, FALSE, sizeof(guint32));
    g_autoptr(GPtrArray) nodes = vercd_node_flatten(top, parents);
    g_autoptr(GArray) pages = g_array_new(FALSE, FALSE, sizeof(VercdPageInfo));
    GByteArray *page = NULL;
    VercdPageInfo info = {0};
    json_int_t files = 0, bytes = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const VercdNode *node = nodes->pdata[i];
        VercdEntry entry = {i,
                            g_array_index(parents, guint32, i),
                            node->type,
                            i > 0 ? node->name : "",
                            node->size,
                            node->id,
                            node->target,
                            node->pin ? *node->pin : (VercdPin){0}};
        if (page == NULL) {
            page = g_byte_array_new();
            info = (VercdPageInfo){i, 0, {entry.parent, entry.name}};
        }
        vercd_page_append(page, &entry, node->extents);
        info.count++;
        files += node->type != VERCD_FOLDER;
        bytes += (json_int_t)node->size;
        if ((page->len >= PAGE_SIZE || i + 1 == nodes->len) &&
            !close_page(self, g_steal_pointer(&page), info, pages, error))
            return NULL;
    }
    g_autoptr(GBytes) root = vercd_root_encode(pages);
    VercdBlob blob;
    if (!vercd_packer_add_blob(self->packer, root, &blob, error))
        return NULL;
    VercdHex id = vercd_hash_hex(top->id);
    g_autoptr(json_t) earlier =
        vercd_catalog_get(vercd_meta_catalog(self->meta), VERCD_TABLE_TREES, id.text, NULL);
    return json_pack("{ss so ss so sI sI ss*}", "op", "tree", "uses", list_uses(nodes, pages), "id",
                     id.text, "manifest", vercd_blob_to_json(&blob), "files", files, "bytes", bytes,
                     "replaces", vercd_json_string(json_object_get(earlier, "manifest"), "sha256"));
}

json_t *vercd_publisher_finish(VercdPublisher *self, GError **error)
{
    if (!vercd_packer_cut(self->packer, error))
        return NULL;
    g_autoptr(json_t) ops = json_array();
    for (guint i = 0; i < self->tops->len; i++)
        if (json_array_append_new(ops, write_manifest(self, self->tops->pdata[i], error)) != 0)
            return NULL;
    return vercd_packer_finish(self->packer, error) ? g_steal_pointer(&ops) : NULL;
}

json_t *vercd_publish_records(VercdMeta *meta, GBytes *const *records, size_t count, GError **error)
{
    if (count > 0 && !vercd_meta_prepare_to_write(meta, error))
        return NULL;
    g_autoptr(VercdPacker) packer = vercd_packer_new(vercd_meta_cache(meta));
    g_autoptr(json_t) references = json_array();
    for (size_t i = 0; i < count; i++) {
        VercdBlob blob;
        if (!vercd_packer_add_blob(packer, records[i], &blob, error))
            return NULL;
        json_array_append_new(references, vercd_blob_to_json(&blob));
    }
    return vercd_packer_finish(packer, error) ? g_steal_pointer(&references) : NULL;
}
