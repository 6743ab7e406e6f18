/* split/folder.h: the folder of logs. A log is the file or folder named as its id, and the files
 * whose names are that with extensions: a/, a.bag and a.meta.json. An id with slashes is a path. */
#pragma once
#include "split/log.h"

/* A log for each folder in it and for each file's name less its last extension, but for hidden
 * ones. */
GPtrArray *vercd_folder_list_logs(const char *folder, GError **error);
/* Sets each log's files, and fails if one has none. A file that suits an id among the keys of
 * unselected better is left to that log. */
bool vercd_folder_find_logs(const char *folder, const GPtrArray *logs, GHashTable *unselected,
                            GError **error);
