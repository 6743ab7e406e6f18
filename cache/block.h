/* cache/block.h: how bytes lie in the store's objects. An object is a run of blocks, each with a
 * header that holds its length and a checksum tied to its object and offset. */
#pragma once
#include "base/hash.h"
#include "store/store.h"

#include <sys/uio.h>

#define VERCD_BLOCK_SIZE 65536
#define VERCD_BLOCK_HEADER 12

typedef struct {
    uint8_t bytes[16];
} VercdObjectId;

/* An outside object, read in place. It is given headers as it is fetched, so that the cache and
 * replicas treat it as they do any other. */
typedef struct {
    const char *url, *tag;
    uint64_t size;
} VercdPin;

/* length bytes of content, in blocks that start at offset. All but the last block are full. */
typedef struct {
    VercdObjectId object;
    uint64_t offset, length;
    const VercdPin *pin; /* or NULL */
} VercdExtent;

/* A run of whole blocks, headers included. */
typedef struct {
    VercdObjectId object;
    VercdRange range;
    const VercdPin *pin; /* or NULL */
} VercdPlace;

static inline uint64_t vercd_range_end(VercdRange range)
{
    return range.offset + range.length;
}

bool vercd_object_equal(const VercdObjectId *a, const VercdObjectId *b);
VercdHex vercd_object_hex(const VercdObjectId *object);
char *vercd_object_key(const VercdObjectId *object);

/* The room that length bytes of content take as blocks. */
uint64_t vercd_blocks_size(uint64_t length);
/* The blocks that hold range, which lies within the extent and is not empty. */
VercdPlace vercd_extent_place(const VercdExtent *extent, VercdRange range);

/* Writes the header of the block at offset, whose content already follows it. */
void vercd_block_seal(const VercdObjectId *object, uint64_t offset, uint8_t *block,
                      uint32_t length);
/* Whether data is exactly the whole, intact blocks of place. */
bool vercd_blocks_check(const VercdPlace *place, const uint8_t *data);
/* Points parts at the content of blocks that have been checked, one for each block. Returns how
 * many there are; 0 unless they hold exactly length bytes, in full blocks but for the last. */
size_t vercd_blocks_parts(const uint8_t *data, uint64_t length, struct iovec *parts);
/* Checks the blocks of vercd_extent_place(extent, range) in data, and copies range out of them. */
bool vercd_blocks_open(const VercdExtent *extent, VercdRange range, const uint8_t *data, void *out);
