/* split/log.h: a log, as all the steps of a split share it. */
#pragma once
#include "base/error.h"
#include "split/arc.h"

typedef enum {
    VERCD_TRAIN,
    VERCD_TEST,
    VERCD_VALIDATION,
    VERCD_PARTS,
    VERCD_LEFT_OUT = VERCD_PARTS,
    VERCD_UNPLACED,
} VercdPart;

/* Up to and with VERCD_LEFT_OUT. */
extern const char *const VERCD_PART_NAMES[];

typedef struct {
    VercdVector at;
    double time;
} VercdFix;

typedef struct VercdLog VercdLog;
struct VercdLog {
    char *id;
    GArray *track;  /* VercdFix, in order, each within a right angle of the last; or NULL */
    GArray *groups; /* guint, each above 0 and standing for a value of the group column; or NULL */
    GPtrArray *files; /* its paths within the folder of logs; or NULL */
    VercdPart part;
    bool is_old;                       /* the previous split gave its part */
    const VercdLog *tied[VERCD_PARTS]; /* a log of each part that it may not be parted from */
    VercdLog *leader;                  /* see vercd_log_leader */
};

VercdLog *vercd_log_new(const char *id);
void vercd_log_free(VercdLog *self);
/* An array that owns its logs. */
GPtrArray *vercd_logs_new(void);
/* Borrows them all, by id. */
GHashTable *vercd_logs_by_id(const GPtrArray *logs);

/* Logs form disjoint sets, each known by its leader. A log that leads itself starts a set. */
VercdLog *vercd_log_leader(VercdLog *self);
void vercd_log_unite(VercdLog *self, VercdLog *other);

/* Fails unless id can be a line in a list. */
bool vercd_id_check(const char *id, GError **error);
/* What is left of an id once a spreadsheet or a typist has had it: no case, no leading zeros. */
char *vercd_id_loosen(const char *id);
/* "; " and a remark on a key of others that differs from id only so, or else "". */
char *vercd_id_remark(const char *id, GHashTable *others);
