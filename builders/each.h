/* builders/each.h: running a recipe once for each item, in parallel. Finished runs are stored in
 * batches, also when the whole fails or is stopped. */
#pragma once
#include "builders/heartbeat.h"
#include "builders/run.h"
#include "builders/slots.h"

/* As vercd_run_produce, for any recipe. With `each`, the output has a folder for every item, and
 * lies in the store already unless whole has no key. The caller holds one slot, in which runs take
 * turns; more are asked of slots. */
bool vercd_each_produce(VercdRun *whole, VercdSlots *slots, GError **error);
/* Runs and stores those of every `shares`th item, from `share` on, that no run has finished.
 * heartbeat beats before each batch is stored. *is_last is set if no other item is missing. */
bool vercd_each_run_share(VercdRun *whole, VercdSlots *slots, unsigned share, unsigned shares,
                          VercdHeartbeat *heartbeat, bool *is_last, GError **error);
