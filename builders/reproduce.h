/* builders/reproduce.h: running a built version's recipe again, to see if it gives the same files.
 * Thread-safe. */
#pragma once
#include "builders/slots.h"
#include "builders/workshop.h"

/* The records of the versions to run again for this one, each after its inputs: itself, or a
 * release's model, and with `upstream` all that has a recipe before it. An input that is an earlier
 * version of the same artifact is not followed. */
json_t *vercd_reproduce_list(VercdMeta *meta, const json_t *version, bool upstream, GError **error);

/* Runs a trusted recipe on its executor and its recorded inputs, with nothing reused and no
 * checkpoint, and records the answer, which it returns: {"ref", "identical", "host", "seconds"},
 * with "files" (as from vercd_difference_list) or, if the recipe failed this time, "error" and the
 * end of its "log". A fault of this machine is no answer, and VERCD_ERROR_GONE means that files it
 * needs are gone. */
json_t *vercd_reproduce(const VercdWorkshop *workshop, VercdSlots *slots, const json_t *version,
                        json_t *recipe, json_t *terms, VercdProgress *progress, GError **error);
