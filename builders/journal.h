/* builders/journal.h: a build's output as it grows in a file on this machine. However long
 * it gets, the file takes at most 129 MiB of the disk. Thread-safe. */
#pragma once
#include "builders/workshop.h"

typedef struct VercdJournal VercdJournal;

/* Where the output of a version's latest build here is, or would be. */
char *vercd_journal_path(const VercdWorkshop *workshop, const json_t *version);
/* Starts that file anew. If it cannot be written, output is lost and the build goes on. */
VercdJournal *vercd_journal_new(const char *path);
void vercd_journal_free(VercdJournal *self);

/* From now on, each value of this object of strings is written as "***". */
void vercd_journal_hide(VercdJournal *self, const json_t *secrets);
/* What may be the start of a secret is held back until more comes, or until a flush. */
void vercd_journal_write(VercdJournal *self, const char *text, size_t size);
void vercd_journal_flush(VercdJournal *self);
/* Adds a line of vercd's own. */
void vercd_journal_say(VercdJournal *self, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* text with the secrets hidden. */
char *vercd_journal_mask(VercdJournal *self, const char *text);

/* The last bytes, up to limit, and in *size how many there are in all. */
GBytes *vercd_journal_tail(VercdJournal *self, size_t limit, uint64_t *size);
/* All of it to be stored; for a long one, its start and its end. */
GBytes *vercd_journal_digest(VercdJournal *self);
/* The same for the file that an earlier build left; NULL if there is none. */
GBytes *vercd_journal_digest_file(const char *path);
/* Passes what the file at fd holds from *offset on to progress, and moves *offset to its end. */
bool vercd_journal_send(int fd, uint64_t *offset, VercdProgress *progress, GError **error);
