/* builders/spec.h: vercd.yaml, checked and brought to one form. */
#pragma once
#include "base/json.h"

#define VERCD_SPEC_NAME "vercd.yaml"
#define VERCD_SPEC_LIMIT ((size_t)4 << 20)

typedef struct {
    char *artifact; /* KIND/NAME */
    /* A source has "path" (as written) or "url" (canonical) with "copy" (only if true), and may
     * have "description". The other kinds have "run", and those of these not at their default:
     * - description, config, validate, fingerprint: strings
     * - code, outputs, pass_env: sorted arrays of distinct strings; only code may be empty
     * - params, env: objects of strings, as they were written
     * - inputs: an object, from alias to KIND/NAME[/SELECTOR]
     * - each: the alias of one input
     * - checks: an array of objects of strings: key, in, min, max, max_drop, max_rise, max_change
     *   and baseline
     * - lazy (false), timeout (seconds, a real), retries (an integer)
     * - resources: an object of cpus (a real), memory (bytes) and gpus
     * code and config are clean paths from the top of the repository, where "" is all of it. */
    json_t *fields;
    json_t *lines; /* see vercd_spec_blame */
} VercdSpecItem;

typedef struct {
    char *file;        /* as messages name it */
    char *branch;      /* or NULL */
    GPtrArray *items;  /* VercdSpecItem, each after those that it takes as inputs */
    GHashTable *index; /* see vercd_spec_find */
} VercdSpec;

/* folder is where the file lies in its repository ("" at the top). Every mistake is
 * VERCD_ERROR_INVALID, as "FILE:LINE: cause; next step". */
VercdSpec *vercd_spec_parse(GBytes *text, const char *file, const char *folder, GError **error);
void vercd_spec_free(VercdSpec *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdSpec, vercd_spec_free)

/* NULL if the file does not define artifact. */
const VercdSpecItem *vercd_spec_find(const VercdSpec *self, const char *artifact);
/* The item that an input binds to: it is named with no selector, and defined in this file. */
const VercdSpecItem *vercd_spec_bound_input(const VercdSpec *self, const char *input);

/* Puts "FILE:LINE: ARTIFACT: " before *error. The line is that of member (an alias or name, or a
 * string as it stands in fields) within key; or of key if member is NULL; or else of the item. */
void vercd_spec_blame(const VercdSpec *self, const VercdSpecItem *item, const char *key,
                      const char *member, GError **error);

/* prefix, then name in upper case with '-' and '.' as '_': VERCD_PARAM_ and lr give VERCD_PARAM_LR.
 */
char *vercd_spec_variable(const char *prefix, const char *name);

/* Reads a check's bound, such as "0.9" or "5%". */
bool vercd_spec_parse_bound(const char *text, double *amount, bool *is_percent);
/* Whether a check bounds a change, and so needs a baseline. */
bool vercd_spec_check_has_change(const json_t *check);
