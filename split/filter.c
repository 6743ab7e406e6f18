#include "split/filter.h"

#include <math.h>
#include <string.h>

#define SIGNS "<>=!"
/* Larger whole numbers that differ may be one double. */
#define LARGEST_EXACT 9e15

enum {
    BELOW = 1,
    EQUAL = 2,
    ABOVE = 4,
    UNEQUAL = BELOW | ABOVE
};

typedef struct {
    char *text, *folded;
    enum {
        TEXT,
        NUMBER,
        DATE
    } kind;
    double number;
    VercdMoment moment;
} Wanted;

struct VercdFilter {
    char *column;
    int passing; /* of BELOW, EQUAL and ABOVE */
    Wanted *wanted;
    guint count;
};

void vercd_filter_free(VercdFilter *self)
{
    for (guint i = 0; i < self->count; i++) {
        g_free(self->wanted[i].text);
        g_free(self->wanted[i].folded);
    }
    g_free(self->wanted);
    g_free(self->column);
    g_free(self);
}

const char *vercd_filter_column(const VercdFilter *self)
{
    return self->column;
}

static bool is_ordering(const VercdFilter *self)
{
    return self->passing != EQUAL && self->passing != UNEQUAL;
}

static char *unquote(const char *text)
{
    g_autofree char *bare = g_strstrip(g_strdup(text));
    size_t length = strlen(bare);
    bool quoted = length >= 2 && strchr("'\"", bare[0]) && bare[length - 1] == bare[0];
    return quoted ? g_strndup(bare + 1, length - 2) : g_steal_pointer(&bare);
}

static bool read_wanted(Wanted *wanted, const char *text)
{
    VercdDecimals decimals = {.line = 1};
    wanted->text = unquote(text);
    wanted->folded = vercd_value_fold(wanted->text);
    if (vercd_moment_read(wanted->text, &wanted->moment) && wanted->moment.unknown_day == 0)
        wanted->kind = DATE;
    else if (vercd_number_read(&decimals, wanted->text, false, &wanted->number))
        wanted->kind = NUMBER;
    return decimals.comma.doubt_line == 0;
}

static int read_sign(const char *sign, size_t length)
{
    static const struct {
        const char *sign;
        int passing;
    } MEANINGS[] = {{"=", EQUAL}, {"==", EQUAL},         {"!=", UNEQUAL}, {"<>", UNEQUAL},
                    {"<", BELOW}, {"<=", BELOW | EQUAL}, {">", ABOVE},    {">=", ABOVE | EQUAL}};
    for (size_t i = 0; i < G_N_ELEMENTS(MEANINGS); i++)
        if (strlen(MEANINGS[i].sign) == length && memcmp(MEANINGS[i].sign, sign, length) == 0)
            return MEANINGS[i].passing;
    return 0;
}

static void *refuse(const char *text, const char *advice, GError **error)
{
    return vercd_fail_null(error, VERCD_ERROR_USAGE, "cannot use --where '%s': %s", text, advice);
}

VercdFilter *vercd_filter_parse(const char *text, GError **error)
{
    const char *sign = text + strcspn(text, SIGNS), *rest = sign + strspn(sign, SIGNS);
    g_autofree char *column = g_strndup(text, sign - text);
    g_autoptr(VercdFilter) self = g_new(VercdFilter, 1);
    *self = (VercdFilter){unquote(column), read_sign(sign, rest - sign)};
    if (self->passing == 0 || *self->column == '\0')
        return refuse(text, "write a column, one of = != < <= > >=, and a value", error);
    if (strpbrk(rest, "<>=") != NULL)
        return refuse(text, "give --where once for each condition, and choices as a|b", error);
    g_auto(GStrv) choices = g_strsplit(*rest ? rest : " ", "|", -1);
    self->count = g_strv_length(choices);
    self->wanted = g_new0(Wanted, self->count);
    for (guint i = 0; i < self->count; i++)
        if (!read_wanted(&self->wanted[i], choices[i]))
            return refuse(text, "write decimals with a point, and thousands with no mark", error);
    if (is_ordering(self) && (self->count != 1 || self->wanted->kind == TEXT))
        return refuse(text, "compare with one number, or a date such as 2024-01-31", error);
    return g_steal_pointer(&self);
}

static int compare(double a, double b)
{
    return a < b ? BELOW : a > b ? ABOVE : EQUAL;
}

/* 0 if cell is not of wanted's kind. A date with no time stands for its whole day. */
static int compare_values(const Wanted *wanted, const char *cell, VercdDecimals *decimals)
{
    double number = 0;
    VercdMoment moment;
    if (wanted->kind == NUMBER && vercd_number_read(decimals, cell, false, &number))
        return compare(number, wanted->number);
    if (wanted->kind != DATE || !vercd_moment_read(cell, &moment) || moment.unknown_day != 0)
        return 0;
    double day = floor(moment.seconds / VERCD_DAY_SECONDS) * VERCD_DAY_SECONDS;
    return compare(wanted->moment.is_whole_day ? day : moment.seconds, wanted->moment.seconds);
}

bool vercd_filter_test(const VercdFilter *self, const char *cell, VercdDecimals *decimals,
                       bool *passes, GError **error)
{
    g_autofree char *folded = decimals && !is_ordering(self) ? vercd_value_fold(cell) : NULL;
    bool by_letters = decimals == NULL && !is_ordering(self);
    int found = is_ordering(self) ? 0 : UNEQUAL;
    for (guint i = 0; i < self->count && found != EQUAL; i++) {
        const Wanted *wanted = &self->wanted[i];
        if (by_letters ? strcmp(cell, wanted->text) == 0 : g_strcmp0(folded, wanted->folded) == 0)
            found = EQUAL;
        if (found == EQUAL || by_letters || wanted->kind == TEXT || vercd_value_is_missing(cell))
            continue;
        int order = compare_values(wanted, cell, decimals ? decimals : &(VercdDecimals){0});
        if (order == 0 && (is_ordering(self) || wanted->kind == DATE))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s '%s' cannot be compared with %s; write it as %s", self->column,
                              cell, wanted->text,
                              wanted->kind == DATE ? "YYYY-MM-DD" : "a plain number");
        if (is_ordering(self) || (order == EQUAL && fabs(wanted->number) < LARGEST_EXACT))
            found = order;
    }
    *passes = (found & self->passing) != 0;
    return true;
}
