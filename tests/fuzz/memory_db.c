/* base/db.h in memory. The linker takes these in place of base/db.c. */
#include "base/db.h"

struct VercdDb {
    GTree *values; /* GBytes by GBytes */
};

struct VercdBatch {
    GPtrArray *changes; /* a key, then its value or NULL */
};

static GBytes *bytes_of(VercdSlice slice)
{
    return g_bytes_new(slice.data, slice.size);
}

static VercdSlice slice_of(GBytes *bytes)
{
    return (VercdSlice){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

static int compare(gconstpointer a, gconstpointer b, void *unused)
{
    return g_bytes_compare(a, b);
}

VercdDb *vercd_db_open(const char *path, GError **error)
{
    GDestroyNotify unref = (GDestroyNotify)g_bytes_unref;
    return g_memdup2(&(VercdDb){g_tree_new_full(compare, NULL, unref, unref)}, sizeof(VercdDb));
}

void vercd_db_free(VercdDb *self)
{
    g_tree_unref(self->values);
    g_free(self);
}

bool vercd_db_get(VercdDb *self, VercdSlice key, GBytes **value, GError **error)
{
    g_autoptr(GBytes) wanted = bytes_of(key);
    GBytes *found = g_tree_lookup(self->values, wanted);
    *value = found ? g_bytes_ref(found) : NULL;
    return true;
}

bool vercd_db_put(VercdDb *self, VercdSlice key, VercdSlice value, GError **error)
{
    g_tree_replace(self->values, bytes_of(key), bytes_of(value));
    return true;
}

bool vercd_db_scan(VercdDb *self, VercdSlice prefix, VercdSlice from, VercdDbVisit visit,
                   void *data, GError **error)
{
    g_autoptr(GBytes) start = bytes_of(from);
    for (GTreeNode *node = g_tree_lower_bound(self->values, start); node != NULL;
         node = g_tree_node_next(node)) {
        VercdSlice key = slice_of(g_tree_node_key(node));
        if (key.size < prefix.size || memcmp(key.data, prefix.data, prefix.size) != 0 ||
            !visit(key, slice_of(g_tree_node_value(node)), data))
            break;
    }
    return true;
}

VercdBatch *vercd_batch_new(void)
{
    return g_memdup2(&(VercdBatch){g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)},
                     sizeof(VercdBatch));
}

void vercd_batch_put(VercdBatch *self, VercdSlice key, VercdSlice value)
{
    g_ptr_array_add(self->changes, bytes_of(key));
    g_ptr_array_add(self->changes, bytes_of(value));
}

void vercd_batch_delete(VercdBatch *self, VercdSlice key)
{
    g_ptr_array_add(self->changes, bytes_of(key));
    g_ptr_array_add(self->changes, NULL);
}

void vercd_batch_free(VercdBatch *self)
{
    g_ptr_array_unref(self->changes);
    g_free(self);
}

bool vercd_db_write(VercdDb *self, VercdBatch *batch, GError **error)
{
    for (guint i = 0; i < batch->changes->len; i += 2) {
        GBytes *key = batch->changes->pdata[i], *value = batch->changes->pdata[i + 1];
        if (value == NULL)
            g_tree_remove(self->values, key);
        else
            g_tree_replace(self->values, g_bytes_ref(key), g_bytes_ref(value));
    }
    return true;
}
