/* builders/executor.h: where a recipe runs: on this machine, or as jobs of a cluster's engine. A
 * job runs `vercd work` on a ticket, and builds as any other machine would. Thread-safe.
 *
 * A ticket is {"store", "store_id", "claim_timeout", "no_sandbox", "clusters" (allowed for HDFS),
 * "hidden" (the asker's own folders), "access" (variables for the store), "state" (a folder for
 * checkpoints), "ref", "recipe" (the SHA-256 of the only one that it may run), "tools", "checkout",
 * "secrets", "task", "name"}, and what its task needs: build      "who", "retry"; for a share of
 * the items of `each`, "share" and "shares" reproduce  nothing more; the job records the answer
 *   validate   nothing more; its last heartbeat says how the recipe's `validate` ended
 *   assist     "rank", "first" and "key", on the further nodes of a job */
#pragma once
#include "builders/workshop.h"

typedef struct VercdExecutor VercdExecutor;

typedef struct {
    const char *name; /* lower-case letters, digits and '-' */
    const json_t *recipe;
    json_t *ticket; /* holds secrets; the engine may add to it */
} VercdOrder;

/* A job is {"id", "state": "pending", "running", "done" or "failed", "reason"}, and whatever its
 * engine adds. The engine itself starts a job again when its node is lost. */
typedef struct {
    const char *type, *title;
    const char *const *keys; /* its own settings */
    bool spans_nodes;
    bool needs_image; /* so a job has none of this machine's tools */
    /* Afterwards exactly one job of that name is under way, whoever else submits it meanwhile. */
    bool (*submit)(const VercdExecutor *self, const VercdOrder *order, GError **error);
    /* The jobs that the engine knows under those names, by name. */
    json_t *(*look)(const VercdExecutor *self, const char *const *names, GError **error);
    /* Ends a job, and frees its name. */
    bool (*remove)(const VercdExecutor *self, const json_t *job, GError **error);
    /* What vercd itself printed in a job, or NULL. */
    GBytes *(*output)(const VercdExecutor *self, const json_t *job);
} VercdEngine;

extern const VercdEngine VERCD_SLURM, VERCD_KUBERNETES;

struct VercdExecutor {
    const VercdEngine *engine;
    const VercdWorkshop *workshop;
    json_t *settings;
    char **options; /* for the engine's own command */
    unsigned jobs;  /* the most for the items of one build */
    bool no_sandbox;
};

/* The recipe's executor, from the config file as it is now; in a job, always this machine. Fails,
 * as a fault of this machine, if there is none of that name or it cannot give what is asked. */
VercdExecutor *vercd_executor_open(const VercdWorkshop *workshop, const json_t *recipe,
                                   GError **error);
void vercd_executor_free(VercdExecutor *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdExecutor, vercd_executor_free)

/* Whether the recipe runs in this daemon, which takes no jobs. */
bool vercd_executor_is_local(const VercdExecutor *self);
/* The folders that no recipe may see: the workshop's, and those where any executor keeps tickets.
 */
char **vercd_executor_hidden(const VercdWorkshop *workshop);
/* A ticket that lacks only "name" and what its task needs. terms are from vercd_trust_terms. */
json_t *vercd_executor_ticket(const VercdExecutor *self, const char *task, const json_t *version,
                              const json_t *recipe, const json_t *terms, GError **error);
/* The id of the heartbeat that carries the log of one share of a ticket's work. */
VercdHex vercd_ticket_beat(const json_t *ticket, int64_t share);

/* For engines: runs one of their programs, with input if that is given, and returns its output. */
GBytes *vercd_executor_call(const GPtrArray *argv, const char *const *env, const json_t *input,
                            GError **error);
/* For engines: adds formatted text to argv, which ends with NULL and frees its strings. */
void vercd_argv_add(GPtrArray *argv, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Such an array, with these words and then those of more, which may be NULL. */
GPtrArray *vercd_argv_new(const char *const *words, char *const *more);
