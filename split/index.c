#include "split/index.h"

#include "base/text.h"
#include "split/csv.h"
#include "split/filter.h"
#include "split/sheet.h"

#include <math.h>
#include <string.h>

/* Further than this from 0, 0, a point there is a receiver's way to say that it has no fix. */
#define NO_FIX_METRES 500e3
/* What a log's times count from, besides the values of VercdMoment's unknown_day. */
#define CLOCK_OF_NUMBERS UINT32_MAX

enum {
    GROUP_COLUMN = VERCD_ROLES,
    FIRST_FILTER_COLUMN
};

static const char *const USUAL_NAMES[VERCD_ROLES] = {
    "log_id log log_name / drive_id drive / id",
    "latitude lat latitude_deg lat_deg latitude_degrees gps_latitude gps_lat",
    "longitude lon lng long longitude_deg lon_deg longitude_degrees gps_longitude gps_lon",
    ("timestamp datetime timestamp_utc timestamp_s timestamp_ms timestamp_us timestamp_ns / time "
     "time_utc time_s time_ms time_us time_ns gps_time utc ts t / frame seq sequence"),
};

/* A log, while its rows are read. */
typedef struct {
    VercdLog *log;
    bool passes;
    uint32_t clock;
    unsigned zero_line; /* of a point at 0, 0 */
    size_t without_fix;
    GError *problem; /* the first, which matters only if the log is selected */
} Entry;

typedef struct {
    const VercdSplitRequest *request;
    VercdColumn *columns;
    VercdDecimals decimals;
    GPtrArray *entries;
    GHashTable *by_id;
    GHashTable *groups; /* each value's number */
} Reader;

static void free_entry(void *data)
{
    Entry *entry = data;
    vercd_log_free(entry->log);
    g_clear_error(&entry->problem);
    g_free(entry);
}

static void clear_reader(Reader *self)
{
    g_free(self->columns);
    g_ptr_array_unref(self->entries);
    g_hash_table_unref(self->by_id);
    g_hash_table_unref(self->groups);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, clear_reader)

static VercdColumn role_column(const VercdSplitRequest *request, VercdRole role)
{
    const char *name = request->columns[role];
    return (VercdColumn){USUAL_NAMES[role], name, VERCD_ROLE_NAMES[role],
                         role == VERCD_ROLE_TIME && name == NULL};
}

static VercdColumn *list_columns(const VercdSplitRequest *request)
{
    VercdColumn *columns = g_new(VercdColumn, FIRST_FILTER_COLUMN + request->filters->len),
                unused = {"", .is_optional = true};
    for (VercdRole role = 0; role < VERCD_ROLES; role++)
        columns[role] = role == VERCD_ROLE_ID || (request->rules.by_place &&
                                                  g_strcmp0(request->columns[role], "") != 0)
                            ? role_column(request, role)
                            : unused;
    columns[GROUP_COLUMN] = request->group ? (VercdColumn){.name = request->group} : unused;
    for (guint i = 0; i < request->filters->len; i++)
        columns[FIRST_FILTER_COLUMN + i] =
            (VercdColumn){.name = vercd_filter_column(request->filters->pdata[i])};
    return columns;
}

static bool read_degrees(Reader *self, VercdRole role, double *degrees, GError **error)
{
    const VercdColumn *column = &self->columns[role];
    if (!vercd_number_read(&self->decimals, column->cell, true, degrees))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s '%s' is not a number; write decimal degrees, as in -122.42",
                          column->heading, column->cell);
    if (role == VERCD_ROLE_LAT ? fabs(*degrees) <= 90 : *degrees >= -180 && *degrees <= 360)
        return true;
    return vercd_fail(error, VERCD_ERROR_INVALID, "%s '%s' is not between %s; %s", column->heading,
                      column->cell, role == VERCD_ROLE_LAT ? "-90 and 90" : "-180 and 360",
                      role == VERCD_ROLE_LAT && fabs(*degrees) <= 180
                          ? "if latitude and longitude are swapped, name them with --column"
                          : "write decimal degrees, and check that the decimal mark was kept");
}

static bool fail_order(const char *cause, GError **error)
{
    return vercd_fail(error, VERCD_ERROR_INVALID,
                      "%s; write times as numbers or as 2024-01-31 14:05:09, or give '--column "
                      "time=' if the rows are in order",
                      cause);
}

static bool read_time(Reader *self, Entry *entry, double *time, GError **error)
{
    const VercdColumn *column = &self->columns[VERCD_ROLE_TIME];
    VercdMoment moment;
    if (column->heading == NULL)
        return true;
    const char *fault = NULL;
    if (!vercd_moment_read(column->cell, &moment)) {
        moment.unknown_day = CLOCK_OF_NUMBERS;
        if (!vercd_number_read(&self->decimals, column->cell, false, &moment.seconds))
            fault = "is not a time";
    }
    if (fault == NULL && entry->log->track != NULL && moment.unknown_day != entry->clock)
        fault = "may be before or after the log's other times";
    entry->clock = moment.unknown_day;
    *time = moment.seconds;
    g_autofree char *cause =
        fault ? g_strdup_printf("%s '%s' %s", column->heading, column->cell, fault) : NULL;
    return cause == NULL || fail_order(cause, error);
}

static bool read_fix(Reader *self, Entry *entry, GError **error)
{
    if (vercd_value_is_missing(self->columns[VERCD_ROLE_LAT].cell) &&
        vercd_value_is_missing(self->columns[VERCD_ROLE_LON].cell)) {
        entry->without_fix++;
        return true;
    }
    double latitude = 0, longitude = 0, time = 0;
    if (!read_degrees(self, VERCD_ROLE_LAT, &latitude, error) ||
        !read_degrees(self, VERCD_ROLE_LON, &longitude, error) ||
        !read_time(self, entry, &time, error))
        return false;
    if (latitude == 0 && longitude == 0)
        entry->zero_line = self->decimals.line;
    if (entry->log->track == NULL)
        entry->log->track = g_array_new(FALSE, FALSE, sizeof(VercdFix));
    VercdFix fix = {vercd_vector_at(latitude, longitude), time};
    g_array_append_val(entry->log->track, fix);
    return true;
}

static void read_group(Reader *self, VercdLog *log)
{
    const char *cell = self->columns[GROUP_COLUMN].cell;
    if (*cell == '\0')
        return;
    /* To take two spellings for one group is safe; to take one group for two is a leak. */
    char *value = vercd_id_loosen(cell);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(self->groups, value));
    number = number ? number : g_hash_table_size(self->groups) + 1;
    g_hash_table_insert(self->groups, value, GUINT_TO_POINTER(number));
    if (log->groups == NULL)
        log->groups = g_array_new(FALSE, FALSE, sizeof(guint));
    if (log->groups->len == 0 || g_array_index(log->groups, guint, log->groups->len - 1) != number)
        g_array_append_val(log->groups, number);
}

static bool apply_filters(Reader *self, Entry *entry, GError **error)
{
    const GPtrArray *filters = self->request->filters;
    bool passes = true;
    for (guint i = 0; passes && i < filters->len; i++) {
        const VercdColumn *column = &self->columns[FIRST_FILTER_COLUMN + i];
        bool is_id = column->heading == self->columns[VERCD_ROLE_ID].heading;
        if (!vercd_filter_test(filters->pdata[i], column->cell, is_id ? NULL : &self->decimals,
                               &passes, error))
            return false;
    }
    entry->passes |= passes;
    return true;
}

static bool read_row(Reader *self, GError **error)
{
    const char *id = self->columns[VERCD_ROLE_ID].cell;
    Entry *entry = g_hash_table_lookup(self->by_id, id);
    if (entry == NULL) {
        if (!vercd_id_check(id, error))
            return false;
        entry = g_new0(Entry, 1);
        entry->log = vercd_log_new(id);
        g_ptr_array_add(self->entries, entry);
        g_hash_table_insert(self->by_id, entry->log->id, entry);
    }
    read_group(self, entry->log);
    if (self->request->rules.by_place && entry->problem == NULL &&
        !read_fix(self, entry, &entry->problem))
        g_prefix_error(&entry->problem, "%s:%u: ", self->request->index, self->decimals.line);
    return apply_filters(self, entry, error);
}

static int compare_times(gconstpointer first, gconstpointer second)
{
    const VercdFix *a = first, *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

static bool is_at(const VercdFix *fix, const VercdVector *place)
{
    return fix->at.x[0] == place->x[0] && fix->at.x[1] == place->x[1] &&
           fix->at.x[2] == place->x[2];
}

/* Puts the points in order, drops those that repeat, and halves legs longer than a right angle. */
static bool finish_track(const Reader *self, Entry *entry, GError **error)
{
    const char *file = self->request->index, *id = entry->log->id;
    g_autoptr(GArray) read = g_steal_pointer(&entry->log->track);
    if (read == NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s: '%s' has no position; give it one, or leave it out with --where",
                          file, id);
    g_array_sort(read, compare_times); /* which is stable */
    const VercdFix *fixes = &g_array_index(read, VercdFix, 0);
    if (entry->clock == VERCD_DAY_MISSING &&
        fixes[read->len - 1].time - fixes[0].time > VERCD_DAY_SECONDS / 2.0) {
        g_autofree char *cause =
            g_strdup_printf("%s: the times of '%s' have no date, and may pass midnight", file, id);
        return fail_order(cause, error);
    }
    GArray *track = entry->log->track = g_array_sized_new(FALSE, FALSE, sizeof *fixes, read->len);
    const VercdVector zero = vercd_vector_at(0, 0);
    g_array_append_val(track, fixes[0]);
    for (const VercdFix *fix = fixes + 1; fix < fixes + read->len; fix++) {
        double cosine = vercd_vector_dot(&fix[-1].at, &fix->at);
        VercdFix middle = *fix;
        if ((is_at(fix, &zero) || is_at(fix - 1, &zero)) &&
            cosine < cos(vercd_gap_of_metres(NO_FIX_METRES)))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s:%u: '%s' jumps to latitude 0, longitude 0; if that means no "
                              "fix, leave both cells empty",
                              file, entry->zero_line, id);
        if (cosine < 0 && !vercd_vector_between(&fix[-1].at, &fix->at, &middle.at))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s: '%s' jumps to the opposite point of the Earth; correct it, or "
                              "add a point on the way",
                              file, id);
        if (cosine < 0)
            g_array_append_val(track, middle);
        if (!is_at(fix, &fix[-1].at))
            g_array_append_val(track, *fix);
    }
    return true;
}

static bool finish_entry(const Reader *self, Entry *entry, GError **error)
{
    const VercdSplitRequest *request = self->request;
    if (request->group != NULL && entry->log->groups == NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s: '%s' has no %s; give it one, or leave it out with --where",
                          request->index, entry->log->id, self->columns[GROUP_COLUMN].heading);
    return vercd_check_kept(entry->problem, error) &&
           (!request->rules.by_place || finish_track(self, entry, error));
}

static bool check_listed(const Reader *self, const GPtrArray *listed, GError **error)
{
    for (guint i = 0; listed != NULL && i < listed->len; i++) {
        const char *id = ((VercdLog *)listed->pdata[i])->id;
        if (g_hash_table_contains(self->by_id, id))
            continue;
        g_autofree char *remark = vercd_id_remark(id, self->by_id);
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "%s lists '%s', which is not in %s%s; correct one of them",
                          self->request->ids, id, self->request->index, remark);
    }
    return true;
}

static GPtrArray *select_logs(Reader *self, const GPtrArray *listed, GHashTable *unselected,
                              json_t *notes, GError **error)
{
    g_autoptr(GHashTable) wanted = listed ? vercd_logs_by_id(listed) : NULL;
    g_autoptr(GPtrArray) logs = vercd_logs_new();
    size_t without_fix = 0, longest = 0;
    for (guint i = 0; i < self->entries->len; i++) {
        Entry *entry = self->entries->pdata[i];
        if (!entry->passes || (wanted && !g_hash_table_contains(wanted, entry->log->id))) {
            g_hash_table_add(unselected, g_strdup(entry->log->id));
            continue;
        }
        if (!finish_entry(self, entry, error))
            return NULL;
        without_fix += entry->without_fix;
        longest = MAX(longest, entry->log->track ? entry->log->track->len : 0);
        g_ptr_array_add(logs, g_steal_pointer(&entry->log));
    }
    if (without_fix > 0)
        json_array_append_new(notes, json_sprintf("skipped %s with no position",
                                                  vercd_format_count(without_fix, "row").text));
    if (longest > 2 && self->columns[VERCD_ROLE_TIME].heading == NULL &&
        self->request->columns[VERCD_ROLE_TIME] == NULL)
        json_array_append_new(notes, json_string("no column of times was found, so tracks follow "
                                                 "the rows; name one with --column time=NAME"));
    return g_steal_pointer(&logs);
}

GPtrArray *vercd_index_read(const VercdSplitRequest *request, const GPtrArray *listed,
                            GHashTable *unselected, json_t *notes, GError **error)
{
    g_auto(Reader) self = {request,
                           list_columns(request),
                           {request->decimal_mark},
                           g_ptr_array_new_with_free_func(free_entry),
                           g_hash_table_new(g_str_hash, g_str_equal),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_autoptr(GBytes) text = vercd_csv_load(request->index, error);
    g_autoptr(VercdSheet) sheet =
        text ? vercd_sheet_open(request->index, text, self.columns,
                                FIRST_FILTER_COLUMN + request->filters->len, error)
             : NULL;
    unsigned *line = &self.decimals.line;
    do {
        if (sheet == NULL || !vercd_sheet_next(sheet, line, error))
            return NULL;
        if (*line > 0 && !read_row(&self, error)) {
            g_prefix_error(error, "%s:%u: ", request->index, *line);
            return NULL;
        }
    } while (*line > 0);
    return vercd_decimals_settle(&self.decimals, request->index, vercd_sheet_has_semicolons(sheet),
                                 error) &&
                   check_listed(&self, listed, error)
               ? select_logs(&self, listed, unselected, notes, error)
               : NULL;
}

/* *line is 0 at the end. */
static bool next_plain_id(VercdCsv *lines, VercdRecord *record, const char **id, unsigned *line,
                          GError **error)
{
    for (*line = 0; *line == 0 && lines->next < lines->end;) {
        if (!vercd_csv_read(lines, record, error))
            return false;
        *id = record->cells->pdata[0];
        *line = (*id)[strspn(*id, ",;")] != '\0' && **id != '#' ? record->line : 0;
    }
    return true;
}

GPtrArray *vercd_ids_read(const VercdSplitRequest *request, GError **error)
{
    g_autoptr(GBytes) text = vercd_csv_load(request->ids, error);
    if (text == NULL)
        return NULL;
    VercdColumn column = role_column(request, VERCD_ROLE_ID);
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdSheet) sheet = vercd_sheet_open(request->ids, text, &column, 1, &problem);
    if (sheet == NULL && !vercd_allow_absent(error, &problem))
        return NULL;
    VercdCsv lines = vercd_csv_start(request->ids, text);
    g_auto(VercdRecord) record = vercd_record_new();
    g_autoptr(GPtrArray) logs = vercd_logs_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned line = 0;;) {
        if (sheet ? !vercd_sheet_next(sheet, &line, error)
                  : !next_plain_id(&lines, &record, &column.cell, &line, error))
            return NULL;
        if (line == 0)
            return g_steal_pointer(&logs);
        if (!vercd_id_check(column.cell, error) ||
            (sheet == NULL && strpbrk(column.cell, ",;") != NULL &&
             !vercd_fail(error, VERCD_ERROR_INVALID,
                         "'%s' may be several cells; write one id on each line, or a table with "
                         "the column log_id",
                         column.cell))) {
            g_prefix_error(error, "%s:%u: ", request->ids, line);
            return NULL;
        }
        if (g_hash_table_contains(seen, column.cell))
            continue;
        VercdLog *log = vercd_log_new(column.cell);
        g_ptr_array_add(logs, log);
        g_hash_table_add(seen, log->id);
    }
}
