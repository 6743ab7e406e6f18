/* cache/spent.h: objects that were just read as parts of large files. The kernel now holds those
 * bytes for the mount, so its copy of the cache's or the store's own file is given up, a moment
 * after the last read. Thread-safe. */
#pragma once
#include "cache/disk.h"

typedef struct VercdSpent VercdSpent;

/* Borrows both for its life. */
VercdSpent *vercd_spent_new(VercdStore *store, VercdDisk *disk);
void vercd_spent_free(VercdSpent *self);
/* With is_finished, the reader has come to the end of its part of object, and there is no waiting.
 */
void vercd_spent_note(VercdSpent *self, const VercdObjectId *object, bool is_finished);
