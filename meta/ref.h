/* meta/ref.h: the names of artifacts and versions. An artifact is "KIND/NAME", and a version is
 * "KIND/NAME/vN". */
#pragma once
#include "base/error.h"

#include <stdint.h>

#define VERCD_KIND_COUNT 4
#define VERCD_NAME_LIMIT 128
/* sources, datasets, models, metrics; then NULL. */
extern const char *const VERCD_KINDS[VERCD_KIND_COUNT + 1];

typedef struct {
    char *artifact;
    char *selector;  /* "v3", "latest", "ready" or a tag; NULL if none was given */
    uint32_t number; /* 3 for "v3"; otherwise 0 */
} VercdRef;

/* Reads KIND/NAME[/SELECTOR], with or without a last slash. The name is brought to Unicode's
 * composed form. Fails with VERCD_ERROR_INVALID. */
VercdRef *vercd_ref_parse(const char *text, GError **error);
void vercd_ref_free(VercdRef *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdRef, vercd_ref_free)

/* A name is letters and digits of any script, with '.', '_' and '-' after the first. */
bool vercd_name_check(const char *name, GError **error);
/* 3 for "v3"; 0 for anything that is not a version's folder name, such as "v03". */
uint32_t vercd_version_number(const char *name);
