/* meta/content.h: reading the bytes of a stored tree's files. Thread-safe. */
#pragma once
#include "meta/places.h"
#include "meta/tree.h"

/* Fills out with range of a file, which lies within its size, and reads ahead as habits suggest. */
bool vercd_content_read(VercdTree *tree, const VercdEntry *entry, VercdRange range, void *out,
                        VercdWait wait, GError **error);

/* The neighbours that are fetched with a small file once a pass is in full swing; none if the tree
 * is too large for that. */
VercdPositions vercd_content_window(VercdTree *tree, const VercdEntry *entry);

/* Passes a whole file to sink, in parts. Fails with VERCD_ERROR_DAMAGED, after the last part, if
 * they do not have the file's SHA-256. */
typedef bool (*VercdContentSink)(const void *part, size_t size, void *data, GError **error);
bool vercd_content_stream(VercdTree *tree, const VercdEntry *entry, VercdContentSink sink,
                          void *data, GError **error);
/* A whole file in memory, checked in the same way. The caller has bounded the entry's size. */
GBytes *vercd_content_load(VercdTree *tree, const VercdEntry *entry, GError **error);

/* Adds every block of the tree: its manifest and its files. */
bool vercd_content_places(VercdTree *tree, VercdPlaces *places, GError **error);
