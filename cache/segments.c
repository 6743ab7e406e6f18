#include "cache/segments.h"

#include "base/io.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

VercdSegment *vercd_segment_ref(VercdSegment *segment)
{
    return g_atomic_rc_box_acquire(segment);
}

static void close_segment(void *segment)
{
    close(((VercdSegment *)segment)->fd);
}

void vercd_segment_unref(VercdSegment *segment)
{
    g_atomic_rc_box_release_full(segment, close_segment);
}

static char *path_of(const VercdSegments *self, uint64_t id)
{
    return g_strdup_printf("%s/%016" PRIx64, self->folder, id);
}

static VercdSegment *open_segment(VercdSegments *self, uint64_t id, int flags)
{
    g_autofree char *path = path_of(self, id);
    vercd_autofd int fd = open(path, O_RDWR | O_NOATIME | O_CLOEXEC | flags, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;
    VercdSegment *segment = g_atomic_rc_box_new(VercdSegment);
    *segment = (VercdSegment){id, g_steal_fd(&fd), status.st_size,
                              MIN(status.st_size, status.st_blocks * 512), ++self->clock};
    g_hash_table_insert(self->by_id, &segment->id, segment);
    self->used += segment->used;
    return segment;
}

bool vercd_segments_load(VercdSegments *self, const char *folder, GError **error)
{
    *self = (VercdSegments){g_strdup(folder),
                            g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
                                                  (GDestroyNotify)vercd_segment_unref)};
    g_autoptr(GPtrArray) names =
        vercd_make_folder(folder, 0700, error) ? vercd_list_folder(folder, error) : NULL;
    if (names == NULL)
        return false;
    /* Ids are times, so the oldest comes first and the newest goes on taking data. */
    for (guint i = 0; i < names->len; i++) {
        guint64 id = 0;
        if (g_ascii_string_to_unsigned(names->pdata[i], 16, 1, G_MAXINT64, &id, NULL))
            self->current = open_segment(self, id, 0);
    }
    return true;
}

void vercd_segments_clear(VercdSegments *self)
{
    g_clear_pointer(&self->by_id, g_hash_table_unref);
    g_clear_pointer(&self->folder, g_free);
}

VercdSegment *vercd_segments_find(VercdSegments *self, uint64_t id)
{
    return g_hash_table_lookup(self->by_id, &id);
}

VercdSegment *vercd_segments_coldest(VercdSegments *self)
{
    VercdSegment *coldest = NULL, *segment = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->by_id);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&segment))
        if (segment->pins == 0 && (coldest == NULL || segment->last_read < coldest->last_read))
            coldest = segment;
    return coldest;
}

uint64_t vercd_segments_pinned(VercdSegments *self)
{
    uint64_t total = 0;
    VercdSegment *segment = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->by_id);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&segment))
        total += segment->pins > 0 ? segment->used : 0;
    return total;
}

static bool is_linked(const VercdSegment *segment)
{
    struct stat status;
    return fstat(segment->fd, &status) == 0 && status.st_nlink > 0;
}

VercdSegment *vercd_segments_reserve(VercdSegments *self, uint64_t size, uint64_t limit,
                                     uint64_t *offset)
{
    if (self->current == NULL || self->current->end + size > limit || !is_linked(self->current)) {
        vercd_make_folder(self->folder, 0700, NULL);
        self->current = open_segment(self, g_get_real_time(), O_CREAT | O_EXCL);
    }
    VercdSegment *segment = self->current;
    if (segment == NULL)
        return NULL;
    *offset = segment->end;
    segment->end += size;
    segment->used += size;
    segment->last_read = ++self->clock;
    self->used += size;
    return segment;
}

void vercd_segments_punch(VercdSegments *self, VercdSegment *segment, uint64_t offset,
                          uint64_t size)
{
    /* Less than a page frees nothing, and stays counted until its segment goes. */
    uint64_t from = (offset + 4095) / 4096 * 4096, to = (offset + size) / 4096 * 4096;
    if (from >= to || fallocate(segment->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                (off_t)from, (off_t)(to - from)) != 0)
        return;
    uint64_t freed = MIN(to - from, segment->used);
    segment->used -= freed;
    self->used -= freed;
}

void vercd_segments_remove(VercdSegments *self, VercdSegment *segment)
{
    g_autofree char *path = path_of(self, segment->id);
    unlink(path);
    self->used -= segment->used;
    if (self->current == segment)
        self->current = NULL;
    g_hash_table_remove(self->by_id, &segment->id);
}

/* The kernel drops only pages that are clean, and only whole folios, which may be 2 MiB. */
void vercd_segment_release_memory(VercdSegment *segment, uint64_t offset, uint64_t size)
{
    const uint64_t folio = 2 * VERCD_MIB;
    off_t from = (off_t)(offset / folio * folio),
          length = (off_t)((offset + size + folio - 1) / folio * folio) - from;
    sync_file_range(segment->fd, from, length,
                    SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                        SYNC_FILE_RANGE_WAIT_AFTER);
    posix_fadvise(segment->fd, from, length, POSIX_FADV_DONTNEED);
}
