#include "split/csv.h"

#include "base/io.h"

#include <string.h>

#define FILE_LIMIT (2 * VERCD_GIB)
#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\u00a0"

GBytes *vercd_csv_load(const char *path, GError **error)
{
    g_autoptr(GBytes) data = vercd_read_file(path, FILE_LIMIT, error);
    if (data == NULL)
        return NULL;
    gsize size = 0;
    const char *text = g_bytes_get_data(data, &size);
    if (g_str_has_prefix(text, "\xff\xfe") || g_str_has_prefix(text, "\xfe\xff")) {
        char *converted = g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
        g_bytes_unref(data);
        data = converted ? g_bytes_new_take(converted, size) : NULL;
        text = converted;
    }
    if (text == NULL || strlen(text) != size)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is not UTF-8 text; unpack it, or save it as CSV in UTF-8", path);
    size_t start = g_str_has_prefix(text, BOM) ? strlen(BOM) : 0;
    return g_bytes_new_from_bytes(data, start, size - start);
}

VercdCsv vercd_csv_start(const char *file, GBytes *text)
{
    gsize size = 0;
    const char *start = g_bytes_get_data(text, &size);
    start = size ? start : "";
    return (VercdCsv){file, start, start + size, 0, 1};
}

static bool at_line_end(const VercdCsv *self)
{
    return self->next >= self->end || *self->next == '\n' || *self->next == '\r';
}

static bool at_cell_end(const VercdCsv *self)
{
    return at_line_end(self) || *self->next == self->delimiter;
}

void vercd_csv_skip_line(VercdCsv *self)
{
    while (!at_line_end(self))
        self->next++;
    if (self->next < self->end)
        self->next += self->next[0] == '\r' && self->next[1] == '\n' ? 2 : 1;
    self->line++;
}

static void skip_blanks(VercdCsv *self)
{
    while (!at_cell_end(self) && (*self->next == ' ' || *self->next == '\t'))
        self->next++;
}

/* Starts after the opening quote. */
static bool read_quoted(VercdCsv *self, GString *bytes)
{
    while (self->next < self->end) {
        char letter = *self->next++;
        if (letter == '"' && *self->next != '"') {
            skip_blanks(self);
            return at_cell_end(self);
        }
        self->next += letter == '"';
        self->line += letter == '\n' || (letter == '\r' && *self->next != '\n');
        g_string_append_c(bytes, letter);
    }
    return false;
}

static char *trim(char *start, char *end)
{
    const size_t wide = strlen(NO_BREAK_SPACE);
    while (g_ascii_isspace(*start) || strncmp(start, NO_BREAK_SPACE, wide) == 0)
        start += g_ascii_isspace(*start) ? 1 : wide;
    while (end > start && (g_ascii_isspace(end[-1]) ||
                           (end >= start + wide && memcmp(end - wide, NO_BREAK_SPACE, wide) == 0)))
        end -= g_ascii_isspace(end[-1]) ? 1 : wide;
    *end = '\0';
    return start;
}

bool vercd_csv_read(VercdCsv *self, VercdRecord *record, GError **error)
{
    GString *bytes = g_string_truncate(record->bytes, 0);
    g_ptr_array_set_size(record->cells, 0);
    record->line = self->line;
    /* Files that were joined with cat have a BOM before each header. */
    self->next += strncmp(self->next, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    for (;; self->next++) {
        skip_blanks(self);
        /* ="007" is how a table keeps a spreadsheet from dropping zeros. */
        self->next += strncmp(self->next, "=\"", 2) == 0;
        const char *start = self->next;
        if (self->next < self->end && *start == '"') {
            self->next++;
            if (!read_quoted(self, bytes))
                return vercd_fail(error, VERCD_ERROR_INVALID,
                                  "%s:%u: a quote is not closed at the end of its cell; close it, "
                                  "and write a quote inside a cell as two",
                                  self->file, record->line);
        } else {
            while (!at_cell_end(self))
                self->next++;
            g_string_append_len(bytes, start, self->next - start);
        }
        g_string_append_c(bytes, '\0');
        if (at_line_end(self))
            break;
    }
    vercd_csv_skip_line(self);
    for (char *cell = bytes->str, *end = NULL; cell < bytes->str + bytes->len; cell = end + 1) {
        end = cell + strlen(cell);
        g_ptr_array_add(record->cells, trim(cell, end));
    }
    return true;
}

VercdRecord vercd_record_new(void)
{
    return (VercdRecord){g_string_new(NULL), g_ptr_array_new()};
}

guint vercd_record_width(const VercdRecord *self)
{
    guint width = self->cells->len;
    while (width > 0 && *(const char *)self->cells->pdata[width - 1] == '\0')
        width--;
    return width;
}

void vercd_record_clear(VercdRecord *self)
{
    g_string_free(self->bytes, TRUE);
    g_ptr_array_unref(self->cells);
}
