/* builders/validation.h: the steps by which one version is judged. It commits nothing:
 * builders/validator.h runs it and records the verdict. */
#pragma once
#include "builders/journal.h"
#include "builders/slots.h"

typedef struct {
    const VercdWorkshop *workshop;
    const json_t *version;
    json_t *recipe;         /* trusted, if it has a "validate" */
    const json_t *bindings; /* from vercd_baseline_bind, one for each of its checks */
    const char *failure;    /* why the version is not built; otherwise NULL */
    const json_t *env;      /* the asker's variables */
    VercdSlots *slots;
    VercdProgress *progress;
} VercdValidation;

/* Returns the report: {"passed", "baselines": [REF], "steps": [{"name", "passed", "detail",
 * "seconds"}]}. The command's step has "output", the end of what it printed; builders/checks.h has
 * the steps of checks. A fault of the machine or of the store is an error, unless a step has failed
 * without it. */
json_t *vercd_validation_judge(const VercdValidation *validation, VercdJournal *journal,
                               GError **error);
/* Just the recipe's `validate`, on its executor. *verdict is "" if the command succeeded, or else
 * says why not. */
bool vercd_validation_run_command(const VercdValidation *asked, VercdJournal *journal,
                                  char **verdict, GError **error);
