/* meta/rules_private.h: what the rules of the operations share. */
#pragma once
#include "meta/rules.h"

/* One operation of an entry, being applied. */
typedef struct {
    VercdChanges *changes;
    const json_t *op;
    json_t *by;
    int64_t time, number;
    size_t index;
} Step;

typedef struct {
    const char *name;
    bool (*apply)(const Step *step, GError **error);
} Rule;

/* Each ends with an empty rule. */
extern const Rule VERCD_VERSION_RULES[], VERCD_BUILD_RULES[], VERCD_LIFECYCLE_RULES[],
    VERCD_STORAGE_RULES[];

#define refuse(error, ...) vercd_fail(error, VERCD_ERROR_CONFLICT, __VA_ARGS__)
#define refuse_null(error, ...) vercd_fail_null(error, VERCD_ERROR_CONFLICT, __VA_ARGS__)

static inline const char *text(const Step *step, const char *key)
{
    return vercd_json_text(step->op, key);
}

bool vercd_step_is_hex(const Step *step, const char *key, size_t size);
bool vercd_step_is_blob(const Step *step, const char *key);
/* Fails with VERCD_ERROR_COLLECTED unless the catalog has the tree that key names. */
bool vercd_step_check_tree(const Step *step, const char *key, GError **error);
/* {"by", "time"} of the entry. */
json_t *vercd_step_stamp(const Step *step);

/* The record of a version that has not been deleted, to be changed. */
json_t *vercd_step_edit(const Step *step, const char *ref, GError **error);
/* The record of a version's artifact, to be changed. */
json_t *vercd_step_artifact(const Step *step, const json_t *version);
/* Adds to the history of record, which is a version, an artifact or NULL. detail may be NULL. */
void vercd_step_note(const Step *step, const json_t *record, const char *event, const char *detail);
/* Moves `latest` and `ready` as need be, after a version has changed. */
void vercd_step_relink(const Step *step, const json_t *version);
/* Adds change to the number of live versions that take version as an input. */
void vercd_step_count_dependant(const Step *step, const json_t *version, int change);
