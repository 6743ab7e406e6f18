/* builders/heartbeat.h: the object by which a builder shows that it is alive, and passes the end of
 * its log to the machines that wait for it. */
#pragma once
#include "builders/journal.h"

typedef struct VercdHeartbeat VercdHeartbeat;

/* Beats until it is freed. A build that ends before the first beat writes nothing. */
VercdHeartbeat *vercd_heartbeat_start(const VercdWorkshop *workshop, const char *claim,
                                      VercdJournal *journal);
/* Beats at once. The object then outlasts self, for others to read the end of the log. */
void vercd_heartbeat_keep(VercdHeartbeat *self);
/* The same, and says how the work ended: "" if it went well, or else why not. */
void vercd_heartbeat_conclude(VercdHeartbeat *self, const char *verdict);
void vercd_heartbeat_free(VercdHeartbeat *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdHeartbeat, vercd_heartbeat_free)

typedef struct {
    int64_t count;     /* 0 before the first beat */
    double interval;   /* seconds between beats */
    uint64_t log_size; /* of the whole log */
    GBytes *log_tail;
    char *verdict; /* or NULL */
} VercdBeat;

bool vercd_heartbeat_read(VercdMeta *meta, const char *claim, VercdBeat *beat, GError **error);
void vercd_heartbeat_remove(VercdMeta *meta, const char *claim);
/* Writes what the beat's log has after its first *copied bytes, and moves *copied to its end. */
void vercd_beat_copy_log(const VercdBeat *beat, uint64_t *copied, VercdJournal *journal);
void vercd_beat_clear(VercdBeat *beat);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdBeat, vercd_beat_clear)
