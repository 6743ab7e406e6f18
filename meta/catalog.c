#include "meta/catalog.h"

#include "base/db.h"
#include "base/io.h"
#include "meta/ref.h"

/* A key of VERCD_TABLE_STATE. Change it when the rules come to make other records of one log. */
#define LAYOUT "zlayout 3"

struct VercdCatalog {
    VercdDb *db;
};

struct VercdChanges {
    VercdCatalog *catalog;
    json_t *read, *written; /* by database key; null for a record that is deleted */
    GError *error;
};

VercdCatalog *vercd_catalog_open(const char *folder, GError **error)
{
    g_autoptr(VercdDb) db = vercd_db_open(folder, error);
    g_autoptr(GBytes) mark = NULL, tip = NULL;
    if (db == NULL || !vercd_db_get(db, vercd_slice(LAYOUT), &mark, error) ||
        !vercd_db_get(db, vercd_slice("ztip"), &tip, error))
        return NULL;
    if (mark == NULL && tip != NULL) {
        g_clear_pointer(&db, vercd_db_free);
        return vercd_remove_tree(folder, error) ? vercd_catalog_open(folder, error) : NULL;
    }
    if (mark == NULL && !vercd_db_put(db, vercd_slice(LAYOUT), vercd_slice("{}"), error))
        return NULL;
    return g_memdup2(&(VercdCatalog){g_steal_pointer(&db)}, sizeof(VercdCatalog));
}

void vercd_catalog_free(VercdCatalog *self)
{
    vercd_db_free(self->db);
    g_free(self);
}

static char *database_key(VercdTable table, const char *key)
{
    const char *slash = table == VERCD_TABLE_VERSIONS ? strrchr(key, '/') : NULL;
    uint32_t number = slash ? vercd_version_number(key, slash + 1) : 0;
    if (number == 0)
        return g_strdup_printf("%c%s", table, key);
    return g_strdup_printf("%c%.*s/#%010u", table, (int)(slash - key), key, number);
}

static json_t *decode(VercdSlice value, GError **error)
{
    g_autoptr(GBytes) data = g_bytes_new_static(value.data, value.size);
    return vercd_json_decode(data, "a record in the index", error);
}

json_t *vercd_catalog_get(VercdCatalog *self, VercdTable table, const char *key, GError **error)
{
    g_autofree char *full = database_key(table, key);
    g_autoptr(GBytes) value = NULL;
    if (!vercd_db_get(self->db, vercd_slice(full), &value, error))
        return NULL;
    if (value == NULL)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "%s does not exist", key);
    return decode((VercdSlice){g_bytes_get_data(value, NULL), g_bytes_get_size(value)}, error);
}

bool vercd_catalog_has(VercdCatalog *self, VercdTable table, const char *key)
{
    g_autoptr(GError) problem = NULL;
    json_decref(vercd_catalog_get(self, table, key, &problem));
    return !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND);
}

typedef struct {
    json_t *records;
    size_t count;
    GError *error;
} Listing;

static bool collect(VercdSlice key, VercdSlice value, void *data)
{
    Listing *listing = data;
    return json_array_append_new(listing->records, decode(value, &listing->error)) == 0 &&
           json_array_size(listing->records) < listing->count;
}

json_t *vercd_catalog_list(VercdCatalog *self, VercdTable table, const char *prefix, GError **error)
{
    return vercd_catalog_page(self, table, prefix, "", SIZE_MAX, error);
}

json_t *vercd_catalog_page(VercdCatalog *self, VercdTable table, const char *prefix,
                           const char *after, size_t count, GError **error)
{
    g_autofree char *full = g_strdup_printf("%c%s", table, prefix),
                    *last = database_key(table, after);
    /* With its NUL, a key is the least that follows it. */
    VercdSlice from =
        strcmp(last, full) > 0 ? (VercdSlice){last, strlen(last) + 1} : vercd_slice(full);
    g_autoptr(json_t) records = json_array();
    Listing listing = {records, count};
    bool scanned = vercd_db_scan(self->db, vercd_slice(full), from, collect, &listing, error);
    g_autoptr(GError) problem = listing.error;
    return scanned && (problem == NULL || vercd_propagate(error, &problem))
               ? g_steal_pointer(&records)
               : NULL;
}

VercdChanges *vercd_changes_new(VercdCatalog *catalog)
{
    return g_memdup2(&(VercdChanges){catalog, json_object(), json_object()}, sizeof(VercdChanges));
}

void vercd_changes_free(VercdChanges *self)
{
    json_decref(self->read);
    json_decref(self->written);
    g_clear_error(&self->error);
    g_free(self);
}

json_t *vercd_changes_get(VercdChanges *self, VercdTable table, const char *key)
{
    g_autofree char *full = database_key(table, key);
    json_t *record = json_object_get(self->written, full);
    if (record == NULL)
        record = json_object_get(self->read, full);
    if (record != NULL)
        return json_is_null(record) ? NULL : record;
    g_autoptr(GError) problem = NULL;
    record = vercd_catalog_get(self->catalog, table, key, &problem);
    if (record != NULL)
        json_object_set_new_nocheck(self->read, full, record);
    else if (self->error == NULL && !vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        self->error = g_steal_pointer(&problem);
    return record;
}

void vercd_changes_put(VercdChanges *self, VercdTable table, const char *key, json_t *record)
{
    g_autofree char *full = database_key(table, key);
    json_object_set_new_nocheck(self->written, full, record ? record : json_null());
}

json_t *vercd_changes_edit(VercdChanges *self, VercdTable table, const char *key)
{
    json_t *record = vercd_changes_get(self, table, key);
    if (record != NULL)
        vercd_changes_put(self, table, key, json_incref(record));
    return record;
}

json_t *vercd_changes_list(VercdChanges *self, VercdTable table)
{
    json_t *records = json_array(), *record = NULL;
    const char *key = NULL;
    json_object_foreach (self->written, key, record)
        if (key[0] == (char)table && !json_is_null(record))
            json_array_append(records, record);
    return records;
}

bool vercd_changes_check(VercdChanges *self, GError **error)
{
    return vercd_check_kept(self->error, error);
}

bool vercd_changes_write(VercdChanges *self, GError **error)
{
    g_autoptr(VercdBatch) batch = vercd_batch_new();
    const char *key = NULL;
    json_t *record = NULL;
    json_object_foreach (self->written, key, record) {
        if (json_is_null(record)) {
            vercd_batch_delete(batch, vercd_slice(key));
            continue;
        }
        g_autoptr(GBytes) value = vercd_json_encode(record);
        vercd_batch_put(batch, vercd_slice(key),
                        (VercdSlice){g_bytes_get_data(value, NULL), g_bytes_get_size(value)});
    }
    return vercd_changes_check(self, error) && vercd_db_write(self->catalog->db, batch, error);
}
