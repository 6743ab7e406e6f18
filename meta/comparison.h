/* meta/comparison.h: the numbers of several versions, side by side. It builds nothing.
 * Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/version.h"

typedef struct {
    /* A name alone stands for its built versions. A model or a release stands for the metrics that
     * are built on it too. */
    const char *const *refs;
    const char *baseline;    /* a REF; by default the first version that has numbers */
    const char *const *keys; /* patterns; none for all */
    const char *sort;        /* a key or a param, highest first; or NULL */
    bool ascending;
    size_t last; /* of a name's versions; 0 for all */
} VercdComparison;

/* {"keys", "params" (the names of the columns), "rows", "warnings" (text)}. A row is a summary
 * with:
 *
 *   models    the nearest upstream, or itself
 *   params    see meta/origins.h
 *   numbers   see meta/numbers.h. It is empty, and "error" and "error_code" say why, if it has none
 *   baseline  the row that "changes" are counted from: of the baseline's rows, the one of the same
 *             name, or else the first */
json_t *vercd_compare(VercdMeta *meta, const VercdComparison *request, VercdProgress *progress,
                      GError **error);
