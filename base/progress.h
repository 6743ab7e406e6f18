/* base/progress.h: how long work tells whoever asked for it where it stands, and learns that they
 * have left. Thread-safe. Every function accepts NULL. */
#pragma once
#include "base/json.h"

typedef struct VercdProgress VercdProgress;

/* Gets {"note": TEXT}, {"output": BASE64}, or a few times a second {"task": TEXT, "detail": TEXT,
 * "done": N, "total": N, "unit": TEXT}. Returning false cancels the work. */
typedef bool (*VercdProgressSink)(const json_t *event, void *data);

VercdProgress *vercd_progress_new(VercdProgressSink sink, void *data);
void vercd_progress_free(VercdProgress *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdProgress, vercd_progress_free)

/* unit is "bytes" or a plural noun, and must outlive self. total is 0 if it is not known. */
void vercd_progress_begin(VercdProgress *self, uint64_t total, const char *unit, const char *format,
                          ...) G_GNUC_PRINTF(4, 5);
/* Says more about the task, until the next one begins. */
void vercd_progress_detail(VercdProgress *self, const char *text);
/* Fails with VERCD_ERROR_CANCELLED once the work is cancelled. Add 0 just to ask. */
bool vercd_progress_add(VercdProgress *self, uint64_t amount, GError **error);
void vercd_progress_note(VercdProgress *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
void vercd_progress_output(VercdProgress *self, const void *data, size_t size);
void vercd_progress_set_cancelled(VercdProgress *self, bool cancelled);
