/* builders/bench.h: the place where one recipe runs: its folders, its inputs and its variables.
 * One thread at a time. */
#pragma once
#include "builders/journal.h"
#include "builders/staging.h"
#include "builders/supervise.h"

typedef struct VercdBench VercdBench;
struct VercdBench {
    const VercdWorkshop *workshop;
    json_t *recipe;
    json_t *terms;    /* from vercd_trust_terms */
    char *folder;     /* all that is the bench's own */
    char *top;        /* holds code/ and out/ */
    char *code, *out; /* the caller fills code */
    char *state;      /* the caller may set it, before the inputs are opened */
    char *built;      /* see vercd_bench_open_built */
    json_t *inputs;   /* by alias: {"ref", "path", "is_copy"} */
    json_t *paths;    /* as the last command saw them: {"top": PATH, "aliases": {PATH: ALIAS}} */
    GPtrArray *leases;
    VercdJournal *journal; /* see vercd_bench_open_journal */
    /* For one run of `each`; the caller sets both, and keeps them alive. */
    const char *item;
    const VercdBench *lender; /* see vercd_bench_open_to_lend */
    char *item_link;          /* the item's target, if it is a symlink that leads nowhere */
    /* For a recipe with `urls`. */
    VercdStaging *staging; /* while the inputs are open */
    bool only_copies;      /* see vercd_staging_open; the caller may set it */
};

VercdBench *vercd_bench_new(const VercdWorkshop *workshop, json_t *recipe, json_t *terms,
                            GError **error);
/* Has the folder removed too. */
void vercd_bench_free(VercdBench *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdBench, vercd_bench_free)

/* Leaves code and out empty. */
bool vercd_bench_clear(VercdBench *self, GError **error);
/* Clears the bench, and fills code with the recipe's recorded code, checked by SHA-256. */
bool vercd_bench_load_code(VercdBench *self, GError **error);
bool vercd_bench_open_inputs(VercdBench *self, VercdProgress *progress, GError **error);
/* Opens the inputs that all runs of `each` share, so that one copy serves them where there is no
 * mount. */
bool vercd_bench_open_to_lend(VercdBench *self, VercdProgress *progress, GError **error);
/* Makes a built version VERCD_OUT, read-only, until the inputs are closed. */
bool vercd_bench_open_built(VercdBench *self, const char *ref, VercdProgress *progress,
                            GError **error);
/* Fails if a read of an input failed while it was open. */
bool vercd_bench_close_inputs(VercdBench *self, GError **error);

/* A journal that hides the bench's secrets, and lasts as long as it does. Call it once. */
VercdJournal *vercd_bench_open_journal(VercdBench *self);
/* Sets state: to the checkpoints that runs with this key share, or with NULL to an empty folder. */
void vercd_bench_keep_state(VercdBench *self, const char *key);
/* Removes the code and the copies of inputs, from a bench that is kept for its output. */
void vercd_bench_trim(VercdBench *self);

/* How to start program on the bench: {"argv": [...], "script": TEXT}, as VercdCommand takes them.
 */
json_t *vercd_bench_launcher(VercdBench *self, const char *const *program, GError **error);
/* Runs a shell command. command gives all but argv and script. Fails if it could not be started. */
bool vercd_bench_run(VercdBench *self, const char *text, VercdCommand command, VercdEnding *ending,
                     GError **error);
/* The same for the recipe's own command, with its timeout: `run`, or `validate` if a built version
 * is open. */
bool vercd_bench_run_recipe(VercdBench *self, void (*output)(const char *, size_t, void *),
                            void *data, VercdProgress *progress, VercdEnding *ending,
                            GError **error);
/* Fails unless the command succeeded: with VERCD_ERROR_INVALID if the recipe is at fault. */
bool vercd_bench_judge(const VercdBench *self, const VercdEnding *ending, GError **error);
/* The output of a fingerprint command, run on the code with no inputs and no secrets. */
char *vercd_bench_fingerprint(VercdBench *self, const char *text, VercdProgress *progress,
                              GError **error);
/* Fails, as a fault of this machine, unless the recipe's fingerprint prints what was recorded. */
bool vercd_bench_check_fingerprint(VercdBench *self, VercdProgress *progress, GError **error);
