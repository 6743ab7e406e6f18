/* meta/bulk.h: reading many small files of a tree at once. Thread-safe. */
#pragma once
#include "meta/content.h"

#define VERCD_BULK_PARTS 8
#define VERCD_BULK_FILE_LIMIT ((uint64_t)VERCD_BULK_PARTS * VERCD_BLOCK_SIZE)

/* Gets the checked content of the file at position, in parts. Returning false ends the read. */
typedef bool (*VercdBulkSink)(uint32_t position, struct iovec *parts, size_t count, void *data);

/* Passes on the small files among positions. It is a way to read ahead: it leaves out whatever it
 * cannot read, and pinned objects that are not in the cache. */
void vercd_bulk_read(VercdTree *tree, VercdPositions positions, VercdBulkSink sink, void *data);
