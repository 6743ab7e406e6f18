/* cache/disk.h: ranges of objects kept in a few large files, called segments, with their index in
 * RocksDB. Thread-safe. Nothing here is synced or trusted: the caller checks what it reads, and a
 * failure to keep something is only a later miss. */
#pragma once
#include "cache/block.h"

typedef struct VercdDisk VercdDisk;

typedef struct {
    uint64_t capacity, used, pinned;
} VercdDiskUsage;

VercdDisk *vercd_disk_open(const char *folder, const char *index_folder, uint64_t capacity,
                           GError **error);
void vercd_disk_free(VercdDisk *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdDisk, vercd_disk_free)

void vercd_disk_resize(VercdDisk *self, uint64_t capacity);
VercdDiskUsage vercd_disk_usage(VercdDisk *self);

/* Fills out and returns true if all of place is held. */
bool vercd_disk_read(VercdDisk *self, const VercdPlace *place, void *out);
/* Keeps data, making room by dropping the segments that were read least recently. */
void vercd_disk_write(VercdDisk *self, const VercdPlace *place, const void *data);
/* Writes data over what is held of place, where it lies, so that a pin still covers it. */
void vercd_disk_mend(VercdDisk *self, const VercdPlace *place, const void *data);
/* The parts of place that are not held, as VercdRange, in order. */
GArray *vercd_disk_gaps(VercdDisk *self, const VercdPlace *place);
/* For what has just been written: fails with VERCD_ERROR_NO_SPACE unless all of place is held. */
bool vercd_disk_check_held(VercdDisk *self, const VercdPlace *place, GError **error);
/* Drops place and frees its disk space. Pinned segments are spared unless force is set. Returns
 * the bytes dropped. */
uint64_t vercd_disk_drop(VercdDisk *self, const VercdPlace *place, bool force);
/* Has the kernel give up its copy in memory of what is held of object. It waits for the disk. */
void vercd_disk_release_memory(VercdDisk *self, const VercdObjectId *object);
/* Drops every segment that is not pinned. */
uint64_t vercd_disk_clear(VercdDisk *self);

/* Keeps the segments that hold place until name is unpinned. Fails with VERCD_ERROR_NO_SPACE if
 * place is not held, or if pins would take more than nine tenths of the capacity. */
bool vercd_disk_pin(VercdDisk *self, const char *name, const VercdPlace *place, GError **error);
/* Fails with VERCD_ERROR_NOT_FOUND if name is not pinned. */
bool vercd_disk_unpin(VercdDisk *self, const char *name, GError **error);
/* The pinned names, sorted. */
GPtrArray *vercd_disk_pins(VercdDisk *self);
