/* meta/repair.h: mending the main store from its replicas. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

/* places is an array of the damaged {"offset", "length"} of the object with this id. *mended says
 * whether a replica had them. */
bool vercd_repair_object(VercdMeta *meta, const char *id, const json_t *places, bool *mended,
                         GError **error);
/* Whether every block of the object with this id is intact in the main store. */
bool vercd_repair_is_sound(VercdMeta *meta, const char *id);
/* Reads the log again up to the tip. Adds a finding, as in meta/verify.h, to repaired for each
 * entry that a replica could replace, and to damaged for the first that none could. */
bool vercd_repair_log(VercdMeta *meta, VercdProgress *progress, json_t *damaged, json_t *repaired,
                      GError **error);
