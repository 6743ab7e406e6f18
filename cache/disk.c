#include "cache/disk.h"

#include "base/db.h"
#include "base/io.h"
#include "base/sync.h"
#include "base/text.h"
#include "cache/segments.h"

#include <fcntl.h>
#include <sys/statvfs.h>

/* The cache leaves this much of its disk to builds and to the index. */
#define DISK_RESERVE (64 * VERCD_MIB)
#define SEGMENT_COUNT 32

/* A range of an object that lies in one piece in a segment. Spans never overlap. */
typedef struct {
    uint64_t start, end, segment, offset;
} Span;

/* The index holds three kinds of key. Numbers in them are big-endian, to sort. */
typedef struct __attribute__((packed)) {
    char kind; /* 's': to its Span */
    VercdObjectId object;
    uint64_t end;
} SpanKey;

typedef struct __attribute__((packed)) {
    char kind; /* 'g': what to forget with a segment */
    uint64_t segment;
    SpanKey span;
} MemberKey;
#define MEMBER_PREFIX offsetof(MemberKey, span)

/* The third is 'p', a pin's name, a NUL and a segment. */

/* A span that was lately found, which saves asking the index for its other blocks. */
typedef struct {
    VercdObjectId object;
    Span span;
} Memo;
#define MEMO_COUNT 4096

struct VercdDisk {
    VercdDb *index;
    pthread_mutex_t writing; /* held to change the index; taken before lock */
    pthread_mutex_t lock;
    VercdSegments segments; /* lock */
    uint64_t capacity;      /* lock */
    Memo memos[MEMO_COUNT]; /* lock */
};

static SpanKey span_key(const VercdObjectId *object, uint64_t end)
{
    return (SpanKey){'s', *object, GUINT64_TO_BE(end)};
}

static MemberKey member_key(uint64_t segment, SpanKey span)
{
    return (MemberKey){'g', GUINT64_TO_BE(segment), span};
}

static void put_span(VercdBatch *batch, const VercdObjectId *object, Span span)
{
    MemberKey key = member_key(span.segment, span_key(object, span.end));
    vercd_batch_put(batch, VERCD_SLICE_OF(key.span), VERCD_SLICE_OF(span));
    vercd_batch_put(batch, VERCD_SLICE_OF(key), vercd_slice(""));
}

static void delete_span(VercdBatch *batch, MemberKey key)
{
    vercd_batch_delete(batch, VERCD_SLICE_OF(key.span));
    vercd_batch_delete(batch, VERCD_SLICE_OF(key));
}

typedef struct {
    uint64_t end;
    GArray *spans;
} Search;

static bool collect_span(VercdSlice key, VercdSlice value, void *data)
{
    Search *search = data;
    Span span;
    if (value.size != sizeof span)
        return false;
    memcpy(&span, value.data, sizeof span);
    if (span.start < search->end)
        g_array_append_val(search->spans, span);
    return span.end < search->end;
}

/* The spans that overlap place, in order. */
static GArray *find_spans(VercdDisk *self, const VercdPlace *place)
{
    Search search = {vercd_range_end(place->range), g_array_new(FALSE, FALSE, sizeof(Span))};
    SpanKey from = span_key(&place->object, place->range.offset + 1);
    vercd_db_scan(self->index, (VercdSlice){&from, offsetof(SpanKey, end)}, VERCD_SLICE_OF(from),
                  collect_span, &search, NULL);
    return search.spans;
}

GArray *vercd_disk_gaps(VercdDisk *self, const VercdPlace *place)
{
    g_autoptr(GArray) spans = find_spans(self, place);
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(VercdRange));
    uint64_t at = place->range.offset, end = vercd_range_end(place->range);
    for (guint i = 0; i <= spans->len; i++) {
        Span next = i < spans->len ? g_array_index(spans, Span, i) : (Span){end, end};
        if (next.start > at)
            g_array_append_vals(gaps, &(VercdRange){at, next.start - at}, 1);
        at = next.end;
    }
    return gaps;
}

static VercdSegment *use_segment(VercdDisk *self, uint64_t id)
{
    VERCD_LOCK(&self->lock);
    VercdSegment *segment = vercd_segments_find(&self->segments, id);
    if (segment == NULL)
        return NULL;
    segment->last_read = ++self->segments.clock;
    return vercd_segment_ref(segment);
}

static Memo *memo_for(VercdDisk *self, const VercdObjectId *object, uint64_t offset)
{
    uint32_t start = 0;
    memcpy(&start, object, sizeof start);
    return &self->memos[(start + offset / VERCD_MIB) % MEMO_COUNT];
}

/* The span that holds the byte at offset. */
static bool find_span(VercdDisk *self, const VercdObjectId *object, uint64_t offset, Span *span)
{
    Memo *memo = memo_for(self, object, offset);
    {
        VERCD_LOCK(&self->lock);
        *span = memo->span;
        if (vercd_object_equal(&memo->object, object) && span->start <= offset &&
            offset < span->end && vercd_segments_find(&self->segments, span->segment))
            return true;
    }
    g_autoptr(GArray) spans = find_spans(self, &(VercdPlace){*object, {offset, 1}});
    if (spans->len == 0)
        return false;
    *span = g_array_index(spans, Span, 0);
    VERCD_LOCK(&self->lock);
    *memo = (Memo){*object, *span};
    return span->end > offset;
}

bool vercd_disk_read(VercdDisk *self, const VercdPlace *place, void *out)
{
    for (uint64_t at = place->range.offset, end = vercd_range_end(place->range); at < end;) {
        Span span;
        g_autoptr(VercdSegment) segment =
            find_span(self, &place->object, at, &span) ? use_segment(self, span.segment) : NULL;
        if (segment == NULL)
            return false;
        uint64_t size = MIN(span.end, end) - at;
        if (vercd_pread_all(segment->fd, (char *)out + (at - place->range.offset), size,
                            span.offset + (at - span.start)) != (ssize_t)size)
            return false;
        at += size;
    }
    return true;
}

void vercd_disk_release_memory(VercdDisk *self, const VercdObjectId *object)
{
    g_autoptr(GArray) spans = find_spans(self, &(VercdPlace){*object, {0, UINT64_MAX}});
    for (guint i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        g_autoptr(VercdSegment) segment = use_segment(self, span->segment);
        if (segment != NULL)
            vercd_segment_release_memory(segment, span->offset, span->end - span->start);
    }
}

static bool forget_member(VercdSlice key, VercdSlice value, void *batch)
{
    if (key.size == sizeof(MemberKey))
        delete_span(batch, *(const MemberKey *)key.data);
    return true;
}

static void forget_segment(VercdDisk *self, uint64_t id)
{
    MemberKey key = member_key(id, (SpanKey){0});
    VercdSlice prefix = {&key, MEMBER_PREFIX};
    g_autoptr(VercdBatch) batch = vercd_batch_new();
    vercd_db_scan(self->index, prefix, prefix, forget_member, batch, NULL);
    vercd_db_write(self->index, batch, NULL);
}

/* Drops segments until at most `keep` bytes are used. Call with `writing` held. */
static bool shrink_to(VercdDisk *self, uint64_t keep)
{
    for (;;) {
        uint64_t id = 0;
        {
            VERCD_LOCK(&self->lock);
            VercdSegment *coldest = vercd_segments_coldest(&self->segments);
            if (coldest == NULL || (self->segments.used <= keep && keep > 0))
                return self->segments.used <= keep;
            id = coldest->id;
            vercd_segments_remove(&self->segments, coldest);
        }
        forget_segment(self, id);
    }
}

/* What the cache may use: its capacity, or less if the disk is nearly full. */
static uint64_t room(VercdDisk *self)
{
    struct statvfs disk;
    bool known = statvfs(self->segments.folder, &disk) == 0;
    VERCD_LOCK(&self->lock);
    uint64_t possible =
        known ? self->segments.used + (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
    return MIN(self->capacity, possible - MIN(possible / 4, DISK_RESERVE));
}

static VercdSegment *reserve(VercdDisk *self, uint64_t size, uint64_t *offset)
{
    VERCD_LOCK(&self->writing);
    uint64_t limit = room(self);
    if (size > limit / 2 || !shrink_to(self, limit - size))
        return NULL;
    VERCD_LOCK(&self->lock);
    VercdSegment *segment =
        vercd_segments_reserve(&self->segments, size, limit / SEGMENT_COUNT, offset);
    return segment ? vercd_segment_ref(segment) : NULL;
}

void vercd_disk_write(VercdDisk *self, const VercdPlace *place, const void *data)
{
    uint64_t offset = 0;
    g_autoptr(GArray) missing = vercd_disk_gaps(self, place);
    g_autoptr(VercdSegment) segment =
        missing->len > 0 ? reserve(self, place->range.length, &offset) : NULL;
    if (segment == NULL || !vercd_pwrite_all(segment->fd, data, place->range.length, offset))
        return;

    VERCD_LOCK(&self->writing);
    g_autoptr(VercdSegment) still_there = use_segment(self, segment->id);
    g_autoptr(GArray) gaps = vercd_disk_gaps(self, place);
    g_autoptr(VercdBatch) batch = vercd_batch_new();
    for (guint i = 0; still_there && i < gaps->len; i++) {
        VercdRange gap = g_array_index(gaps, VercdRange, i);
        put_span(batch, &place->object,
                 (Span){gap.offset, vercd_range_end(gap), segment->id,
                        offset + (gap.offset - place->range.offset)});
    }
    vercd_db_write(self->index, batch, NULL);
}

bool vercd_disk_check_held(VercdDisk *self, const VercdPlace *place, GError **error)
{
    g_autoptr(GArray) gaps = vercd_disk_gaps(self, place);
    if (gaps->len == 0)
        return true;
    uint64_t capacity = vercd_disk_usage(self).capacity;
    if (room(self) < capacity)
        return vercd_fail(error, VERCD_ERROR_NO_SPACE,
                          "the cache cannot keep it all, since the disk that holds %s is full; "
                          "free some space and try again",
                          self->segments.folder);
    return vercd_fail(
        error, VERCD_ERROR_NO_SPACE,
        "the cache, which holds %s, did not keep it all; raise --cache-size, unpin "
        "something, or run 'vercd evict --all' first, and see that the index's disk has room",
        vercd_format_size(capacity).text);
}

void vercd_disk_mend(VercdDisk *self, const VercdPlace *place, const void *data)
{
    g_autoptr(GArray) spans = find_spans(self, place);
    for (guint i = 0; i < spans->len; i++) {
        Span span = g_array_index(spans, Span, i);
        uint64_t from = MAX(span.start, place->range.offset),
                 to = MIN(span.end, vercd_range_end(place->range));
        g_autoptr(VercdSegment) segment = use_segment(self, span.segment);
        if (segment == NULL ||
            !vercd_pwrite_all(segment->fd, (const char *)data + (from - place->range.offset),
                              to - from, span.offset + (from - span.start)))
            vercd_disk_drop(self, &(VercdPlace){place->object, {from, to - from}}, true);
    }
}

uint64_t vercd_disk_drop(VercdDisk *self, const VercdPlace *place, bool force)
{
    VERCD_LOCK(&self->writing);
    g_autoptr(GArray) spans = find_spans(self, place);
    g_autoptr(VercdBatch) batch = vercd_batch_new();
    uint64_t dropped = 0;
    for (guint i = 0; i < spans->len; i++) {
        Span span = g_array_index(spans, Span, i);
        uint64_t from = MAX(span.start, place->range.offset),
                 to = MIN(span.end, vercd_range_end(place->range));
        VERCD_LOCK(&self->lock);
        VercdSegment *segment = vercd_segments_find(&self->segments, span.segment);
        if (segment != NULL && segment->pins > 0 && !force)
            continue;
        delete_span(batch, member_key(span.segment, span_key(&place->object, span.end)));
        if (span.start < from)
            put_span(batch, &place->object, (Span){span.start, from, span.segment, span.offset});
        if (to < span.end)
            put_span(batch, &place->object,
                     (Span){to, span.end, span.segment, span.offset + (to - span.start)});
        if (segment != NULL)
            vercd_segments_punch(&self->segments, segment, span.offset + (from - span.start),
                                 to - from);
        dropped += to - from;
    }
    vercd_db_write(self->index, batch, NULL);
    VERCD_LOCK(&self->lock);
    if (dropped > 0)
        memset(self->memos, 0, sizeof self->memos);
    return dropped;
}

uint64_t vercd_disk_clear(VercdDisk *self)
{
    VERCD_LOCK(&self->writing);
    uint64_t before = vercd_disk_usage(self).used;
    shrink_to(self, 0);
    return before - vercd_disk_usage(self).used;
}

void vercd_disk_resize(VercdDisk *self, uint64_t capacity)
{
    VERCD_LOCK(&self->writing);
    {
        VERCD_LOCK(&self->lock);
        self->capacity = capacity;
    }
    shrink_to(self, capacity);
}

VercdDiskUsage vercd_disk_usage(VercdDisk *self)
{
    VERCD_LOCK(&self->lock);
    return (VercdDiskUsage){self->capacity, self->segments.used,
                            vercd_segments_pinned(&self->segments)};
}

static GString *pin_prefix(const char *name)
{
    return g_string_append_c(g_string_append(g_string_new("p"), name), '\0');
}

static uint64_t pinned_segment(VercdSlice key)
{
    uint64_t id = 0;
    if (key.size > sizeof id)
        memcpy(&id, (const char *)key.data + key.size - sizeof id, sizeof id);
    return id;
}

static bool pin_segment(VercdDisk *self, const char *name, uint64_t id, GError **error)
{
    g_autoptr(GString) text = g_string_append_len(pin_prefix(name), (const char *)&id, sizeof id);
    VercdSlice key = {text->str, text->len};
    g_autoptr(GBytes) known = NULL;
    if (!vercd_db_get(self->index, key, &known, error))
        return false;
    if (known != NULL)
        return true;
    if (!vercd_db_put(self->index, key, vercd_slice(""), error))
        return false;
    VERCD_LOCK(&self->lock);
    VercdSegment *segment = vercd_segments_find(&self->segments, id);
    if (segment != NULL)
        segment->pins++;
    return true;
}

bool vercd_disk_pin(VercdDisk *self, const char *name, const VercdPlace *place, GError **error)
{
    VERCD_LOCK(&self->writing);
    g_autoptr(GArray) spans = find_spans(self, place);
    for (guint i = 0; i < spans->len; i++)
        if (!pin_segment(self, name, g_array_index(spans, Span, i).segment, error))
            return false;
    if (!vercd_disk_check_held(self, place, error))
        return false;
    VercdDiskUsage usage = vercd_disk_usage(self);
    if (usage.pinned > usage.capacity / 10 * 9)
        return vercd_fail(error, VERCD_ERROR_NO_SPACE,
                          "pins may take nine tenths of the cache, which holds %s; raise "
                          "--cache-size, unpin something, or run 'vercd evict --all' first",
                          vercd_format_size(usage.capacity).text);
    return true;
}

static bool collect_key(VercdSlice key, VercdSlice value, void *keys)
{
    g_ptr_array_add(keys, g_bytes_new(key.data, key.size));
    return true;
}

static GPtrArray *keys_under(VercdDisk *self, VercdSlice prefix)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    vercd_db_scan(self->index, prefix, prefix, collect_key, keys, NULL);
    return keys;
}

static VercdSlice slice_at(GPtrArray *keys, guint index)
{
    return (VercdSlice){g_bytes_get_data(keys->pdata[index], NULL),
                        g_bytes_get_size(keys->pdata[index])};
}

bool vercd_disk_unpin(VercdDisk *self, const char *name, GError **error)
{
    VERCD_LOCK(&self->writing);
    g_autoptr(GString) prefix = pin_prefix(name);
    g_autoptr(GPtrArray) keys = keys_under(self, (VercdSlice){prefix->str, prefix->len});
    if (keys->len == 0)
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND,
                          "%s is not pinned; 'vercd status' lists what is", name);
    g_autoptr(VercdBatch) batch = vercd_batch_new();
    for (guint i = 0; i < keys->len; i++)
        vercd_batch_delete(batch, slice_at(keys, i));
    if (!vercd_db_write(self->index, batch, error))
        return false;
    VERCD_LOCK(&self->lock);
    for (guint i = 0; i < keys->len; i++) {
        VercdSegment *segment =
            vercd_segments_find(&self->segments, pinned_segment(slice_at(keys, i)));
        if (segment != NULL)
            segment->pins--;
    }
    return true;
}

GPtrArray *vercd_disk_pins(VercdDisk *self)
{
    g_autoptr(GPtrArray) keys = keys_under(self, vercd_slice("p"));
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < keys->len; i++) {
        VercdSlice key = slice_at(keys, i);
        g_autofree char *name = g_strndup((const char *)key.data + 1, key.size - 1);
        if (names->len == 0 || strcmp(names->pdata[names->len - 1], name) != 0)
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return names;
}

static bool note_segment(VercdSlice key, VercdSlice value, void *id)
{
    if (key.size == sizeof(MemberKey))
        *(uint64_t *)id = GUINT64_FROM_BE(((const MemberKey *)key.data)->segment);
    return false;
}

/* The lowest segment from id upwards that the index knows; 0 if there is none. */
static uint64_t next_indexed(VercdDisk *self, uint64_t id)
{
    MemberKey from = member_key(id, (SpanKey){0});
    uint64_t found = 0;
    vercd_db_scan(self->index, vercd_slice("g"), VERCD_SLICE_OF(from), note_segment, &found, NULL);
    return found;
}

/* Either the files or the index may have been deleted without the other. */
static void reconcile(VercdDisk *self)
{
    for (uint64_t id = next_indexed(self, 0); id != 0; id = next_indexed(self, id + 1))
        if (vercd_segments_find(&self->segments, id) == NULL)
            forget_segment(self, id);
    GList *all = g_hash_table_get_values(self->segments.by_id);
    for (GList *item = all; item; item = item->next) {
        VercdSegment *segment = item->data;
        if (next_indexed(self, segment->id) != segment->id)
            vercd_segments_remove(&self->segments, segment);
    }
    g_list_free(all);

    g_autoptr(GPtrArray) pins = keys_under(self, vercd_slice("p"));
    g_autoptr(VercdBatch) lost = vercd_batch_new();
    for (guint i = 0; i < pins->len; i++) {
        VercdSegment *segment =
            vercd_segments_find(&self->segments, pinned_segment(slice_at(pins, i)));
        if (segment != NULL)
            segment->pins++;
        else
            vercd_batch_delete(lost, slice_at(pins, i));
    }
    vercd_db_write(self->index, lost, NULL);
}

VercdDisk *vercd_disk_open(const char *folder, const char *index_folder, uint64_t capacity,
                           GError **error)
{
    g_autoptr(VercdDisk) self = g_new0(VercdDisk, 1);
    self->index = vercd_db_open(index_folder, error);
    pthread_mutex_init(&self->writing, NULL);
    pthread_mutex_init(&self->lock, NULL);
    if (self->index == NULL || !vercd_segments_load(&self->segments, folder, error))
        return NULL;
    reconcile(self);
    vercd_disk_resize(self, capacity);
    return g_steal_pointer(&self);
}

void vercd_disk_free(VercdDisk *self)
{
    vercd_segments_clear(&self->segments);
    g_clear_pointer(&self->index, vercd_db_free);
    g_free(self);
}
