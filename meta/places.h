/* meta/places.h: a set of blocks in the store, merged into few requests. */
#pragma once
#include "meta/page.h"

typedef struct VercdPlaces VercdPlaces;

/* No object that holds packed blocks is larger. */
#define VERCD_OBJECT_LIMIT (2 * VERCD_BLOB_LIMIT)

/* Orders VercdPlace by object, then offset. */
int vercd_place_compare(gconstpointer left, gconstpointer right);

VercdPlaces *vercd_places_new(VercdCache *cache);
void vercd_places_free(VercdPlaces *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdPlaces, vercd_places_free)

void vercd_places_add_extent(VercdPlaces *self, const VercdExtent *extent);
/* Adds what lies within range of a file; the range may pass its end. */
void vercd_places_add_file(VercdPlaces *self, const VercdEntry *entry, VercdRange range);

/* The set as VercdPlace, sorted, none longer than one fetch, borrowed. With bridge, small gaps are
 * included where that saves a request. */
const GArray *vercd_places_merge(VercdPlaces *self, bool bridge);
void vercd_places_read_ahead(VercdPlaces *self);
