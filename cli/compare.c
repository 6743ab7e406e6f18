#include "cli/commands.h"
#include "cli/words.h"
#include "meta/numbers.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A table that is wider, or has more columns, goes on below. */
#define DEFAULT_WIDTH 120
#define MOST_COLUMNS 12

static const char *const FIXED_COLUMNS[] = {"version", "state", "model", "baseline", NULL};

static const json_t *cell_of(const json_t *row, const char *part, const json_t *name)
{
    return json_object_get(json_object_get(row, part), json_string_value(name));
}

static bool is_numeral(const char *text)
{
    return g_regex_match_simple("^[-+]?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?\\z", text,
                                G_REGEX_RAW, 0);
}

/* A spreadsheet takes text that starts with =, +, - or @ as a formula, unless a quote leads it. */
static void add_csv_text(GString *line, const char *text, const char *suffix)
{
    g_autoptr(GString) cell = g_string_append(g_string_new(text), suffix);
    char first = cell->str[strspn(cell->str, " \t\r\n")];
    bool is_formula = first != '\0' && strchr("=+-@", first) && !is_numeral(cell->str);
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(line, "%s\"%s%s\"", line->len > 0 ? "," : "", is_formula ? "'" : "",
                           cell->str);
}

static void add_csv_value(GString *line, const json_t *value)
{
    double number = 0;
    bool is_number = vercd_number_get(value, &number);
    g_autofree char *digits = cli_one_line(is_number ? value : NULL);
    if (!is_number && json_is_string(value))
        add_csv_text(line, json_string_value(value), "");
    else
        g_string_append_printf(line, ",%s", digits);
}

static void print_csv(const json_t *result)
{
    static const struct {
        const char *names, *part, *suffix;
    } GROUPS[] = {{"params", "params", " (param)"},
                  {"keys", "numbers", ""},
                  {"keys", "changes", " (change)"}};
    g_autoptr(GString) line = g_string_new(NULL);
    size_t index = 0, column = 0;
    json_t *row = NULL, *name = NULL;
    for (const char *const *fixed = FIXED_COLUMNS; *fixed; fixed++)
        add_csv_text(line, *fixed, "");
    for (size_t i = 0; i < G_N_ELEMENTS(GROUPS); i++)
        json_array_foreach (json_object_get(result, GROUPS[i].names), column, name) {
            bool is_taken =
                !*GROUPS[i].suffix && g_strv_contains(FIXED_COLUMNS, json_string_value(name));
            add_csv_text(line, json_string_value(name), is_taken ? " (value)" : GROUPS[i].suffix);
        }
    cli_say("%s", line->str);
    json_array_foreach (json_object_get(result, "rows"), index, row) {
        g_autofree char *standing = cli_standing(row),
                        *models = vercd_json_join(json_object_get(row, "models"), " ");
        g_string_truncate(line, 0);
        for (const char *const *text = VERCD_KEYS(vercd_json_text(row, "ref"), standing, models,
                                                  vercd_json_text(row, "baseline"));
             *text; text++)
            add_csv_text(line, *text, "");
        for (size_t i = 0; i < G_N_ELEMENTS(GROUPS); i++)
            json_array_foreach (json_object_get(result, GROUPS[i].names), column, name)
                add_csv_value(line, cell_of(row, GROUPS[i].part, name));
        cli_say("%s", line->str);
    }
}

static char *shorten(const json_t *value, int digits)
{
    if (value == NULL || json_is_null(value))
        return g_strdup("-");
    return json_is_real(value) ? g_strdup_printf("%.*g", digits, json_real_value(value))
                               : cli_one_line(value);
}

static char *number_cell(const json_t *row, const json_t *key)
{
    g_autofree char *value = shorten(cell_of(row, "numbers", key), 6),
                    *change = shorten(cell_of(row, "changes", key), 3);
    double number = 0;
    if (!vercd_number_get(cell_of(row, "changes", key), &number) || isnan(number) || number == 0)
        return g_steal_pointer(&value);
    return g_strdup_printf("%s (%s%s)", value, number > 0 ? "+" : "", change);
}

static char *param_cell(const json_t *row, const json_t *name)
{
    return shorten(cell_of(row, "params", name), 6);
}

static char *version_cell(const json_t *row, const json_t *unused)
{
    const char *ref = vercd_json_text(row, "ref");
    return g_strconcat(ref, vercd_json_is(row, "baseline", ref) ? " (baseline)" : "", NULL);
}

static char *model_cell(const json_t *row, const json_t *unused)
{
    return json_array_size(json_object_get(row, "models")) > 0
               ? vercd_json_join(json_object_get(row, "models"), " ")
               : g_strdup("-");
}

/* A column is its heading, and then a cell for each row. */
static void add_column(GPtrArray *columns, const json_t *rows, const json_t *name,
                       char *(*cell)(const json_t *row, const json_t *name))
{
    char **column = g_new0(char *, json_array_size(rows) + 2);
    column[0] = cli_one_line(name);
    for (size_t i = 0; i < json_array_size(rows); i++)
        column[i + 1] = cell(json_array_get(rows, i), name);
    g_ptr_array_add(columns, column);
}

static GPtrArray *make_columns(const json_t *result)
{
    const json_t *rows = json_object_get(result, "rows");
    GPtrArray *columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(json_t) version = json_string("VERSION"), model = json_string("MODEL");
    add_column(columns, rows, version, version_cell);
    size_t index = 0, models = 0;
    json_t *item = NULL;
    json_array_foreach (rows, index, item)
        models += json_array_size(json_object_get(item, "models"));
    if (models > 0)
        add_column(columns, rows, model, model_cell);
    json_array_foreach (json_object_get(result, "params"), index, item)
        add_column(columns, rows, item, param_cell);
    json_array_foreach (json_object_get(result, "keys"), index, item)
        add_column(columns, rows, item, number_cell);
    return columns;
}

static long measure(char **column)
{
    long width = 0;
    for (; *column; column++)
        width = MAX(width, g_utf8_strlen(*column, -1));
    return width + 2;
}

/* Each part of the table starts with the first column. */
static void print_table(const json_t *result)
{
    struct winsize window = {0};
    long room = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col
                                                                                    : DEFAULT_WIDTH;
    g_autoptr(GPtrArray) columns = make_columns(result);
    char ***all = (char ***)columns->pdata;
    for (guint first = 1, end = 1; first < columns->len; first = end) {
        long width = measure(all[0]) + measure(all[end++]);
        while (end < MIN(columns->len, first + MOST_COLUMNS) &&
               (width += measure(all[end])) <= room)
            end++;
        Table *table = table_new();
        for (size_t line = 0; all[0][line] != NULL; line++) {
            char **cells = g_new0(char *, end - first + 2);
            cells[0] = g_strdup(all[0][line]);
            for (guint i = first; i < end; i++)
                cells[i - first + 1] = g_strdup(all[i][line]);
            g_ptr_array_add(table, cells);
        }
        if (first > 1)
            cli_say("%s", "");
        table_print(table, stdout);
    }
}

static bool run(Cli *cli, GError **error)
{
    if (!cli_check_format(cli, VERCD_KEYS("csv"), error) || !cli_count_option(cli, "last", error))
        return false;
    json_t *request = json_pack("{so sO*}", "refs", cli_refs(cli, MANY), "keys",
                                json_object_get(cli->options, "key"));
    vercd_json_copy(request, cli->options, VERCD_KEYS("sort", "ascending", "last"));
    const char *given = vercd_json_string(cli->options, "baseline");
    g_autofree char *baseline = given ? cli_ref(given, NULL) : NULL;
    vercd_json_set_string(request, "baseline", baseline);
    g_autoptr(json_t) result = cli_call(cli, "GET", "/v1/compare", request, error);
    if (result == NULL)
        return false;
    bool has_numbers = json_array_size(json_object_get(result, "keys")) > 0;
    if (!cli_print_json(cli, result) && has_numbers)
        (vercd_json_bool(cli->options, "csv") ? print_csv : print_table)(result);
    g_autofree const char **warnings = vercd_json_strings(json_object_get(result, "warnings"));
    for (const char **warning = warnings; *warning; warning++)
        cli_warn("warning: %s", *warning);
    return has_numbers ||
           vercd_fail(error, VERCD_ERROR_NOT_FOUND,
                      "there are no numbers to compare; they come from a built version's "
                      "metrics.json, or a dataset's stats.json");
}

const Command COMMAND_COMPARE = {
    "compare",
    "REF...",
    "Compare versions' numbers; a name alone stands for all its built versions",
    "vercd compare metrics/accuracy --sort accuracy",
    1,
    MANY,
    OPTIONS({"sort", 0, OPTION_TEXT, "KEY", "Order by this number or param, highest first"},
            {"ascending", 0, OPTION_SWITCH, NULL, "Put the lowest first"},
            {"baseline", 0, OPTION_TEXT, "REF", "Count changes from this, and not from the first"},
            {"key", 'k', OPTION_LIST, "PATTERN", "Show only these numbers, such as 'by_class.*'"},
            {"last", 0, OPTION_TEXT, "N", "Take only the last N built versions of a name"},
            {"csv", 0, OPTION_SWITCH, NULL, "Print CSV"}),
    false,
    run};
