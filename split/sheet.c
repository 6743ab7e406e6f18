#include "split/sheet.h"

#include "base/io.h"
#include "base/json.h"
#include "split/csv.h"
#include "split/value.h"

#include <string.h>

#define DELIMITERS ",;\t|"
#define TITLE_LINES 100
#define HEADER_BYTES (256 * VERCD_KIB)
#define KEYED_LINES 1000 /* of JSON Lines, whose keys make the header */
#define HEADINGS_SHOWN 20
#define ABSENT G_MAXUINT

struct VercdSheet {
    VercdCsv csv;
    bool is_json;
    VercdColumn *columns;
    size_t count;
    guint *places; /* of each column among the headings */
    GPtrArray *headings;
    VercdRecord record; /* the row, in CSV */
    json_t *object;     /* the row, in JSON Lines */
    char (*numbers)[G_ASCII_DTOSTR_BUF_SIZE];
};

void vercd_sheet_free(VercdSheet *self)
{
    g_free(self->places);
    g_free(self->numbers);
    g_ptr_array_unref(self->headings);
    vercd_record_clear(&self->record);
    json_decref(self->object);
    g_free(self);
}

bool vercd_sheet_has_semicolons(const VercdSheet *self)
{
    return self->csv.delimiter == ';';
}

static char *simplify(const char *name)
{
    g_autofree char *folded = vercd_value_fold(name);
    GString *simple = g_string_new(NULL);
    for (const char *cursor = folded; *cursor; cursor = g_utf8_next_char(cursor))
        if (g_unichar_isalnum(g_utf8_get_char(cursor)))
            g_string_append_unichar(simple, g_utf8_get_char(cursor));
    return g_string_free(simple, FALSE);
}

/* The places of the headings that suit a column best. */
static GArray *find_column(const VercdColumn *column, const GPtrArray *headings)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; column->name != NULL && i < headings->len; i++)
        if (strcmp(column->name, headings->pdata[i]) == 0)
            g_array_append_val(found, i);
    if (found->len > 0)
        return found;
    g_autoptr(GPtrArray) simple = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < headings->len; i++)
        g_ptr_array_add(simple, simplify(headings->pdata[i]));
    g_auto(GStrv) names = column->name ? g_strdupv((char *[]){(char *)column->name, NULL})
                                       : g_strsplit(column->usual_names, " ", -1);
    for (char **name = names; *name && !(strcmp(*name, "/") == 0 && found->len > 0); name++) {
        g_autofree char *wanted = simplify(*name);
        for (guint i = 0; *wanted && i < simple->len; i++)
            if (strcmp(wanted, simple->pdata[i]) == 0)
                g_array_append_val(found, i);
    }
    return found;
}

static size_t count_missing(const VercdSheet *self, const GPtrArray *headings)
{
    size_t missing = 0;
    for (size_t i = 0; i < self->count; i++) {
        g_autoptr(GArray) found =
            self->columns[i].is_optional ? NULL : find_column(&self->columns[i], headings);
        missing += found != NULL && found->len == 0;
    }
    return missing;
}

/* Takes the first line that lacks no column, or else the likeliest, for the message. */
static void find_csv_header(VercdSheet *self)
{
    VercdCsv line = self->csv;
    size_t fewest = SIZE_MAX, widest = 0;
    while (fewest > 0 && line.next < line.end && line.line <= TITLE_LINES) {
        for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
            VercdCsv trial = line;
            trial.delimiter = *delimiter;
            trial.end = line.next + MIN((size_t)(line.end - line.next), HEADER_BYTES);
            if (!vercd_csv_read(&trial, &self->record, NULL))
                continue;
            const GPtrArray *cells = self->record.cells;
            size_t missing = count_missing(self, cells);
            guint filled = vercd_record_width(&self->record);
            if (missing > fewest || (missing == fewest && cells->len <= widest) || filled == 0)
                continue;
            fewest = missing;
            widest = cells->len;
            g_ptr_array_set_size(self->headings, 0);
            for (guint i = 0; i < filled; i++)
                g_ptr_array_add(self->headings, g_strdup(cells->pdata[i]));
            self->csv = trial;
            self->csv.end = line.end;
        }
        vercd_csv_skip_line(&line);
    }
}

/* Python writes a missing number as NaN, which JSON lacks. */
static json_t *parse_line(const char *start, const char *end, json_error_t *parsing)
{
    g_autoptr(GString) text = g_string_sized_new(end - start);
    for (bool in_string = false; start < end; start++) {
        in_string ^= *start == '"';
        bool is_nan = !in_string && strncmp(start, "NaN", 3) == 0;
        size_t extra = is_nan ? 2 : *start == '\\' && start + 1 < end;
        if (extra > 0)
            g_string_append_len(text, is_nan ? "null" : start, is_nan ? 4 : 2);
        else
            g_string_append_c(text, *start);
        start += extra;
    }
    return json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, parsing);
}

/* *object is NULL for an empty line. */
static bool read_object(VercdCsv *lines, json_t **object, GError **error)
{
    const char *start = lines->next;
    unsigned line = lines->line;
    vercd_csv_skip_line(lines);
    while (start < lines->next && g_ascii_isspace(*start))
        start++;
    json_decref(*object);
    *object = NULL;
    if (start == lines->next)
        return true;
    json_error_t parsing;
    *object = parse_line(start, lines->next, &parsing);
    return json_is_object(*object) ||
           vercd_fail(error, VERCD_ERROR_INVALID,
                      "%s:%u: not a JSON object (%s); write one whole object on each line",
                      lines->file, line, *start == '[' ? "it is a list" : parsing.text);
}

static bool find_json_keys(VercdSheet *self, GError **error)
{
    g_autoptr(json_t) keys = json_object();
    for (VercdCsv lines = self->csv; lines.next < lines.end && lines.line <= KEYED_LINES;) {
        if (!read_object(&lines, &self->object, error))
            return false;
        json_object_update(keys, self->object);
    }
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_foreach (keys, key, unused)
        g_ptr_array_add(self->headings, g_strdup(key));
    return true;
}

static bool fail_missing(const VercdSheet *self, const VercdColumn *column, GError **error)
{
    if (self->headings->len == 0)
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "%s is empty; it needs a header and rows",
                          self->csv.file);
    g_autoptr(GString) has = g_string_new(NULL);
    for (guint i = 0; i < MIN(self->headings->len, HEADINGS_SHOWN); i++)
        g_string_append_printf(has, "%s'%.60s'", i ? ", " : "", (char *)self->headings->pdata[i]);
    g_autofree char *name = column->name
                                ? g_strdup(column->name)
                                : g_strndup(column->usual_names, strcspn(column->usual_names, " ")),
                    *advice = column->role ? g_strdup_printf("say which to use with --column "
                                                             "%s=NAME",
                                                             column->role)
                                           : g_strdup("name one of those");
    return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "%s has no column '%s', only %s%s; %s",
                      self->csv.file, name, has->str,
                      self->headings->len > HEADINGS_SHOWN ? " and more" : "", advice);
}

static bool place_columns(VercdSheet *self, GError **error)
{
    for (size_t i = 0; i < self->count; i++) {
        VercdColumn *column = &self->columns[i];
        g_autoptr(GArray) found = find_column(column, self->headings);
        if (found->len == 0 && !column->is_optional)
            return fail_missing(self, column, error);
        self->places[i] = found->len ? g_array_index(found, guint, 0) : ABSENT;
        column->heading = found->len ? self->headings->pdata[self->places[i]] : NULL;
        if (found->len < 2)
            continue;
        const char *other = self->headings->pdata[g_array_index(found, guint, 1)];
        if (column->role == NULL || strcmp(column->heading, other) == 0)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s has both the columns '%s' and '%s'; rename one", self->csv.file,
                              column->heading, other);
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s has both the columns '%s' and '%s'; choose with --column %s=NAME",
                          self->csv.file, column->heading, other, column->role);
    }
    return true;
}

static bool starts_as_json(const char *text)
{
    text += strspn(text, " \t\r\n[");
    return *text == '{';
}

VercdSheet *vercd_sheet_open(const char *file, GBytes *text, VercdColumn *columns, size_t count,
                             GError **error)
{
    g_autoptr(VercdSheet) self = g_new(VercdSheet, 1);
    VercdCsv csv = vercd_csv_start(file, text);
    *self = (VercdSheet){csv,
                         starts_as_json(csv.next),
                         columns,
                         count,
                         g_new(guint, count),
                         g_ptr_array_new_with_free_func(g_free),
                         .record = vercd_record_new(),
                         .numbers = g_malloc_n(count, sizeof *self->numbers)};
    if (!self->is_json)
        find_csv_header(self);
    else if (!find_json_keys(self, error))
        return NULL;
    return place_columns(self, error) ? g_steal_pointer(&self) : NULL;
}

/* A whole number has no decimals here, since pandas writes 7.0 for the id 7. */
static const char *json_cell(const json_t *value, char *buffer)
{
    const size_t size = G_ASCII_DTOSTR_BUF_SIZE;
    if (json_is_integer(value))
        (void)g_snprintf(buffer, size, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        g_ascii_dtostr(buffer, (int)size, json_real_value(value));
    return json_is_number(value)                  ? buffer
           : json_is_string(value)                ? json_string_value(value)
           : json_is_boolean(value)               ? json_is_true(value) ? "true" : "false"
           : value == NULL || json_is_null(value) ? ""
                                                  : NULL;
}

static json_t *find_member(json_t *object, const char *heading)
{
    json_t *value = heading ? json_object_get(object, heading) : NULL;
    if (heading == NULL || value != NULL)
        return value;
    const char *key = NULL;
    json_object_foreach (object, key, value)
        if (g_ascii_strcasecmp(key, heading) == 0)
            return value;
    return NULL;
}

static bool read_json_row(VercdSheet *self, unsigned *line, GError **error)
{
    unsigned number = self->csv.line;
    if (!read_object(&self->csv, &self->object, error))
        return false;
    for (size_t i = 0; json_object_size(self->object) > 0 && i < self->count; i++) {
        VercdColumn *column = &self->columns[i];
        column->cell = json_cell(find_member(self->object, column->heading), self->numbers[i]);
        if (column->cell == NULL)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s:%u: '%s' holds a list or an object; write a line for each value",
                              self->csv.file, number, column->heading);
        *line = number;
    }
    return true;
}

static bool read_csv_row(VercdSheet *self, unsigned *line, GError **error)
{
    const VercdRecord *record = &self->record;
    if (!vercd_csv_read(&self->csv, &self->record, error))
        return false;
    guint width = vercd_record_width(record);
    if (width > self->headings->len)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s:%u: this row has %u cells, and the header names %u; name every "
                          "column, and put quotes around a cell that holds a '%c'",
                          self->csv.file, record->line, width, self->headings->len,
                          self->csv.delimiter);
    if (self->headings->len == 1 && strpbrk(record->cells->pdata[0], ";|") != NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s:%u: this row seems to have several cells, and the header only '%s'; "
                          "if that is a title, remove it",
                          self->csv.file, record->line, (char *)self->headings->pdata[0]);
    bool repeats_header = true;
    for (size_t i = 0; i < self->count; i++) {
        VercdColumn *column = &self->columns[i];
        column->cell = self->places[i] < width ? record->cells->pdata[self->places[i]] : "";
        repeats_header &= column->heading == NULL || strcmp(column->cell, column->heading) == 0;
        if (!g_utf8_validate(column->cell, -1, NULL))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s:%u: '%s' is not UTF-8; save the file as CSV in UTF-8",
                              self->csv.file, record->line, column->cell);
    }
    *line = width > 0 && !repeats_header ? record->line : 0;
    return true;
}

bool vercd_sheet_next(VercdSheet *self, unsigned *line, GError **error)
{
    for (*line = 0; *line == 0 && self->csv.next < self->csv.end;)
        if (!(self->is_json ? read_json_row : read_csv_row)(self, line, error))
            return false;
    return true;
}
