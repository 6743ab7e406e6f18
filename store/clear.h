/* store/clear.h: removing a whole folder from S3 or HDFS. Thread-safe. */
#pragma once
#include "store/store.h"

/* Removes all that a listing of folder shows, and the folders and folder markers on the way to it.
 * What is written meanwhile may stay. */
bool vercd_store_clear(VercdStore *self, const char *folder, GError **error);
