#include "meta/places.h"

#include <string.h>

#define BRIDGE_LIMIT (256 * VERCD_KIB)

struct VercdPlaces {
    VercdCache *cache;
    uint64_t limit;
    GArray *places;
    GPtrArray *pins;
    GStringChunk *text;
};

VercdPlaces *vercd_places_new(VercdCache *cache)
{
    VercdPlaces *self = g_new(VercdPlaces, 1);
    *self = (VercdPlaces){cache, vercd_cache_fetch_limit(cache),
                          g_array_new(FALSE, FALSE, sizeof(VercdPlace)),
                          g_ptr_array_new_with_free_func(g_free), g_string_chunk_new(4096)};
    return self;
}

void vercd_places_free(VercdPlaces *self)
{
    g_array_unref(self->places);
    g_ptr_array_unref(self->pins);
    g_string_chunk_free(self->text);
    g_free(self);
}

/* Extends last over next, if next starts within it or at most gap bytes after it. */
static bool join(const VercdPlaces *self, VercdPlace *last, const VercdPlace *next, uint64_t gap)
{
    uint64_t end = MAX(vercd_range_end(last->range), vercd_range_end(next->range));
    if (!vercd_object_equal(&last->object, &next->object) ||
        (last->pin == NULL) != (next->pin == NULL) || next->range.offset < last->range.offset ||
        next->range.offset > vercd_range_end(last->range) + gap ||
        end - last->range.offset > self->limit)
        return false;
    last->range.length = end - last->range.offset;
    return true;
}

static void add_range(VercdPlaces *self, VercdExtent extent, VercdRange range)
{
    if (extent.pin != NULL) {
        VercdPin pin = {g_string_chunk_insert(self->text, extent.pin->url),
                        g_string_chunk_insert(self->text, extent.pin->tag), extent.pin->size};
        g_ptr_array_add(self->pins, g_memdup2(&pin, sizeof pin));
        extent.pin = self->pins->pdata[self->pins->len - 1];
    }
    uint64_t step = self->limit / vercd_blocks_size(VERCD_BLOCK_SIZE) * VERCD_BLOCK_SIZE,
             end = vercd_range_end(range);
    for (uint64_t at = range.offset - range.offset % VERCD_BLOCK_SIZE; at < end; at += step) {
        VercdPlace place = vercd_extent_place(&extent, (VercdRange){at, MIN(step, end - at)});
        if (self->places->len == 0 ||
            !join(self, &g_array_index(self->places, VercdPlace, self->places->len - 1), &place, 0))
            g_array_append_val(self->places, place);
    }
}

void vercd_places_add_extent(VercdPlaces *self, const VercdExtent *extent)
{
    add_range(self, *extent, (VercdRange){0, extent->length});
}

void vercd_places_add_file(VercdPlaces *self, const VercdEntry *entry, VercdRange range)
{
    for (VercdExtents all = {entry};
         vercd_extents_next(&all) && all.start < vercd_range_end(range);) {
        uint64_t from = MAX(all.start, range.offset),
                 to = MIN(all.start + all.extent.length, vercd_range_end(range));
        if (from < to)
            add_range(self, all.extent, (VercdRange){from - all.start, to - from});
    }
}

int vercd_place_compare(gconstpointer left, gconstpointer right)
{
    const VercdPlace *a = left, *b = right;
    int order = memcmp(&a->object, &b->object, sizeof a->object);
    return order != 0 ? order
                      : (a->range.offset > b->range.offset) - (a->range.offset < b->range.offset);
}

const GArray *vercd_places_merge(VercdPlaces *self, bool bridge)
{
    g_array_sort(self->places, vercd_place_compare);
    VercdPlace *places = (VercdPlace *)self->places->data;
    guint kept = 0;
    uint64_t wanted = 0; /* of the last place that was kept */
    for (guint i = 0; i < self->places->len; i++) {
        VercdPlace next = places[i];
        /* Gaps may add half as much again. */
        uint64_t spent =
            kept > 0 ? places[kept - 1].range.length - MIN(wanted, places[kept - 1].range.length)
                     : 0;
        uint64_t allowed = (wanted + next.range.length) / 2;
        uint64_t gap = bridge && allowed > spent ? MIN(allowed - spent, BRIDGE_LIMIT) : 0;
        if (kept == 0 || !join(self, &places[kept - 1], &next, gap)) {
            places[kept++] = next;
            wanted = 0;
        }
        wanted += next.range.length;
    }
    return g_array_set_size(self->places, kept);
}

void vercd_places_read_ahead(VercdPlaces *self)
{
    const GArray *places = vercd_places_merge(self, true);
    for (guint i = 0; i < places->len; i++)
        vercd_cache_read_ahead(self->cache, &g_array_index(places, VercdPlace, i));
}
