/* base/db.h: RocksDB. Thread-safe. A database here can always be rebuilt, so writes are ordered
 * and atomic, but not synced. */
#pragma once
#include "base/error.h"

#include <string.h>

typedef struct VercdDb VercdDb;
typedef struct VercdBatch VercdBatch;

typedef struct {
    const void *data;
    size_t size;
} VercdSlice;

static inline VercdSlice vercd_slice(const char *text)
{
    return (VercdSlice){text, strlen(text)};
}

#define VERCD_SLICE_OF(variable) ((VercdSlice){&(variable), sizeof(variable)})

/* Opens or creates the database. One that is damaged is replaced by an empty one. */
VercdDb *vercd_db_open(const char *path, GError **error);
void vercd_db_free(VercdDb *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdDb, vercd_db_free)

/* *value is NULL if the key is absent. */
bool vercd_db_get(VercdDb *self, VercdSlice key, GBytes **value, GError **error);
bool vercd_db_put(VercdDb *self, VercdSlice key, VercdSlice value, GError **error);

/* Visits in order the keys that start with prefix and are not below from, until visit returns
 * false. The slices last only for the call. */
typedef bool (*VercdDbVisit)(VercdSlice key, VercdSlice value, void *data);
bool vercd_db_scan(VercdDb *self, VercdSlice prefix, VercdSlice from, VercdDbVisit visit,
                   void *data, GError **error);

VercdBatch *vercd_batch_new(void);
void vercd_batch_put(VercdBatch *self, VercdSlice key, VercdSlice value);
void vercd_batch_delete(VercdBatch *self, VercdSlice key);
void vercd_batch_free(VercdBatch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdBatch, vercd_batch_free)
bool vercd_db_write(VercdDb *self, VercdBatch *batch, GError **error);
