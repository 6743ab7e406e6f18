/* meta/log.h: the store's header and its numbered entries, as docs/format.md gives them. */
#pragma once
#include "base/json.h"
#include "store/store.h"

#define VERCD_FORMAT 1

/* Where a reader of the log stands. */
typedef struct {
    VercdHex store;  /* the store's id; empty before the header has been read */
    uint64_t number; /* of the last entry; 0 for none */
    VercdHex hash;
    bool is_replica;
} VercdTip;

typedef struct {
    json_t
        *body; /* {"format", "store", "number", "previous", "transaction", "time", "by", "ops"} */
    VercdHex hash;
    GBytes *stored;
} VercdLogEntry;

void vercd_log_entry_free(VercdLogEntry *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdLogEntry, vercd_log_entry_free)

/* The start of the store's log. VERCD_ERROR_NOT_FOUND if there is no store there, and
 * VERCD_ERROR_UNSUPPORTED if its format is newer. */
bool vercd_log_read_header(VercdStore *store, VercdTip *start, GError **error);
/* Writes the header unless there is one. replica_of is the id of the store to mirror, or NULL. */
bool vercd_log_create_header(VercdStore *store, const char *replica_of, GError **error);

char *vercd_log_key(uint64_t number);
/* VERCD_ERROR_NOT_FOUND if the log does not reach number. */
VercdLogEntry *vercd_log_read(VercdStore *store, uint64_t number, GError **error);
VercdLogEntry *vercd_log_decode(GBytes *stored, uint64_t number, GError **error);
/* The entry that follows tip with these operations. */
VercdLogEntry *vercd_log_entry_new(const VercdTip *tip, json_t *ops, GError **error);
bool vercd_log_entry_follows(const VercdLogEntry *self, const VercdTip *tip);
/* Whether an entry lies soon after number, which would make a missing number a hole. */
bool vercd_log_goes_past(VercdStore *store, uint64_t number, bool *found, GError **error);

/* USER@HOST, as entries name their writer. */
char *vercd_log_writer(void);
