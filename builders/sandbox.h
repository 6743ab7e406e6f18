/* builders/sandbox.h: what a recipe sees of the machine, as arguments for bubblewrap. */
#pragma once
#include "base/json.h"

/* Where a build finds code/, out/, state/, in/ALIAS/ and bin/vercd, on every machine. */
#define VERCD_SANDBOX_TOP "/vercd-build"

typedef struct {
    const char *const *hidden; /* vercd's own folders */
    const char *top;           /* appears as VERCD_SANDBOX_TOP */
    const char *state;         /* or NULL */
    const char *checkout;      /* the recorded code stands in for it; or NULL */
    const json_t *tools;       /* the tool variables, which show where environments are */
    const json_t *inputs;      /* by alias: {"ref", "path"} */
    const char *program;       /* vercd itself */
    const char *built;         /* appears, read-only, as out/; or NULL */
    /* Of the input `each`, if that is given, only item is seen: as it is, or as a symlink. */
    const char *each, *item, *item_link;
} VercdSandbox;

/* The command line, up to the program to run. aliases gets each path inside at which an input can
 * be reached, with its alias. */
GPtrArray *vercd_sandbox_arguments(const VercdSandbox *sandbox, json_t *aliases, GError **error);
/* Fails with what to do about bubblewrap's complaint. */
bool vercd_sandbox_fail(const char *complaint, GError **error);
