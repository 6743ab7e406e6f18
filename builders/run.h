/* builders/run.h: the one way in which a recipe's command is run, be it for a build, for one item
 * of `each` or to reproduce a version: its attempts, and the output that they leave. One thread at
 * a time. In all of this VERCD_ERROR_INVALID means that the recipe is at fault. */
#pragma once
#include "builders/bench.h"
#include "builders/job.h"
#include "meta/node.h"

typedef struct VercdRun VercdRun;
struct VercdRun {
    VercdBench *bench; /* owned, as are report and output */
    json_t *report;
    VercdJournal *journal;
    VercdProgress *progress;
    /* Names its checkpoints and its place on the shelf. With NULL the run starts from nothing, and
     * nothing of it is stored. */
    const char *key;
    VercdJob *job;                 /* shows how far it is; or NULL */
    void (*wrote)(VercdRun *self); /* called when the command's output has grown; or NULL */
    bool has_output;               /* the bench holds the work of a command that succeeded */
    VercdNode *output;             /* that work, once it has been read */
};

void vercd_run_clear(VercdRun *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdRun, vercd_run_clear)

/* Tells whoever waits what it is doing. */
void vercd_run_show(VercdRun *self, const char *detail);
/* Copies the whole lines that one journal has after *offset to another, each marked with label,
 * and moves *offset past them. With is_last an unfinished line is copied too. */
void vercd_run_echo(VercdJournal *from, uint64_t *offset, const char *label, bool is_last,
                    VercdJournal *to);
/* Sets output: from the shelf, or by running the command as often as `retries` allows. The recipe's
 * failure is also written to the journal. */
bool vercd_run_produce(VercdRun *self, GError **error);
/* Reads the bench's output again, since nodes that were once published refer to those packs. */
bool vercd_run_read_output(VercdRun *self, GError **error);
/* Keeps an output that could not be published, if there is one, for the next run with its key. */
void vercd_run_shelve(VercdRun *self, const GError *cause);
/* The trees that the output most likely shares content with: its predecessor and its inputs. */
json_t *vercd_run_kin(const VercdRun *self);

typedef bool (*VercdRunStep)(void *data, GError **error);
/* Calls publish. After a collection, or an outage no longer than other machines would wait before
 * taking over, it calls renew, if that is given, and tries again. */
bool vercd_run_persist(VercdRun *self, VercdRunStep publish, VercdRunStep renew, void *data,
                       GError **error);
