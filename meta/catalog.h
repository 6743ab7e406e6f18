/* meta/catalog.h: the log replayed, as JSON records in RocksDB. Reads are thread-safe; changes come
 * from one thread at a time.
 *
 *   artifact  {artifact, serial, last, latest, ready, mtime, owner}
 *   version   {ref, artifact, number, serial, created, mtime, by, recipe, code, inputs, experiment,
 *              state, validation, lifecycle, tree, key, claim, ended, build, log, reused_from,
 *              locations}
 *   tree      {id, manifest, files, bytes}
 *   claim     {key, claim, version, home, by, time}
 *   result    {tree, version}
 *
 * Artifacts and versions get serial numbers in the order of the log, the same on every machine. */
#pragma once
#include "base/json.h"

typedef struct VercdCatalog VercdCatalog;
/* Changes that are seen only through themselves until they are written. */
typedef struct VercdChanges VercdChanges;

typedef enum {
    VERCD_TABLE_ARTIFACTS = 'a',  /* by KIND/NAME */
    VERCD_TABLE_VERSIONS = 'v',   /* by KIND/NAME/vN */
    VERCD_TABLE_SERIALS = 's',    /* by serial number: {name} of an artifact or a version */
    VERCD_TABLE_IDENTITIES = 'i', /* by a recipe's identity: {ref} of the last version with it */
    VERCD_TABLE_TREES = 't',      /* by tree id */
    VERCD_TABLE_CLAIMS = 'c',     /* by build key */
    VERCD_TABLE_RESULTS = 'r',    /* by build key */
    VERCD_TABLE_REPLICAS = 'p',   /* by URL: {url} */
    VERCD_TABLE_STATE = 'z',      /* "tip", "serial", "home", "probed" */
} VercdTable;

VercdCatalog *vercd_catalog_open(const char *folder, GError **error);
void vercd_catalog_free(VercdCatalog *self);

/* Fails with VERCD_ERROR_NOT_FOUND, and a terse message, if there is no such record. */
json_t *vercd_catalog_get(VercdCatalog *self, VercdTable table, const char *key, GError **error);
/* The records whose keys start with prefix, in order; versions by number within their artifact. */
json_t *vercd_catalog_list(VercdCatalog *self, VercdTable table, const char *prefix,
                           GError **error);

VercdChanges *vercd_changes_new(VercdCatalog *catalog);
void vercd_changes_free(VercdChanges *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdChanges, vercd_changes_free)
/* A record that lives as long as self, or NULL. A failure to read is kept for vercd_changes_check.
 */
json_t *vercd_changes_get(VercdChanges *self, VercdTable table, const char *key);
/* Takes record, which may be changed further afterwards. NULL deletes. */
void vercd_changes_put(VercdChanges *self, VercdTable table, const char *key, json_t *record);
/* As vercd_changes_get, for a record that the caller will change. */
json_t *vercd_changes_edit(VercdChanges *self, VercdTable table, const char *key);
/* The records that were put or edited in table, as an array. */
json_t *vercd_changes_list(VercdChanges *self, VercdTable table);
bool vercd_changes_check(VercdChanges *self, GError **error);
bool vercd_changes_write(VercdChanges *self, GError **error);
