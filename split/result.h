/* split/result.h: the folder that a split is written to, and read from as the previous one.
 *
 *     PART.txt      the ids, sorted, one on each line; also left_out.txt
 *     PART/         a link to each file of those logs, if there is a folder of logs
 *     stats.json
 */
#pragma once
#include "base/json.h"
#include "split/log.h"

/* Fails if folder holds anything that writing would replace. */
bool vercd_result_check_room(const char *folder, GError **error);
/* logs_folder may be NULL. */
bool vercd_result_write(const char *folder, const GPtrArray *logs, const char *logs_folder,
                        const json_t *stats, GError **error);
/* Makes those of logs old that have a part in folder, and gives them that part. */
bool vercd_result_recall(const char *folder, const GPtrArray *logs, GError **error);
