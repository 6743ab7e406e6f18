/* meta/residence.h: bringing a whole version into the cache, keeping it there, and dropping it.
 * Each returns {"ref", "bytes"}. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

/* With pin, it stays until vercd_disk_unpin. A version that a local store holds needs no cache. */
json_t *vercd_residence_fetch(VercdMeta *meta, const json_t *version, bool pin,
                              VercdProgress *progress, GError **error);
/* Pins again each pinned version whose bytes gc has moved. What fails is left for the next call. */
void vercd_residence_renew_pins(VercdMeta *meta);
/* What a pinned version shares with it stays. */
json_t *vercd_residence_evict(VercdMeta *meta, const json_t *version, GError **error);
