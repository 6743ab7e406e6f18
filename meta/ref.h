/* meta/ref.h: the names of artifacts and versions. An artifact is "KIND/NAME", and a version is
 * "KIND/NAME/vN". Releases are named alike: "production/NAMESPACE/NAME" and, below it,
 * "MAJOR.MINOR". */
#pragma once
#include "base/error.h"

#include <stdint.h>

#define VERCD_KIND_COUNT 4
#define VERCD_NAME_LIMIT 128
#define VERCD_PRODUCTION "production"
#define VERCD_RELEASE_PART_LIMIT 9999
/* sources, datasets, models, metrics; then NULL. */
extern const char *const VERCD_KINDS[VERCD_KIND_COUNT + 1];

typedef struct {
    char *artifact;
    char *selector;  /* "v3", "latest", "ready" or a tag; NULL if none was given */
    uint32_t number; /* see vercd_version_number */
} VercdRef;

/* Reads ARTIFACT[/SELECTOR], with or without a last slash. The name is brought to Unicode's
 * composed form. Fails with VERCD_ERROR_INVALID. */
VercdRef *vercd_ref_parse(const char *text, GError **error);
void vercd_ref_free(VercdRef *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdRef, vercd_ref_free)

/* A name is letters and digits of any script, with '.', '_' and '-' after the first. */
bool vercd_name_check(const char *name, GError **error);
/* A tag is a name that cannot be taken for a number, `latest` or `ready`. */
bool vercd_tag_check(const char *tag, GError **error);

/* Whether an artifact, a version or a path lies in production/. */
bool vercd_is_release(const char *name);
/* How many parts at the start of a path name an artifact: 2, 3 for a release, or 0 if none do. */
unsigned vercd_artifact_parts(const char *path);
/* The number of a version's folder name: 3 for "v3", or where artifact is a release's, one that
 * puts "1.10" after "1.9". 0 for any other name, such as "v03". */
uint32_t vercd_version_number(const char *artifact, const char *name);
/* The inverse: ARTIFACT/vN or ARTIFACT/MAJOR.MINOR. */
char *vercd_ref_format(const char *artifact, int64_t number);
