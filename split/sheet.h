/* split/sheet.h: the rows of a CSV or JSON Lines file, by the names of their columns. */
#pragma once
#include "base/error.h"

typedef struct {
    /* The names that it may have, separated by spaces, in which case and punctuation do not count.
     * Those after a "/" serve only if none before it is there. */
    const char *usual_names;
    const char *name; /* the one name to look for instead, or NULL */
    const char *role; /* what --column calls it, or NULL */
    bool is_optional;

    const char *heading; /* set by opening: its name in the file, or NULL if it has none */
    const char *cell;    /* set by each row: UTF-8, and "" if there is none */
} VercdColumn;

typedef struct VercdSheet VercdSheet;

/* Finds the header, which is the first line to have all the columns that are not optional; with
 * none, fails with VERCD_ERROR_NOT_FOUND. The sheet borrows its arguments, and owns the strings
 * that it puts in the columns. */
VercdSheet *vercd_sheet_open(const char *file, GBytes *text, VercdColumn *columns, size_t count,
                             GError **error);
/* Reads the next row that is not empty. *line is 0 at the end. */
bool vercd_sheet_next(VercdSheet *self, unsigned *line, GError **error);
bool vercd_sheet_has_semicolons(const VercdSheet *self);
void vercd_sheet_free(VercdSheet *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdSheet, vercd_sheet_free)
