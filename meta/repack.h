/* meta/repack.h: moving what is still needed out of some objects, so that they can be collected. */
#pragma once
#include "meta/marks.h"

/* The keys of objects are their ids. Copies their needed extents into new packs, and gives each
 * tree that used them a new manifest. It deletes nothing, and leaves an object that is damaged. */
bool vercd_repack(VercdMeta *meta, VercdMarks *marks, const json_t *objects,
                  VercdProgress *progress, GError **error);
