/* meta/catalog.h: the log replayed, as JSON records in RocksDB. Reads are thread-safe; changes come
 * from one thread at a time.
 *
 *   artifact  {artifact, serial, last, latest, ready, live (versions), mtime, owner, tags}
 *   version   {ref, artifact, number, below (the next lower number), serial, created, mtime, by,
 *              inputs, experiment, state, validation, lifecycle, tags, locations,
 *              code, tree (ids),
 *              key, claim, ended, build, reused_from,
 *              verdict (of the last validation that ended), reproduced {identical, by, time},
 *              changed {by, time} (of its lifecycle), releases, held_by (a release downstream),
 *              and the blobs recipe, log, annotations, report, validation_log, reproduction}
 *             A release is a built version of production/NAMESPACE/NAME with no recipe. Its "model"
 *             is also its one input.
 *   tree      {id, manifest, files, bytes}
 *   claim     {key, claim, version, home, by, time}
 *   result    {tree, version, holders (the versions that keep it)}
 *   event     {entry, index, time, by, artifact, ref, event, detail}
 *
 * Artifacts and versions get serial numbers in the order of the log, the same on every machine. */
#pragma once
#include "base/json.h"

typedef struct VercdCatalog VercdCatalog;
/* Changes that are seen only through themselves until they are written. */
typedef struct VercdChanges VercdChanges;

typedef enum {
    VERCD_TABLE_ARTIFACTS = 'a',   /* by KIND/NAME */
    VERCD_TABLE_VERSIONS = 'v',    /* by KIND/NAME/vN */
    VERCD_TABLE_SERIALS = 's',     /* by serial number: {name, table} */
    VERCD_TABLE_IDENTITIES = 'i',  /* by a recipe's identity: {ref} of the last version with it */
    VERCD_TABLE_TREES = 't',       /* by tree id */
    VERCD_TABLE_CLAIMS = 'c',      /* by build key */
    VERCD_TABLE_RESULTS = 'r',     /* by build key */
    VERCD_TABLE_REPLICAS = 'p',    /* by URL: {url} */
    VERCD_TABLE_NAMESPACES = 'n',  /* by production/NAMESPACE: {artifact, serial, mtime} */
    VERCD_TABLE_DEPENDANTS = 'd',  /* by INPUT/DEPENDANT: {ref}; by INPUT: {count}. None deleted */
    VERCD_TABLE_HISTORY = 'h',     /* by REF/#, ARTIFACT/# and /#, then newest first: an event */
    VERCD_TABLE_ITEMS = 'e',       /* by the key of one run of `each`: {key, tree, version} */
    VERCD_TABLE_VALIDATIONS = 'l', /* by version, while one runs: {version, run, home, by, time} */
    VERCD_TABLE_CONDEMNED = 'x',   /* by object id: {} */
    VERCD_TABLE_DAMAGED = 'y',     /* by object id: {id} */
    VERCD_TABLE_STATE = 'z', /* "tip", "serial", "events" (counts), "home", "pin REF" and such */
} VercdTable;

/* One that another layout of records wrote is emptied, to be replayed. */
VercdCatalog *vercd_catalog_open(const char *folder, GError **error);
void vercd_catalog_free(VercdCatalog *self);

/* Fails with VERCD_ERROR_NOT_FOUND, and a terse message, if there is no such record. */
json_t *vercd_catalog_get(VercdCatalog *self, VercdTable table, const char *key, GError **error);
/* The records whose keys start with prefix, in order; versions by number within their artifact. */
json_t *vercd_catalog_list(VercdCatalog *self, VercdTable table, const char *prefix,
                           GError **error);

/* At most count of those that follow the key `after`, which may be "". */
json_t *vercd_catalog_page(VercdCatalog *self, VercdTable table, const char *prefix,
                           const char *after, size_t count, GError **error);
/* Whether it has such a record. One that cannot be read counts as there. */
bool vercd_catalog_has(VercdCatalog *self, VercdTable table, const char *key);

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
