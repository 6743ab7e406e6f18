/* The checks of one recipe in vercd.yaml. */
#include "builders/spec_private.h"

#include "meta/ref.h"

#include <math.h>
#include <string.h>

#define EXAMPLE "'- {key: accuracy, min: 0.9}'"

static const char *const KEYS[] = {"key",      "in",         "min",      "max", "max_drop",
                                   "max_rise", "max_change", "baseline", NULL};

bool vercd_spec_parse_bound(const char *text, double *amount, bool *is_percent)
{
    char *end = NULL;
    *amount = g_ascii_strtod(text, &end);
    const char *unit = end + strspn(end, " ");
    *is_percent = strcmp(unit, "%") == 0;
    return end != text && isfinite(*amount) && (*is_percent || *unit == '\0');
}

static json_t *read_bound(const char *key, const char *text, GError **error)
{
    bool is_change = g_str_has_prefix(key, "max_"), is_percent = false;
    double amount = 0;
    if (vercd_spec_parse_bound(text, &amount, &is_percent) &&
        (is_change ? amount >= 0 : !is_percent))
        return json_string(text);
    return vercd_fail_null(error, VERCD_ERROR_INVALID, "%s is '%s'; write %s", key, text,
                           is_change ? "an amount such as 0.02, or a share of the baseline such as "
                                       "5%, with no minus sign"
                                     : "a plain number, such as 0.9 or 1000");
}

static json_t *read_ref(const char *key, const char *text, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, error);
    if (ref == NULL) {
        g_prefix_error(error, "%s: ", key);
        return NULL;
    }
    if (strcmp(key, "in") == 0 && (ref->selector || !g_str_has_prefix(ref->artifact, "metrics/")))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "in is '%s'; write metrics/NAME with no version, since it means the "
                               "one that was made from this version",
                               text);
    g_autofree char *clean = g_strjoin("/", ref->artifact, ref->selector, NULL);
    return json_string(clean);
}

static json_t *read_value(const char *key, const VercdYaml *value, GError **error)
{
    if (!g_strv_contains(KEYS, key)) {
        g_autofree char *problem = vercd_spec_unknown_key(key, KEYS);
        /* In {min: 0,9} the comma ends the pair. */
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "%s",
                               g_ascii_isdigit(*key) ? "a number holds a comma; write it as in 0.9 "
                                                       "or 1000"
                                                     : problem);
    }
    if (value->type != VERCD_YAML_TEXT || vercd_spec_is_empty(value))
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "%s is %s; give it one value", key,
                               value->text ? "empty" : vercd_spec_describe(value));
    if (strcmp(key, "key") == 0)
        return json_string(value->text);
    return key[0] == 'm' ? read_bound(key, value->text, error) : read_ref(key, value->text, error);
}

bool vercd_spec_check_has_change(const json_t *check)
{
    return json_object_get(check, "max_drop") || json_object_get(check, "max_rise") ||
           json_object_get(check, "max_change");
}

static bool check_whole(const json_t *check, const char *artifact, GError **error)
{
    const char *min = vercd_json_string(check, "min"), *max = vercd_json_string(check, "max"),
               *problem = NULL;
    if (json_object_get(check, "key") == NULL)
        problem = "a check names no number; give it a key, as in " EXAMPLE;
    else if (!vercd_spec_check_has_change(check) && json_object_get(check, "baseline"))
        problem = "a baseline needs one of max_drop, max_rise and max_change; add one";
    else if (!vercd_spec_check_has_change(check) && min == NULL && max == NULL)
        problem = "a check has no bound; add min, max, max_drop, max_rise or max_change";
    else if (min && max && g_ascii_strtod(min, NULL) > g_ascii_strtod(max, NULL))
        problem = "min is above max, so nothing can pass; swap them";
    else if (vercd_json_is(check, "in", artifact))
        problem = "in names the artifact itself; leave it out to check its own numbers";
    return problem == NULL || vercd_fail(error, VERCD_ERROR_INVALID, "%s", problem);
}

/* *line is where the mistake is, if there is one. */
static json_t *read_check(const VercdYaml *entry, const char *artifact, unsigned *line,
                          GError **error)
{
    *line = entry->line;
    if (entry->type != VERCD_YAML_MAP)
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "a check is %s; write it as in " EXAMPLE,
                               vercd_spec_describe(entry));
    g_autoptr(json_t) check = json_object();
    for (guint i = 0; i < entry->keys->len; i++) {
        const VercdYaml *key = entry->keys->pdata[i];
        *line = key->line;
        json_t *value = read_value(key->text, entry->values->pdata[i], error);
        if (value == NULL)
            return NULL;
        json_object_set_new(check, key->text, value);
    }
    *line = entry->line;
    return check_whole(check, artifact, error) ? g_steal_pointer(&check) : NULL;
}

bool vercd_spec_read_checks(const VercdSpec *spec, VercdSpecItem *item, const VercdYaml *value,
                            GError **error)
{
    if (value->type != VERCD_YAML_LIST)
        return vercd_yaml_fail(spec->file, vercd_spec_line(item, "checks", NULL), error,
                               "%s: checks is %s; write a list, with a line such as " EXAMPLE
                               " for each",
                               item->artifact, vercd_spec_describe(value));
    json_t *checks = json_array();
    json_object_set_new(item->fields, "checks", checks);
    for (guint i = 0; i < value->values->len; i++) {
        g_autoptr(GError) cause = NULL;
        unsigned line = 0;
        json_t *check = read_check(value->values->pdata[i], item->artifact, &line, &cause);
        if (cause != NULL)
            return vercd_yaml_fail(spec->file, line, error, "%s: checks: %s", item->artifact,
                                   cause->message);
        json_array_append_new(checks, check);
    }
    return true;
}
