#include "cache/block.h"

#include <string.h>

#define STRIDE (VERCD_BLOCK_SIZE + VERCD_BLOCK_HEADER)

typedef struct __attribute__((packed)) {
    uint64_t checksum; /* of length and the content */
    uint32_t length;
} Header;

bool vercd_object_equal(const VercdObjectId *a, const VercdObjectId *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

VercdHex vercd_object_hex(const VercdObjectId *object)
{
    return vercd_hex(object->bytes, sizeof object->bytes);
}

char *vercd_object_key(const VercdObjectId *object)
{
    VercdHex hex = vercd_object_hex(object);
    return g_strdup_printf("objects/%.2s/%s", hex.text, hex.text);
}

uint64_t vercd_blocks_size(uint64_t length)
{
    return length + (length + VERCD_BLOCK_SIZE - 1) / VERCD_BLOCK_SIZE * VERCD_BLOCK_HEADER;
}

VercdPlace vercd_extent_place(const VercdExtent *extent, VercdRange range)
{
    uint64_t first = range.offset / VERCD_BLOCK_SIZE;
    uint64_t after = (vercd_range_end(range) + VERCD_BLOCK_SIZE - 1) / VERCD_BLOCK_SIZE;
    uint64_t length = MIN(after * VERCD_BLOCK_SIZE, extent->length) - first * VERCD_BLOCK_SIZE;
    return (VercdPlace){
        extent->object, {extent->offset + first * STRIDE, vercd_blocks_size(length)}, extent->pin};
}

static uint64_t checksum(const VercdObjectId *object, uint64_t offset, const uint8_t *block,
                         uint32_t length)
{
    uint64_t seed = vercd_checksum(object, sizeof *object, offset);
    return vercd_checksum(block + sizeof(uint64_t), sizeof length + length, seed);
}

void vercd_block_seal(const VercdObjectId *object, uint64_t offset, uint8_t *block, uint32_t length)
{
    Header *header = (Header *)block;
    header->length = GUINT32_TO_LE(length);
    header->checksum = GUINT64_TO_LE(checksum(object, offset, block, length));
}

/* The length of the content if an intact block starts at data + at; otherwise 0. */
static uint32_t check_block(const VercdPlace *place, const uint8_t *data, uint64_t at)
{
    uint64_t room = place->range.length - at;
    if (room <= VERCD_BLOCK_HEADER)
        return 0;
    const Header *header = (const Header *)(data + at);
    uint32_t length = GUINT32_FROM_LE(header->length);
    bool intact = length <= MIN(VERCD_BLOCK_SIZE, room - VERCD_BLOCK_HEADER) &&
                  GUINT64_FROM_LE(header->checksum) ==
                      checksum(&place->object, place->range.offset + at, data + at, length);
    return intact ? length : 0;
}

bool vercd_blocks_check(const VercdPlace *place, const uint8_t *data)
{
    for (uint64_t at = 0; at < place->range.length;) {
        uint32_t length = check_block(place, data, at);
        if (length == 0)
            return false;
        at += VERCD_BLOCK_HEADER + length;
    }
    return true;
}

size_t vercd_blocks_parts(const uint8_t *data, uint64_t length, struct iovec *parts)
{
    size_t count = 0;
    for (uint64_t done = 0; done < length; done += VERCD_BLOCK_SIZE, data += STRIDE) {
        size_t size = MIN(VERCD_BLOCK_SIZE, length - done);
        if (GUINT32_FROM_LE(((const Header *)data)->length) != size)
            return 0;
        parts[count++] = (struct iovec){(void *)(data + VERCD_BLOCK_HEADER), size};
    }
    return count;
}

bool vercd_blocks_open(const VercdExtent *extent, VercdRange range, const uint8_t *data, void *out)
{
    VercdPlace place = vercd_extent_place(extent, range);
    uint64_t start = range.offset - range.offset % VERCD_BLOCK_SIZE;
    for (uint64_t at = 0; at < place.range.length; at += STRIDE, start += VERCD_BLOCK_SIZE) {
        uint64_t length = MIN(VERCD_BLOCK_SIZE, extent->length - start);
        if (check_block(&place, data, at) != length)
            return false;
        uint64_t from = MAX(start, range.offset), to = MIN(start + length, vercd_range_end(range));
        memcpy((uint8_t *)out + (from - range.offset),
               data + at + VERCD_BLOCK_HEADER + (from - start), to - from);
    }
    return true;
}
