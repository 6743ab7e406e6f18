/* cache/pack.h: writing new objects. Content goes into packs of some tens of MiB, which are
 * uploaded in the background and kept in the cache. One thread at a time. */
#pragma once
#include "base/json.h"
#include "cache/cache.h"

/* The most that a blob may hold. */
#define VERCD_BLOB_LIMIT (32 * VERCD_MIB)

typedef struct VercdPacker VercdPacker;

/* Content in one extent, with its SHA-256: a recipe, a log, or a page of a manifest. */
typedef struct {
    VercdExtent extent;
    VercdHash hash;
} VercdBlob;

VercdPacker *vercd_packer_new(VercdCache *cache);
/* Waits for the uploads under way. What was not finished is never referred to, and is removed if
 * the store ran out of room. */
void vercd_packer_free(VercdPacker *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdPacker, vercd_packer_free)

/* Appends the next part of a file, and extends or adds to its extents (VercdExtent). The size of
 * every part but the last is a multiple of VERCD_BLOCK_SIZE. */
bool vercd_packer_add(VercdPacker *self, const void *data, size_t size, GArray *extents,
                      GError **error);
bool vercd_packer_add_blob(VercdPacker *self, GBytes *data, VercdBlob *blob, GError **error);
/* Makes what is added afterwards go into a new object. */
bool vercd_packer_cut(VercdPacker *self, GError **error);
/* The same, but returns once all that was added is durable. */
bool vercd_packer_finish(VercdPacker *self, GError **error);

/* Reads a blob and checks its SHA-256. */
GBytes *vercd_blob_read(VercdCache *cache, const VercdBlob *blob, VercdWait wait, GError **error);
json_t *vercd_blob_to_json(const VercdBlob *blob);
/* Fails with VERCD_ERROR_DAMAGED unless value is well formed and within the limits. */
bool vercd_blob_from_json(const json_t *value, VercdBlob *blob, GError **error);
