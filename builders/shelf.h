/* builders/shelf.h: a finished build that could not be published, kept so that the next attempt on
 * this machine need not run it again. Both steps may fail, at no other cost than that. */
#pragma once
#include "builders/bench.h"
#include "builders/journal.h"

void vercd_shelf_put(VercdBench *bench, const char *key, const json_t *report,
                     VercdJournal *journal);
/* Puts the output back on the bench, and restores the report and the log. */
bool vercd_shelf_take(VercdBench *bench, const char *key, json_t *report, VercdJournal *journal);
