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
