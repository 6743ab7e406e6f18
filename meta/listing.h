/* meta/listing.h: the versions that match a query, a page at a time. Thread-safe. */
#pragma once
#include "meta/meta.h"

/* query may have these, and a version must match them all:
 *   "under"    a kind, an artifact, production, or a namespace in it
 *   "state", "validation", "lifecycle"   arrays of words, of which any will do. Deleted versions
 *              are left out unless they are asked for
 *   "tag"      a tag that it has
 *   "where"    an array of KEY or KEY=VALUE, for its annotations
 *   "limit", "after"   the size of a page, and the "next" of the page before
 * Returns {"versions": [SUMMARY with "latest" and "ready"], "next" (unless it is the last page)}.
 */
json_t *vercd_listing_make(VercdMeta *meta, const json_t *query, GError **error);

/* The names that follow `under` in a REF, from the catalog alone: kinds after "", artifacts after
 * "KIND/", and versions, links and tags after "KIND/NAME/". Those that lead on end with a slash. */
json_t *vercd_listing_names(VercdMeta *meta, const char *under, GError **error);
