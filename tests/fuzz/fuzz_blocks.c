/* Blocks are written, damaged and read. The input gives the extent, the range to read, and then
 * bytes to flip. A read gives the right bytes or fails, and it fails only if damage is in its way.
 */
#include "cache/block.h"
#include "tests/fuzz/support.h"

#define MOST_BLOCKS 3
#define STRIDE (VERCD_BLOCK_SIZE + VERCD_BLOCK_HEADER)

typedef struct __attribute__((packed)) {
    uint32_t offset, length, start, count;
} Shape;

typedef struct __attribute__((packed)) {
    uint32_t position;
    uint8_t bits;
} Flip;

static uint8_t content[MOST_BLOCKS * VERCD_BLOCK_SIZE];

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (size_t i = 0; i < sizeof content; i++)
        content[i] = i % 251;
    return 0;
}

static uint8_t *write_blocks(const VercdExtent *extent)
{
    uint8_t *blocks = g_malloc(vercd_blocks_size(extent->length));
    for (uint64_t done = 0, at = 0; done < extent->length; done += VERCD_BLOCK_SIZE, at += STRIDE) {
        uint32_t length = MIN(VERCD_BLOCK_SIZE, extent->length - done);
        memcpy(blocks + at + VERCD_BLOCK_HEADER, content + done, length);
        vercd_block_seal(&extent->object, extent->offset + at, blocks + at, length);
    }
    return blocks;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(Shape))
        return 0;
    g_assert_false(vercd_blocks_check(&(VercdPlace){.range.length = size}, data));

    const Shape *shape = (const Shape *)data;
    VercdExtent extent = {.offset = shape->offset, .length = 1 + shape->length % sizeof content};
    VercdRange range = {shape->start % extent.length};
    range.length = 1 + shape->count % (extent.length - range.offset);
    g_autofree uint8_t *blocks = write_blocks(&extent);
    VercdPlace place = vercd_extent_place(&extent, range);
    const uint8_t *intact = blocks + (place.range.offset - extent.offset);
    g_autofree uint8_t *fetched = g_memdup2(intact, place.range.length);
    const Flip *flips = (const Flip *)(shape + 1);
    for (size_t i = 0; i < (size - sizeof *shape) / sizeof *flips; i++)
        fetched[flips[i].position % place.range.length] ^= flips[i].bits;

    bool is_intact = memcmp(fetched, intact, place.range.length) == 0;
    g_autofree uint8_t *out = g_malloc(range.length);
    g_assert_cmpint(vercd_blocks_check(&place, fetched), ==, is_intact);
    g_assert_cmpint(vercd_blocks_open(&extent, range, fetched, out), ==, is_intact);
    if (!is_intact)
        return 0;
    g_assert_cmpmem(out, range.length, content + range.offset, range.length);
    struct iovec parts[MOST_BLOCKS];
    g_assert_cmpuint(vercd_blocks_parts(blocks, extent.length, parts), >, 0);
    place.range.offset++;
    g_assert_false(vercd_blocks_check(&place, fetched));
    return 0;
}
