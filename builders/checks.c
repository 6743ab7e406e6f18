#include "builders/checks.h"

#include "base/text.h"
#include "builders/spec.h"
#include "meta/numbers.h"

#include <float.h>
#include <math.h>

#define SHOWN_FAILURES 20
#define SHOWN_KEYS 5

typedef struct {
    const json_t *check, *binding;
    json_t *numbers, *baseline; /* baseline is NULL if there is none */
    GString *failures;          /* a line for each */
    unsigned matched, failed;
} Judging;

G_GNUC_PRINTF(2, 3) static void add_failure(Judging *self, const char *format, ...)
{
    if (++self->failed > SHOWN_FAILURES)
        return;
    va_list args;
    va_start(args, format);
    g_string_append(self->failures, self->failed > 1 ? "\n" : "");
    g_string_append_vprintf(self->failures, format, args);
    va_end(args);
}

/* False if the check has no such bound. One from the store may be malformed: nothing is within it.
 */
static bool get_bound(const Judging *self, const char *name, double *amount, bool *is_percent)
{
    if (!vercd_spec_parse_bound(vercd_json_text(self->check, name), amount, is_percent))
        *amount = NAN;
    return json_object_get(self->check, name) != NULL;
}

static bool judge_range(Judging *self, const char *key, double value)
{
    double bound = 0;
    bool is_percent = false,
         is_low = get_bound(self, "min", &bound, &is_percent) && !(value >= bound),
         is_high = get_bound(self, "max", &bound, &is_percent) && !(value <= bound);
    if (is_low || is_high)
        add_failure(self, "%s is %.15g, %s of %s", key, value,
                    is_low ? "below the min" : "above the max",
                    vercd_json_text(self->check, is_low ? "min" : "max"));
    return !is_low && !is_high;
}

static void judge_change(Judging *self, const char *key, double value)
{
    double before = 0;
    if (!vercd_number_get(json_object_get(self->baseline, key), &before)) {
        add_failure(self, "%s is %.15g, and the baseline has no such number", key, value);
        return;
    }
    if (!isfinite(before) || !isfinite(value)) {
        add_failure(self, "%s went from %.15g to %.15g, which is no change that can be measured",
                    key, before, value);
        return;
    }
    /* From 0.8 to 0.75 is a drop of just 0.05, whatever binary fractions make of it. */
    double change = fabs(value - before), noise = 4 * DBL_EPSILON * MAX(fabs(value), fabs(before));
    for (const char *const *name =
             VERCD_KEYS("max_change", value < before ? "max_drop" : "max_rise");
         *name; name++) {
        double bound = 0;
        bool is_percent = false;
        if (get_bound(self, *name, &bound, &is_percent) &&
            !(change - noise <= (is_percent ? bound / 100 * fabs(before) : bound))) {
            add_failure(self, "%s %s from %.15g to %.15g, past the %s of %s", key,
                        value < before ? "fell" : "rose", before, value, *name,
                        vercd_json_text(self->check, *name));
            return;
        }
    }
}

static void judge_key(Judging *self, const char *key)
{
    const json_t *entry = json_object_get(self->numbers, key);
    double value = 0;
    self->matched++;
    if (entry == NULL)
        add_failure(self, "%s is missing, and the baseline has it", key);
    else if (!vercd_number_get(entry, &value) || isnan(value))
        add_failure(self, "%s is %s", key, isnan(value) ? "NaN" : "not a number");
    else if (judge_range(self, key, value) && self->baseline != NULL)
        judge_change(self, key, value);
}

static void judge_keys(Judging *self)
{
    const char *text = vercd_json_text(self->check, "key"), *key = NULL;
    g_autofree char *composed = g_utf8_normalize(text, -1, G_NORMALIZE_NFC);
    g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(composed);
    g_autoptr(json_t) all = json_copy(self->numbers);
    json_object_update_missing(all, self->baseline);
    g_autoptr(GString) some = g_string_new(NULL);
    size_t seen = 0;
    json_t *unused = NULL;
    json_object_foreach (all, key, unused) {
        if (g_pattern_spec_match_string(pattern, key))
            judge_key(self, key);
        else if (++seen <= SHOWN_KEYS)
            g_string_append_printf(some, "%s%s", seen > 1 ? ", " : "; there are ", key);
    }
    if (self->matched == 0)
        add_failure(self, "no key of %s matches '%s'%s%s",
                    vercd_json_text(self->binding, "version"), text, some->str,
                    seen > SHOWN_KEYS ? " and more" : "");
}

/* Leaves *numbers NULL, with a failure, if the version is at fault. */
static bool load(VercdMeta *meta, Judging *self, const char *key, json_t **numbers, GError **error)
{
    const char *ref = vercd_json_string(self->binding, key);
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) version = ref ? vercd_version_get(meta, ref, &problem) : NULL;
    if (vercd_version_has_ended(version) && !vercd_version_is_built(version))
        vercd_version_fail_ended(version, &problem);
    else if (version != NULL)
        *numbers = vercd_numbers_read(meta, version, &problem);
    if (problem == NULL)
        return true;
    if (problem->code != VERCD_ERROR_NOT_FOUND && problem->code != VERCD_ERROR_INVALID &&
        problem->code != VERCD_ERROR_GONE && problem->code != VERCD_ERROR_BUILD_FAILED)
        return vercd_propagate(error, &problem);
    add_failure(self, "%s", problem->message);
    return true;
}

static char *name_check(const json_t *check)
{
    GString *name = g_string_new(vercd_json_text(check, "key"));
    for (const char *const *key =
             VERCD_KEYS("in", "min", "max", "max_drop", "max_rise", "max_change");
         *key; key++)
        if (json_object_get(check, *key) != NULL)
            g_string_append_printf(name, " %s %s", *key, vercd_json_text(check, *key));
    return g_string_free(g_string_prepend(name, "check "), FALSE);
}

static char *describe(const Judging *self)
{
    GString *text = g_string_new(self->failures->str);
    const char *ref = vercd_json_text(self->binding, "version"),
               *baseline = vercd_json_string(self->binding, "baseline"),
               *holder = vercd_json_string(self->binding, "baseline_version");
    if (self->failed > SHOWN_FAILURES)
        g_string_append_printf(text, "\nand %u more", self->failed - SHOWN_FAILURES);
    if (self->matched > 0)
        g_string_append_printf(text, "%schecked %s of %s", self->failed ? "\n" : "",
                               vercd_format_count(self->matched, "number").text, ref);
    if (baseline != NULL)
        g_string_append_printf(text, "%s %s", self->matched ? ", against" : "\nthe baseline is",
                               baseline);
    if (holder != NULL && g_strcmp0(holder, baseline) != 0)
        g_string_append_printf(text, " (%s)", holder);
    if (json_object_get(self->binding, "note") != NULL)
        g_string_append_printf(text, "; %s", vercd_json_text(self->binding, "note"));
    return g_string_free(text, FALSE);
}

static void clear_judging(Judging *self)
{
    json_decref(self->numbers);
    json_decref(self->baseline);
    g_string_free(self->failures, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Judging, clear_judging)

json_t *vercd_check_judge(VercdMeta *meta, const json_t *check, const json_t *binding,
                          GError **error)
{
    g_auto(Judging) self = {check, binding, .failures = g_string_new(NULL)};
    g_assert(json_object_get(binding, "remeasure") == NULL);
    if (json_object_get(binding, "problem") != NULL)
        add_failure(&self, "%s", vercd_json_text(binding, "problem"));
    else if (!load(meta, &self, "version", &self.numbers, error) ||
             !load(meta, &self, "baseline_version", &self.baseline, error))
        return NULL;
    if (self.failed == 0)
        judge_keys(&self);
    g_autofree char *name = name_check(check), *detail = describe(&self);
    json_t *step =
        json_pack("{so sb so sO}", "name", vercd_json_message(name), "passed", self.failed == 0,
                  "detail", vercd_json_message(detail), "check", check);
    vercd_json_copy(step, binding, VERCD_KEYS("version", "baseline", "baseline_version"));
    return step;
}
