/* cache/segments.h: the cache's files, and how much room they take. Private to cache/disk.c,
 * whose lock guards all of it. */
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef struct {
    uint64_t id;
    int fd;
    uint64_t end;  /* where the next write goes */
    uint64_t used; /* end, less the holes */
    uint64_t last_read;
    unsigned pins;
} VercdSegment;

typedef struct {
    char *folder;
    GHashTable *by_id;
    VercdSegment *current; /* takes new data; or NULL */
    uint64_t used, clock;
} VercdSegments;

bool vercd_segments_load(VercdSegments *self, const char *folder, GError **error);
void vercd_segments_clear(VercdSegments *self);

/* Borrowed; NULL if there is none. */
VercdSegment *vercd_segments_find(VercdSegments *self, uint64_t id);
/* The segment that is not pinned and was read longest ago. Borrowed; NULL if there is none. */
VercdSegment *vercd_segments_coldest(VercdSegments *self);
uint64_t vercd_segments_pinned(VercdSegments *self);

/* Sets size bytes aside at *offset, in a new file if the current one would pass limit. Borrowed;
 * NULL if no file can be made. */
VercdSegment *vercd_segments_reserve(VercdSegments *self, uint64_t size, uint64_t limit,
                                     uint64_t *offset);
void vercd_segments_punch(VercdSegments *self, VercdSegment *segment, uint64_t offset,
                          uint64_t size);
void vercd_segments_remove(VercdSegments *self, VercdSegment *segment);

void vercd_segment_release_memory(VercdSegment *segment, uint64_t offset, uint64_t size);

/* A reference keeps fd open for use outside the lock. */
VercdSegment *vercd_segment_ref(VercdSegment *segment);
void vercd_segment_unref(VercdSegment *segment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdSegment, vercd_segment_unref)
