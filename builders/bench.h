/* builders/bench.h: the place where one recipe runs: its folders, its inputs and its variables.
 * One thread at a time. */
#pragma once
#include "builders/supervise.h"
#include "builders/workshop.h"

typedef struct {
    const VercdWorkshop *workshop;
    json_t *recipe;
    json_t *terms;    /* from vercd_trust_terms */
    char *folder;     /* all that is the bench's own */
    char *top;        /* holds code/ and out/ */
    char *code, *out; /* the caller fills code */
    char *state;      /* the caller may set it, before the inputs are opened */
    char *built;      /* see vercd_bench_open_built */
    json_t *inputs;   /* by alias: {"ref", "path"} */
    json_t *paths;    /* as the last command saw them: {"top": PATH, "aliases": {PATH: ALIAS}} */
    GPtrArray *leases;
} VercdBench;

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
/* Makes a built version VERCD_OUT, read-only, until the inputs are closed. */
bool vercd_bench_open_built(VercdBench *self, const char *ref, VercdProgress *progress,
                            GError **error);
/* Fails if a read of an input failed while it was open. */
bool vercd_bench_close_inputs(VercdBench *self, GError **error);

/* How to start program on the bench: {"argv": [...], "script": TEXT}, as VercdCommand takes them.
 */
json_t *vercd_bench_launcher(VercdBench *self, const char *const *program, GError **error);
/* Runs a shell command. command gives all but argv and script. Fails if it could not be started. */
bool vercd_bench_run(VercdBench *self, const char *text, VercdCommand command, VercdEnding *ending,
                     GError **error);
/* The output of a fingerprint command, run on the code with no inputs and no secrets. */
char *vercd_bench_fingerprint(VercdBench *self, const char *text, VercdProgress *progress,
                              GError **error);
