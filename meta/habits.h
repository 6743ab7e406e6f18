/* meta/habits.h: how one tree is being read, and so how far to read ahead. A look at a few files
 * fetches just those. Thread-safe. */
#pragma once
#include "store/store.h"

typedef struct VercdHabits VercdHabits;

VercdHabits *vercd_habits_new(void);
void vercd_habits_free(VercdHabits *self);

/* Notes a read of a file. If it goes on from earlier ones, returns what to fetch next: at most
 * limit bytes ahead. Otherwise the range is empty. */
VercdRange vercd_habits_read(VercdHabits *self, uint32_t position, VercdRange range,
                             uint64_t limit);

/* Notes that a read had to fetch. Returns how many bytes around it are worth fetching too: a power
 * of two up to limit, or 0. For a tree that does not fit in the cache, only misses in listing
 * order count. */
uint64_t vercd_habits_miss(VercdHabits *self, uint32_t position, bool fits, uint64_t limit);
/* Tells where the window for the last miss ended. */
void vercd_habits_fetched_to(VercdHabits *self, uint32_t position);

/* Notes that a manifest page had to be fetched. Returns how many pages to fetch together. */
unsigned vercd_habits_page_miss(VercdHabits *self, uint64_t limit);
