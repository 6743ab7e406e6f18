/* split/index.h: the logs that a table or a list of ids selects. */
#pragma once
#include "split/request.h"

/* The logs of request->index that have a row which passes all the filters, and are among listed
 * (VercdLog), unless that is NULL. Each has its whole track and all its groups, as the request
 * needs them. unselected gets copies of the ids that are not selected. Remarks for the user are
 * added to notes. */
GPtrArray *vercd_index_read(const VercdSplitRequest *request, const GPtrArray *listed,
                            GHashTable *unselected, json_t *notes, GError **error);

/* The logs that request->ids names, each once: an id on each line, or a table with a column of
 * them. */
GPtrArray *vercd_ids_read(const VercdSplitRequest *request, GError **error);
