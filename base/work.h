/* base/work.h: the work queue, and a parallel loop. */
#pragma once
#include "base/error.h"

typedef struct VercdWork VercdWork;

/* Runs tasks in order of arrival on at most max_threads threads, started as they are needed. */
VercdWork *vercd_work_new(const char *name, unsigned max_threads);
void vercd_work_push(VercdWork *self, void (*task)(void *), void *data);
/* Waits until at most `unfinished` tasks are queued or running. */
void vercd_work_wait(VercdWork *self, unsigned unfinished);
/* Finishes every task first. */
void vercd_work_free(VercdWork *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdWork, vercd_work_free)

/* Calls step for each index below count, on up to `threads` threads. Stops at the first error. */
typedef bool (*VercdStep)(size_t index, void *data, GError **error);
bool vercd_parallel(size_t count, unsigned threads, VercdStep step, void *data, GError **error);
