/* split/csv.h: a text file, and the delimited records in it. */
#pragma once
#include "base/error.h"

/* The file's text, without a BOM; UTF-16 that starts with one is converted. Other bytes are kept as
 * they are, so that a column that nobody reads may be in any encoding. */
GBytes *vercd_csv_load(const char *path, GError **error);

/* A place in a text. A copy reads on from the same place. */
typedef struct {
    const char *file; /* for messages */
    const char *next, *end;
    char delimiter; /* or 0, for whole lines */
    unsigned line;  /* at next */
} VercdCsv;

typedef struct {
    GString *bytes;
    GPtrArray *cells; /* into bytes: unquoted, and without the spaces around them */
    unsigned line;
} VercdRecord;

VercdCsv vercd_csv_start(const char *file, GBytes *text);
/* Reads the record at self->next, which must be before the end. */
bool vercd_csv_read(VercdCsv *self, VercdRecord *record, GError **error);
/* Moves to the next line, whatever quotes there are. */
void vercd_csv_skip_line(VercdCsv *self);

VercdRecord vercd_record_new(void);
/* The count of cells, up to the last that is not empty. */
guint vercd_record_width(const VercdRecord *self);
void vercd_record_clear(VercdRecord *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdRecord, vercd_record_clear)
