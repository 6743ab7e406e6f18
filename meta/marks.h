/* meta/marks.h: all in the store that a version still needs. One thread at a time. */
#pragma once
#include "base/progress.h"
#include "meta/meta.h"

typedef struct VercdMarks VercdMarks;

/* Marks from the catalog as it stands. Any manifest that cannot be read fails it. */
VercdMarks *vercd_marks_make(VercdMeta *meta, VercdProgress *progress, GError **error);
/* Adds all that the entries since then refer to. Call it from a VercdPlan. */
bool vercd_marks_update(VercdMarks *self, GError **error);
void vercd_marks_free(VercdMarks *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdMarks, vercd_marks_free)

/* Objects are named by their ids in hex. This gives how many bytes of one are needed. */
uint64_t vercd_marks_needed(VercdMarks *self, const char *object);
/* Whether an object must stay as it is: an entry points into it, or a replica counts on it. */
bool vercd_marks_is_fixed(VercdMarks *self, const char *object);
/* Whether a tree is needed, and may be given a new manifest. */
bool vercd_marks_may_move(VercdMarks *self, const char *tree);
/* The ids of the needed trees that use any object that is a key of objects. */
json_t *vercd_marks_users(VercdMarks *self, const json_t *objects);

/* The keys of the catalog's trees, and of its items, that nothing needs. */
json_t *vercd_marks_dead_trees(VercdMarks *self);
json_t *vercd_marks_dead_items(VercdMarks *self);
/* Adds as keys the objects that the log is known to have referred to, needed or not. Those are no
 * upload that still awaits its entry. */
void vercd_marks_add_committed(VercdMarks *self, json_t *objects);
