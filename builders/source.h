/* builders/source.h: data from outside vercd, as a tree. */
#pragma once
#include "builders/workshop.h"
#include "meta/node.h"

/* Reads {"path": PATH} or {"url": URL, "copy": BOOL}, as vercd.yaml gives them, into a sealed tree.
 * A relative path starts at folder. *record gets the source as a recipe keeps it. Objects that are
 * copied are first fetched into a folder, which *spool names and the caller removes. */
VercdNode *vercd_source_read(const VercdWorkshop *workshop, const json_t *source,
                             const char *folder, VercdProgress *progress, json_t **record,
                             char **spool, GError **error);
/* The absolute path of a source that is a path; otherwise NULL. */
char *vercd_source_path(const json_t *source, const char *folder);

/* All below a URL in S3 or HDFS, as pinned nodes that are not sealed. It may be empty. */
VercdNode *vercd_source_list(VercdRemotes *remotes, const char *url, VercdProgress *progress,
                             GError **error);
/* Writes a pinned object to a new file. */
bool vercd_source_fetch(VercdRemotes *remotes, const VercdPin *pin, const char *path,
                        VercdProgress *progress, GError **error);
