#include "meta/habits.h"

#include "base/io.h"
#include "base/sync.h"
#include "cache/block.h"

#define STREAMS 16
/* The kernel's own read-ahead arrives a little out of order. */
#define STREAM_SLACK (512 * VERCD_KIB)
#define STREAM_START (256 * VERCD_KIB)
/* Misses this far apart in time are not part of one pass. */
#define PASS_SECONDS 10
#define FREE_MISSES 2
#define FREE_PAGE_MISSES 4
/* Readers in parallel, and folders between files, leave listing order this loosely kept. */
#define ORDER_SLACK 8

typedef struct {
    uint32_t position;
    uint64_t next, run, fetched_to, used;
} Stream;

typedef struct {
    unsigned count;
    double last;
} Misses;

struct VercdHabits {
    pthread_mutex_t lock; /* guards all */
    Stream streams[STREAMS];
    uint64_t clock;
    Misses files, pages;
    uint32_t missed_at, fetched_to;
};

VercdHabits *vercd_habits_new(void)
{
    VercdHabits *self = g_new(VercdHabits, 1);
    *self = (VercdHabits){PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void vercd_habits_free(VercdHabits *self)
{
    g_free(self);
}

static Stream *find_stream(VercdHabits *self, uint32_t position, uint64_t offset)
{
    Stream *oldest = self->streams;
    for (Stream *stream = self->streams; stream < self->streams + STREAMS; stream++) {
        if (stream->position == position && offset + STREAM_SLACK >= stream->next &&
            offset <= stream->next + STREAM_SLACK)
            return stream;
        if (stream->used < oldest->used)
            oldest = stream;
    }
    *oldest = (Stream){position, offset};
    return oldest;
}

VercdRange vercd_habits_read(VercdHabits *self, uint32_t position, VercdRange range, uint64_t limit)
{
    VERCD_LOCK(&self->lock);
    Stream *stream = find_stream(self, position, range.offset);
    stream->used = ++self->clock;
    if (vercd_range_end(range) > stream->next) {
        stream->run += range.length;
        stream->next = vercd_range_end(range);
    }
    uint64_t window = MIN(8 * stream->run, limit);
    if (stream->run < STREAM_START || stream->fetched_to >= stream->next + window * 3 / 4)
        return (VercdRange){0};
    uint64_t from = MAX(stream->fetched_to, range.offset);
    stream->fetched_to = stream->next + window;
    return (VercdRange){from, stream->fetched_to - from};
}

/* 0 for the first few misses of a pass; then from start, four times more with each. */
static uint64_t count_miss(Misses *misses, unsigned spare, uint64_t start, uint64_t limit)
{
    double now = vercd_now();
    misses->count = now - misses->last > PASS_SECONDS ? 1 : MIN(misses->count + 1, spare + 8);
    misses->last = now;
    if (misses->count <= spare)
        return 0;
    return MIN(start << (2 * (misses->count - spare - 1)),
               (uint64_t)1 << (g_bit_storage(limit) - 1));
}

uint64_t vercd_habits_miss(VercdHabits *self, uint32_t position, bool fits, uint64_t limit)
{
    VERCD_LOCK(&self->lock);
    if (!fits && position == self->missed_at)
        return 0;
    if (!fits && (position < self->missed_at ||
                  position > MAX(self->missed_at, self->fetched_to) + ORDER_SLACK)) {
        self->files.count = 0;
        self->fetched_to = 0;
    }
    self->missed_at = position;
    return count_miss(&self->files, FREE_MISSES, 256 * VERCD_KIB, limit);
}

void vercd_habits_fetched_to(VercdHabits *self, uint32_t position)
{
    VERCD_LOCK(&self->lock);
    self->fetched_to = position;
}

unsigned vercd_habits_page_miss(VercdHabits *self, uint64_t limit)
{
    VERCD_LOCK(&self->lock);
    return count_miss(&self->pages, FREE_PAGE_MISSES, VERCD_MIB, limit) / VERCD_BLOCK_SIZE;
}
