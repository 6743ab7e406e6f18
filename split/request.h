/* split/request.h: the options of `vercd split`, checked. */
#pragma once
#include "base/json.h"
#include "split/assign.h"

typedef enum {
    VERCD_ROLE_ID,
    VERCD_ROLE_LAT,
    VERCD_ROLE_LON,
    VERCD_ROLE_TIME,
    VERCD_ROLES
} VercdRole;

/* As --column names them. */
extern const char *const VERCD_ROLE_NAMES[VERCD_ROLES];

/* Its strings are borrowed from the options, and are NULL where none was given. */
typedef struct {
    const char *index, *ids, *logs, *previous, *out, *group;
    const char *columns[VERCD_ROLES]; /* the time's is "" for the order of the rows */
    char decimal_mark;                /* or 0 */
    GPtrArray *filters;               /* VercdFilter */
    VercdRules rules;
} VercdSplitRequest;

/* options has each flag's value by its name, with '_' for '-'. Fails with VERCD_ERROR_USAGE. */
bool vercd_split_request_read(VercdSplitRequest *self, const json_t *options, GError **error);
void vercd_split_request_clear(VercdSplitRequest *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdSplitRequest, vercd_split_request_clear)
