#include "meta/comparison.h"

#include "base/text.h"
#include "meta/describe.h"
#include "meta/guess.h"
#include "meta/numbers.h"
#include "meta/origins.h"
#include "meta/ref.h"
#include "meta/version.h"

#include <math.h>

/* Rows times keys. */
#define CELL_LIMIT 1000000
#define KEYS_NAMED 12

typedef struct {
    VercdMeta *meta;
    const VercdComparison *request;
    VercdProgress *progress;
    json_t *rows;      /* by ref, in order */
    json_t *keys;      /* a set, in order */
    json_t *matched;   /* the set of patterns that matched a key */
    json_t *baselines; /* rows, by artifact */
    json_t *warnings;
} Table;

static void table_clear(Table *self)
{
    json_decref(self->rows);
    json_decref(self->keys);
    json_decref(self->matched);
    json_decref(self->baselines);
    json_decref(self->warnings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, table_clear)

static bool has_files(const json_t *version)
{
    return vercd_version_is_built(version) && vercd_version_is_kept(version);
}

static bool is_wanted(const Table *self, const char *key)
{
    const VercdComparison *request = self->request;
    bool wanted = request->keys[0] == NULL || g_strcmp0(request->sort, key) == 0;
    for (const char *const *pattern = request->keys; *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, key)) {
            json_object_set_new(self->matched, *pattern, json_true());
            wanted = true;
        }
    return wanted;
}

/* Adds version's row to the table, and to group. If it has no file of numbers and is optional, it
 * gets none. */
static bool add_row(const Table *self, const json_t *version, bool optional, json_t *group,
                    GError **error)
{
    const char *ref = vercd_json_text(version, "ref"), *key = NULL;
    json_t *row = json_object_get(self->rows, ref), *value = NULL;
    if (row != NULL)
        return json_array_append(group, row) == 0;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) numbers = vercd_numbers_read(self->meta, version, &problem);
    bool is_absent = vercd_error_is(problem, VERCD_ERROR_NOT_FOUND);
    if (numbers == NULL && !is_absent && !vercd_error_is(problem, VERCD_ERROR_INVALID) &&
        !vercd_error_is(problem, VERCD_ERROR_GONE))
        return vercd_propagate(error, &problem);
    if (is_absent && optional)
        return true;
    row = vercd_version_summarize(self->meta, version);
    json_object_update_new(row, json_pack("{s{} s{} sn}", "numbers", "changes", "baseline"));
    json_object_set_new(self->rows, ref, row);
    json_array_append(group, row);
    if (problem != NULL) {
        vercd_json_set_string(row, "error", problem->message);
        vercd_json_set_string(row, "error_code", vercd_error_name(problem));
        json_array_append(self->warnings, json_object_get(row, "error"));
    }
    json_object_foreach (numbers, key, value)
        if (is_wanted(self, key)) {
            json_object_set(json_object_get(row, "numbers"), key, value);
            json_object_set_new(self->keys, key, json_true());
        }
    if (json_object_size(self->rows) * json_object_size(self->keys) > CELL_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the table would have over %d numbers; choose some with --key or --last",
                          CELL_LIMIT);
    return vercd_progress_add(self->progress, 1, error);
}

/* Adds the built metrics that take ref, or a release of it, as an input. */
static bool find_metrics(VercdMeta *meta, const char *ref, json_t *found, GError **error)
{
    g_autoptr(json_t) dependants = vercd_version_dependants(meta, ref, error);
    for (size_t i = 0; i < json_array_size(dependants); i++) {
        const char *other = vercd_json_text(json_array_get(dependants, i), "ref");
        if (vercd_is_release(other) && !find_metrics(meta, other, found, error))
            return false;
        if (!g_str_has_prefix(other, "metrics/"))
            continue;
        g_autoptr(json_t) version = vercd_version_get(meta, other, error);
        if (version == NULL)
            return false;
        if (has_files(version))
            json_array_append(found, version);
    }
    return dependants != NULL;
}

/* Adds the rows that version stands for, and returns them. */
static json_t *add_rows(const Table *self, const json_t *version, GError **error)
{
    const char *ref = vercd_json_text(version, "ref"),
               *model = vercd_is_release(ref) ? vercd_json_text(version, "model") : ref;
    g_autoptr(json_t) metrics = json_array(), group = json_array();
    if ((g_str_has_prefix(model, "models/") && !find_metrics(self->meta, model, metrics, error)) ||
        !add_row(self, version, json_array_size(metrics) > 0, group, error))
        return NULL;
    vercd_json_sort_by(metrics, "serial");
    for (size_t i = 0; i < json_array_size(metrics); i++)
        if (!add_row(self, json_array_get(metrics, i), false, group, error))
            return NULL;
    return g_steal_pointer(&group);
}

/* Takes those of group that have numbers as the baseline, unless there is one. */
static void offer_baseline(const Table *self, const json_t *group)
{
    if (json_object_size(self->baselines) > 0)
        return;
    size_t index = 0;
    json_t *row = NULL;
    json_array_foreach (group, index, row)
        if (json_object_get(row, "error") == NULL)
            json_object_set(self->baselines, vercd_json_text(row, "artifact"), row);
}

static bool add_baseline(const Table *self, const char *ref, GError **error)
{
    g_autoptr(json_t) version = vercd_version_resolve(self->meta, ref, error);
    g_autoptr(json_t) group = version ? add_rows(self, version, error) : NULL;
    offer_baseline(self, group);
    return group != NULL &&
           (json_object_size(self->baselines) > 0 ||
            vercd_fail(error, VERCD_ERROR_INVALID, "the baseline has no numbers: %s",
                       vercd_json_text(json_array_get(group, 0), "error")));
}

static json_t *list_built(const Table *self, const char *name, GError **error)
{
    g_autofree char *prefix = g_strconcat(name, "/", NULL);
    g_autoptr(json_t) artifact = vercd_artifact_get(self->meta, name, error);
    g_autoptr(json_t) all = artifact ? vercd_catalog_list(vercd_meta_catalog(self->meta),
                                                          VERCD_TABLE_VERSIONS, prefix, error)
                                     : NULL;
    if (all == NULL)
        return NULL;
    json_t *built = json_array(), *version = NULL;
    size_t index = 0, unbuilt = 0, later = 0, last = self->request->last;
    json_array_foreach (all, index, version)
        later += has_files(version);
    json_array_foreach (all, index, version)
        if (!has_files(version))
            unbuilt += vercd_version_is_kept(version);
        else if (later-- <= last || last == 0)
            json_array_append(built, version);
    if (unbuilt > 0)
        json_array_append_new(
            self->warnings,
            json_sprintf("%s has %s not built, and so left out; 'vercd ls %s' lists them", name,
                         vercd_format_count(unbuilt, "version").text, name));
    return built;
}

static bool add_ref(const Table *self, const char *text, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, error);
    g_autoptr(json_t) versions =
        ref == NULL     ? NULL
        : ref->selector ? json_pack("[o]", vercd_version_resolve(self->meta, text, error))
                        : list_built(self, ref->artifact, error);
    if (versions == NULL)
        vercd_guess_ref(self->meta, text, error);
    for (size_t i = 0; i < json_array_size(versions); i++) {
        g_autoptr(json_t) group = add_rows(self, json_array_get(versions, i), error);
        if (group == NULL)
            return false;
        offer_baseline(self, group);
    }
    return versions != NULL;
}

static json_t *subtract(const json_t *value, const json_t *base)
{
    json_int_t exact = 0;
    if (json_is_integer(value) && json_is_integer(base) &&
        !__builtin_sub_overflow(json_integer_value(value), json_integer_value(base), &exact))
        return json_integer(exact);
    double now = 0, then = 0;
    if (!vercd_number_get(value, &now) || !vercd_number_get(base, &then))
        return NULL;
    /* What lies past the 15 digits of the two is noise: 0.8523 - 0.8423 is 0.01. */
    double change = now == then ? 0 : now - then,
           unit = pow(10, floor(log10(fmax(fabs(now), fabs(then)))) - 14);
    return vercd_number_new(isnormal(unit) ? round(change / unit) * unit : change);
}

static void add_changes(const Table *self, json_t *row)
{
    json_t *base = json_object_get(self->baselines, vercd_json_text(row, "artifact")),
           *value = NULL;
    base = base ? base : json_object_iter_value(json_object_iter(self->baselines));
    if (base == NULL)
        return;
    json_object_set(row, "baseline", json_object_get(base, "ref"));
    const char *key = NULL;
    json_object_foreach (base == row ? NULL : json_object_get(row, "numbers"), key, value)
        json_object_set_new(
            json_object_get(row, "changes"), key,
            subtract(value, json_object_get(json_object_get(base, "numbers"), key)));
}

static bool fail_unknown(const char *what, const char *name, const json_t *keys, GError **error)
{
    g_autoptr(GString) some = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(keys), KEYS_NAMED); i++)
        g_string_append_printf(some, "%s%s", i > 0 ? ", " : "; there are ",
                               json_string_value(json_array_get(keys, i)));
    return vercd_fail(error, VERCD_ERROR_INVALID, "no row has %s '%s'%s%s", what, name,
                      some->len > 0 ? some->str : "; compare without it to see what they have",
                      json_array_size(keys) > KEYS_NAMED ? ", ..." : "");
}

typedef struct {
    const char *part, *key;
    bool ascending;
} Order;

/* Numbers come first, then text, then NaN and what is missing. */
static int rank(const Order *order, const json_t *row, double *number, const char **text)
{
    const json_t *value = json_object_get(json_object_get(row, order->part), order->key);
    *text = json_string_value(value);
    if (vercd_number_get(value, number))
        return isnan(*number) ? 2 : 0;
    char *end = NULL;
    *number = *text ? g_ascii_strtod(*text, &end) : NAN;
    return *text == NULL ? 2 : end == *text || *end != '\0' || isnan(*number);
}

static int compare_rows(gconstpointer a, gconstpointer b, void *data)
{
    const Order *order = data;
    double x = 0, y = 0;
    const char *left = NULL, *right = NULL;
    int first = rank(order, *(json_t *const *)a, &x, &left),
        second = rank(order, *(json_t *const *)b, &y, &right);
    if (first != second || first == 2)
        return first - second;
    int sign = first == 0 ? (x > y) - (x < y) : g_strcmp0(left, right);
    return order->ascending ? sign : -sign;
}

static bool sort_rows(const VercdComparison *request, json_t *result, GError **error)
{
    json_t *rows = json_object_get(result, "rows"), *keys = json_object_get(result, "keys"),
           *params = json_object_get(result, "params");
    const char *key = request->sort;
    bool is_key = vercd_json_contains(keys, key);
    if (!is_key && !vercd_json_contains(params, key)) {
        g_autoptr(json_t) both = json_copy(params);
        json_array_extend(both, keys);
        return fail_unknown("a number or param named", key, both, error);
    }
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_ptr_array_add(sorted, json_incref(json_array_get(rows, i)));
    g_ptr_array_sort_with_data(sorted, compare_rows,
                               &(Order){is_key ? "numbers" : "params", key, request->ascending});
    for (guint i = 0; i < sorted->len; i++)
        json_array_set_new(rows, i, sorted->pdata[i]);
    return true;
}

json_t *vercd_compare(VercdMeta *meta, const VercdComparison *request, VercdProgress *progress,
                      GError **error)
{
    g_auto(Table) self = {meta,          request,       progress,      json_object(),
                          json_object(), json_object(), json_object(), json_array()};
    vercd_progress_begin(progress, 0, "versions", "reading numbers");
    if (request->baseline != NULL && !add_baseline(&self, request->baseline, error))
        return NULL;
    for (const char *const *ref = request->refs; *ref; ref++)
        if (!add_ref(&self, *ref, error))
            return NULL;
    bool has_numbers = json_object_size(self.baselines) > 0;
    for (const char *const *pattern = request->keys; has_numbers && *pattern; pattern++)
        if (!vercd_json_bool(self.matched, *pattern)) {
            fail_unknown("a number that matches", *pattern, NULL, error);
            return NULL;
        }
    json_t *rows = json_array(), *row = NULL;
    const char *ref = NULL;
    json_object_foreach (self.rows, ref, row) {
        add_changes(&self, row);
        json_array_append(rows, row);
    }
    g_autoptr(json_t) result = json_pack("{so so sO}", "rows", rows, "keys",
                                         vercd_json_keys(self.keys), "warnings", self.warnings);
    return json_object_set_new(result, "params", vercd_origins_add(meta, rows, progress, error)) ==
                       0 &&
                   (request->sort == NULL || !has_numbers || sort_rows(request, result, error))
               ? g_steal_pointer(&result)
               : NULL;
}
