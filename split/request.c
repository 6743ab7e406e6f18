#include "split/request.h"

#include "split/filter.h"

#include <math.h>
#include <string.h>

#define LONGEST_DISTANCE 1e6

const char *const VERCD_ROLE_NAMES[VERCD_ROLES] = {"id", "lat", "lon", "time"};

static bool read_distance(const char *text, double *gap, GError **error)
{
    static const struct {
        const char *name;
        double metres;
    } UNITS[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.344}};
    char *unit = NULL;
    double number = g_ascii_strtod(text, &unit);
    for (size_t i = 0; unit != text && i < G_N_ELEMENTS(UNITS); i++) {
        double metres = number * UNITS[i].metres;
        if (g_ascii_strcasecmp(unit + strspn(unit, " "), UNITS[i].name) == 0 && metres >= 0 &&
            metres <= LONGEST_DISTANCE) {
            *gap = vercd_gap_of_metres(metres);
            return true;
        }
    }
    return vercd_fail(error, VERCD_ERROR_USAGE,
                      "'%s' is not a distance; write one of up to 1000km with its unit, as in "
                      "200m, 1.5km, 500ft or 2mi",
                      text);
}

static bool read_ratios(const char *text, double *shares, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(text, strpbrk(text, "/:") ? "/:" : ",", -1);
    guint count = g_strv_length(words);
    bool valid = count == VERCD_PARTS || count == VERCD_PARTS - 1;
    double sum = 0;
    for (guint i = 0; valid && i < count; i++) {
        char *word = g_strstrip(g_strdelimit(words[i], "%", ' '));
        valid = vercd_number_read(&(VercdDecimals){0}, word, true, &shares[i]) && shares[i] >= 0;
        sum += shares[i];
    }
    /* 33/33/33 is meant, and 75/15/15 is a slip. */
    if (!valid || (fabs(sum - 1) > 0.011 && fabs(sum - 10) > 0.11 && fabs(sum - 100) > 1.1))
        return vercd_fail(
            error, VERCD_ERROR_USAGE,
            "cannot use --ratios '%s': write train/test/validation, adding up to 100, "
            "as in 80/10/10",
            text);
    for (guint i = 0; i < count; i++)
        shares[i] /= sum;
    return true;
}

static bool read_column(VercdSplitRequest *self, const char *text, GError **error)
{
    size_t length = strcspn(text, "=");
    for (VercdRole role = 0; text[length] == '=' && role < VERCD_ROLES; role++)
        if (strlen(VERCD_ROLE_NAMES[role]) == length &&
            g_ascii_strncasecmp(text, VERCD_ROLE_NAMES[role], length) == 0 &&
            (text[length + 1] != '\0' || role == VERCD_ROLE_TIME)) {
            self->columns[role] = text + length + 1;
            return true;
        }
    return vercd_fail(error, VERCD_ERROR_USAGE,
                      "cannot use --column '%s': write id=NAME, lat=NAME, lon=NAME or time=NAME",
                      text);
}

static bool read_lists(VercdSplitRequest *self, const json_t *options, GError **error)
{
    g_autofree const char **columns = vercd_json_strings(json_object_get(options, "column")),
                          **conditions = vercd_json_strings(json_object_get(options, "where"));
    for (const char **text = columns; *text; text++)
        if (!read_column(self, *text, error))
            return false;
    for (const char **text = conditions; *text; text++) {
        VercdFilter *filter = vercd_filter_parse(*text, error);
        if (filter == NULL)
            return false;
        g_ptr_array_add(self->filters, filter);
    }
    return true;
}

static bool check_combination(const VercdSplitRequest *self, const json_t *options, GError **error)
{
    for (const char *const *key = VERCD_KEYS("index", "ids", "logs", "out", "group"); *key; key++)
        if (vercd_json_is(options, *key, ""))
            return vercd_fail(error, VERCD_ERROR_USAGE,
                              "--%s is empty; check the name of the variable that gives it", *key);
    for (const char *const *key = VERCD_KEYS("distance", "group", "where"); *key; key++)
        if (self->index == NULL && json_object_get(options, *key) != NULL)
            return vercd_fail(error, VERCD_ERROR_USAGE, "--%s needs a table; give --index FILE",
                              *key);
    bool ties = self->rules.by_place || self->group != NULL,
         by_id = vercd_json_bool(options, "by_id");
    const char *advice =
        !self->index && !self->ids && !self->logs
            ? "say which logs to split, with --index FILE, --ids FILE or --logs DIR"
        : self->index && !ties && !by_id
            ? "say which logs must stay together, with --distance 200m or --group COLUMN; or give "
              "--by-id if none must"
        : ties && by_id     ? "give either --by-id, or --distance and --group"
        : self->out == NULL ? "outside a recipe, say where to write with --out DIR"
                            : NULL;
    return advice == NULL || vercd_fail(error, VERCD_ERROR_USAGE, "%s", advice);
}

bool vercd_split_request_read(VercdSplitRequest *self, const json_t *options, GError **error)
{
    const char *distance = vercd_json_string(options, "distance"),
               *ratios = vercd_json_string(options, "ratios"),
               *decimal = vercd_json_string(options, "decimal");
    *self = (VercdSplitRequest){
        vercd_json_string(options, "index"),
        vercd_json_string(options, "ids"),
        vercd_json_string(options, "logs"),
        vercd_json_string(options, "previous"),
        vercd_json_string(options, "out"),
        vercd_json_string(options, "group"),
        .decimal_mark = vercd_json_is(options, "decimal", "point")   ? '.'
                        : vercd_json_is(options, "decimal", "comma") ? ','
                                                                     : 0,
        .filters = g_ptr_array_new_with_free_func((GDestroyNotify)vercd_filter_free),
        .rules = {distance != NULL, .seed = vercd_json_text(options, "seed")}};
    if (decimal != NULL && self->decimal_mark == 0)
        return vercd_fail(error, VERCD_ERROR_USAGE, "write --decimal point or --decimal comma");
    return (distance == NULL || read_distance(distance, &self->rules.gap, error)) &&
           read_ratios(ratios ? ratios : "75/15/10", self->rules.shares, error) &&
           read_lists(self, options, error) && check_combination(self, options, error);
}

void vercd_split_request_clear(VercdSplitRequest *self)
{
    g_clear_pointer(&self->filters, g_ptr_array_unref);
}
