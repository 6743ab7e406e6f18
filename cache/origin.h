/* cache/origin.h: fetching intact blocks from wherever they are: the main store or the pinned
 * object, and failing that a replica. Thread-safe. */
#pragma once
#include "cache/block.h"
#include "cache/remotes.h"

typedef struct VercdOrigin VercdOrigin;

/* Borrows both for its life. */
VercdOrigin *vercd_origin_new(VercdStore *store, VercdRemotes *remotes);
void vercd_origin_free(VercdOrigin *self);

void vercd_origin_add_replica(VercdOrigin *self, const char *url);
/* The replicas that may be contacted from here, as borrowed VercdStore. */
GPtrArray *vercd_origin_replicas(VercdOrigin *self);
/* Fails with VERCD_ERROR_CHANGED unless the outside object is as it was pinned. Reads none of it.
 */
bool vercd_origin_check_pin(VercdOrigin *self, const VercdPin *pin, GError **error);
/* Fills out with the checked blocks of place. The error is that of the main store or the pinned
 * object, and never VERCD_ERROR_NOT_FOUND: an object that is gone is damage. */
bool vercd_origin_fetch(VercdOrigin *self, const VercdPlace *place, uint8_t *out, GError **error);
