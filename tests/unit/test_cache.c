#include "base/io.h"
#include "cache/disk.h"
#include "tests/unit/support.h"

static const VercdObjectId OBJECT = {{1}}, OTHER = {{2}};

static void test_block_is_tied_to_its_place(void)
{
    uint8_t block[VERCD_BLOCK_HEADER + 5] = "............hello";
    vercd_block_seal(&OBJECT, 100, block, 5);
    g_assert_true(vercd_blocks_check(&(VercdPlace){OBJECT, {100, sizeof block}}, block));
    g_assert_false(vercd_blocks_check(&(VercdPlace){OBJECT, {101, sizeof block}}, block));
    g_assert_false(vercd_blocks_check(&(VercdPlace){OTHER, {100, sizeof block}}, block));
    g_assert_false(vercd_blocks_check(&(VercdPlace){OBJECT, {100, sizeof block - 1}}, block));
    for (size_t bit = 0; bit < 8 * sizeof block; bit++) {
        block[bit / 8] ^= 1 << bit % 8;
        g_assert_false(vercd_blocks_check(&(VercdPlace){OBJECT, {100, sizeof block}}, block));
        block[bit / 8] ^= 1 << bit % 8;
    }
    uint8_t zeros[sizeof block] = {0};
    g_assert_false(vercd_blocks_check(&(VercdPlace){OBJECT, {100, sizeof zeros}}, zeros));
}

static VercdDisk *open_disk(const char *folder, uint64_t capacity)
{
    g_autofree char *blocks = g_build_filename(folder, "blocks", NULL),
                    *index = g_build_filename(folder, "index", NULL);
    VercdDisk *disk = vercd_disk_open(blocks, index, capacity, NULL);
    g_assert_nonnull(disk);
    return disk;
}

/* Random writes and drops that overlap, against a plain map of which bytes are held. */
static void test_disk_follows_a_model(void)
{
    enum {
        SIZE = 20000
    };
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(VercdDisk) disk = open_disk(folder, VERCD_GIB);
    g_autoptr(GBytes) content = random_bytes(SIZE, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const char *data = g_bytes_get_data(content, NULL);
    g_autofree char *held = g_malloc0(SIZE), *out = g_malloc(SIZE);
    for (int step = 0; step < 3000; step++) {
        VercdRange range = {g_rand_int_range(random, 0, SIZE - 600),
                            g_rand_int_range(random, 1, 600)};
        VercdPlace place = {OBJECT, range};
        bool whole = memchr(held + range.offset, 0, range.length) == NULL;
        g_autoptr(GArray) gaps = vercd_disk_gaps(disk, &place);
        g_assert_cmpint(gaps->len == 0, ==, whole);
        g_assert_cmpint(vercd_disk_read(disk, &place, out), ==, whole);
        if (whole)
            g_assert_cmpmem(out, range.length, data + range.offset, range.length);
        g_assert_false(vercd_disk_read(disk, &(VercdPlace){OTHER, range}, out));
        bool writes = step % 4 != 0;
        if (writes)
            vercd_disk_write(disk, &place, data + range.offset);
        else
            vercd_disk_drop(disk, &place, false);
        memset(held + range.offset, writes, range.length);
        if (step % 1000 == 999) {
            vercd_disk_free(disk);
            disk = open_disk(folder, VERCD_GIB);
        }
    }
}

static VercdPlace piece(uint64_t index)
{
    return (VercdPlace){OBJECT, {index * 32 * VERCD_KIB, 32 * VERCD_KIB}};
}

static void test_disk_keeps_what_is_pinned_or_read(void)
{
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(VercdDisk) disk = open_disk(folder, VERCD_MIB);
    g_autofree char *data = g_malloc0(32 * VERCD_KIB);
    VercdPlace pinned = piece(0), read = piece(1), unread = piece(2);
    vercd_disk_write(disk, &pinned, data);
    g_assert_true(vercd_disk_pin(disk, "name", &pinned, NULL));
    vercd_disk_free(disk);
    disk = open_disk(folder, VERCD_MIB);
    for (uint64_t i = 1; i < 200; i++) {
        VercdPlace place = piece(i);
        vercd_disk_write(disk, &place, data);
        g_assert_true(vercd_disk_read(disk, &read, data));
        g_assert_cmpuint(vercd_disk_usage(disk).used, <=, VERCD_MIB);
    }
    g_assert_false(vercd_disk_read(disk, &unread, data));
    vercd_disk_clear(disk);
    g_assert_true(vercd_disk_read(disk, &pinned, data));
    g_assert_true(vercd_disk_unpin(disk, "name", NULL));
    vercd_disk_clear(disk);
    g_assert_false(vercd_disk_read(disk, &pinned, data));
    g_assert_cmpuint(vercd_disk_usage(disk).used, ==, 0);
}

static void test_disk_frees_files_that_its_index_lost(void)
{
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(VercdDisk) disk = open_disk(folder, VERCD_MIB);
    vercd_disk_write(disk, &(VercdPlace){OBJECT, {0, 5}}, "hello");
    vercd_disk_free(disk);
    g_autofree char *index = g_build_filename(folder, "index", NULL),
                    *blocks = g_build_filename(folder, "blocks", NULL);
    write_text(index, "CURRENT", "nonsense");
    disk = open_disk(folder, VERCD_MIB);
    g_assert_cmpuint(vercd_disk_usage(disk).used, ==, 0);
    g_autoptr(GPtrArray) names = vercd_list_folder(blocks, NULL);
    g_assert_cmpuint(names->len, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/block/checksum-is-tied-to-object-offset-and-every-bit",
                    test_block_is_tied_to_its_place);
    g_test_add_func("/disk/holds-exactly-what-was-written-and-not-dropped",
                    test_disk_follows_a_model);
    g_test_add_func("/disk/evicts-neither-what-is-pinned-nor-what-is-read",
                    test_disk_keeps_what_is_pinned_or_read);
    g_test_add_func("/disk/frees-files-that-a-damaged-index-lost",
                    test_disk_frees_files_that_its_index_lost);
    return g_test_run();
}
