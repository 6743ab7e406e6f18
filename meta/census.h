/* meta/census.h: counts a tree on disk and keeps none of it, so that one past the limit of a
 * version is refused before its names have filled the memory. */
#pragma once
#include "base/progress.h"

/* A scan that gets this far should count the rest first. */
#define VERCD_CENSUS_THRESHOLD (1U << 20)

/* Fails with VERCD_ERROR_INVALID if folder holds more entries than a version may. What cannot be
 * read is passed over. */
bool vercd_census_check(const char *folder, VercdProgress *progress, GError **error);
