/* meta/scan.h: a folder on disk as a tree in memory. A file that changes between being found,
 * hashed and stored is VERCD_ERROR_CHANGED, never a torn version. */
#pragma once
#include "base/db.h"
#include "base/progress.h"
#include "meta/content.h"
#include "meta/node.h"

/* Finds all below path. If path is a file, the tree holds just that. Special files are
 * VERCD_ERROR_INVALID. */
VercdNode *vercd_scan(const char *path, const char *label, VercdProgress *progress, GError **error);

/* Makes a pinned node stand for the file at path, which holds a copy of its object. */
bool vercd_scan_adopt(VercdNode *node, const char *path, GError **error);

/* Gives an id to each file that is on disk. stamps, if given, remembers the ids of files that have
 * not changed. label is for progress. */
bool vercd_scan_hash(VercdNode *top, VercdDb *stamps, const char *label, VercdProgress *progress,
                     GError **error);

/* Reads a hashed file again, in parts that suit vercd_packer_add. */
bool vercd_scan_reread(const VercdNode *file, VercdContentSink sink, void *data, GError **error);
