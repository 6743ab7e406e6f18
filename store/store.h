/* store/store.h: where bytes live for good. Every operation is thread-safe and may block.
 *
 * A key is a path below the store's URL, with no leading slash. VERCD_ERROR_NOT_FOUND means that
 * the store itself said that this key is absent, and never that the store could not be asked.
 * Passing faults are retried inside the call; VERCD_ERROR_UNAVAILABLE means that they lasted, and
 * a write that ends so may still have happened. A key with an empty, "." or ".." part is
 * VERCD_ERROR_INVALID, as is a bucket that does not exist. Messages name the object's URL.
 *
 * While a local store's top folder is missing, calls give VERCD_ERROR_UNAVAILABLE, but a listing of
 * "" is empty, and writing a key with no slash in it makes the folder. */
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef struct VercdStore VercdStore;

typedef struct {
    uint64_t offset, length;
} VercdRange;

typedef struct {
    const char *key;
    uint64_t size;
    int64_t mtime;   /* seconds since 1970 */
    const char *tag; /* opaque ASCII that changes when the content does */
    bool is_folder;  /* an empty folder or a folder marker; key has no trailing slash */
} VercdStoreItem;

/* Returning false, with an error, ends the listing. */
typedef bool (*VercdStoreVisit)(const VercdStoreItem *item, void *data, GError **error);
/* Fills out with a range of what is being uploaded. A range may be asked for more than once. */
typedef bool (*VercdStoreSource)(VercdRange range, void *out, void *data, GError **error);

typedef struct {
    /* Writes key, all or nothing, durably. Fails with VERCD_ERROR_EXISTS if it is there, which may
     * be the work of an earlier attempt whose reply was lost. */
    bool (*create)(VercdStore *self, const char *key, GBytes *data, GError **error);
    /* Writes key whether or not it is there, all or nothing, in bounded memory. */
    bool (*upload)(VercdStore *self, const char *key, uint64_t size, VercdStoreSource source,
                   void *data, GError **error);
    /* The whole object. More than limit bytes is VERCD_ERROR_DAMAGED. */
    GBytes *(*get)(VercdStore *self, const char *key, size_t limit, GError **error);
    /* Fills all of range, which is not empty. An object that ends too soon is VERCD_ERROR_DAMAGED.
     * With a tag from list or stat, an object that no longer has it is VERCD_ERROR_CHANGED. */
    bool (*read)(VercdStore *self, const char *key, const char *tag, VercdRange range, void *out,
                 GError **error);
    /* Visits the one object at key. A folder is VERCD_ERROR_NOT_FOUND. */
    bool (*stat)(VercdStore *self, const char *key, VercdStoreVisit visit, void *data,
                 GError **error);
    /* Visits everything below folder ("" for all), in no set order. An absent folder is empty. */
    bool (*list)(VercdStore *self, const char *folder, VercdStoreVisit visit, void *data,
                 GError **error);
    /* An absent key is no error. */
    bool (*remove)(VercdStore *self, const char *key, GError **error);
    void (*free)(VercdStore *self);
    /* A listing of everything that shows unfinished files too. NULL if a write leaves none. */
    bool (*list_with_drafts)(VercdStore *self, VercdStoreVisit visit, void *data, GError **error);
    /* The HOST:PORT that answered last. NULL if a URL names no servers. */
    const char *(*server)(VercdStore *self);
} VercdStoreOps;

/* Each backend embeds this as its first member. */
struct VercdStore {
    const VercdStoreOps *ops;
    char *url;           /* canonical, and free of secrets */
    bool is_local;       /* reads need no network, and so no cache */
    _Atomic bool closed; /* see vercd_store_interrupt */
};

/* Call once, before any thread starts. */
void vercd_store_init(void);

/* The canonical form of a folder's path, or of a file://, s3://, webhdfs:// or swebhdfs:// URL.
 * Anything else is VERCD_ERROR_INVALID. */
char *vercd_store_canonical_url(const char *url, GError **error);
/* Splits a canonical URL into that of its bucket, cluster or "/", and the key below that. */
char *vercd_store_split_url(const char *url, char **key);
/* The inverse of vercd_store_split_url, for any canonical URL. */
char *vercd_store_join_url(const char *url, const char *key);
/* The URL of key in S3 or HDFS as other programs take it: with no user and no options, and of
 * several NameNodes the one that answered last. */
char *vercd_store_plain_url(VercdStore *self, const char *key);
/* Whether one canonical URL is the other or lies below it. Profiles and users must be the same. */
bool vercd_store_url_lies_in(const char *url, const char *other);

/* Picks the backend from the scheme of url. Contacts nothing and creates nothing. */
VercdStore *vercd_store_open(const char *url, GError **error);
/* Makes remote calls, those under way too, fail soon with VERCD_ERROR_CANCELLED. */
void vercd_store_interrupt(VercdStore *self);
void vercd_store_free(VercdStore *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdStore, vercd_store_free)

bool vercd_store_create(VercdStore *self, const char *key, GBytes *data, GError **error);
bool vercd_store_upload(VercdStore *self, const char *key, uint64_t size, VercdStoreSource source,
                        void *data, GError **error);
/* vercd_store_upload of bytes in memory. */
bool vercd_store_replace(VercdStore *self, const char *key, GBytes *data, GError **error);
GBytes *vercd_store_get(VercdStore *self, const char *key, size_t limit, GError **error);
bool vercd_store_read(VercdStore *self, const char *key, const char *tag, VercdRange range,
                      void *out, GError **error);
bool vercd_store_stat(VercdStore *self, const char *key, VercdStoreVisit visit, void *data,
                      GError **error);
/* vercd_store_stat for just the size. *size is left alone after a failure. */
bool vercd_store_size(VercdStore *self, const char *key, uint64_t *size, GError **error);
bool vercd_store_list(VercdStore *self, const char *folder, VercdStoreVisit visit, void *data,
                      GError **error);
bool vercd_store_remove(VercdStore *self, const char *key, GError **error);

/* Removes the unfinished files that crashed writers left, if they were last written before that
 * time, in seconds since 1970. Adds their size to *bytes. A write that loses its file fails. */
bool vercd_store_sweep(VercdStore *self, int64_t before, uint64_t *bytes, GError **error);

/* Creates a key under probes/ twice, then races several writers for another, and removes both.
 * Fails with VERCD_ERROR_UNSUPPORTED unless exactly one create of each succeeds. It makes a local
 * store's top folder if that is missing. */
bool vercd_store_probe(VercdStore *self, GError **error);
