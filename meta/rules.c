#include "meta/rules_private.h"

#include "cache/pack.h"
#include "meta/ref.h"

#include <inttypes.h>
#include <string.h>

/* Past this, a writer's clock is nonsense, and adding to it could overflow. */
#define LAST_TIME ((int64_t)1 << 40)

bool vercd_step_is_hex(const Step *step, const char *key, size_t size)
{
    VercdHash unused;
    return vercd_unhex(text(step, key), &unused, size);
}

bool vercd_step_is_blob(const Step *step, const char *key)
{
    return vercd_blob_from_json(json_object_get(step->op, key), &(VercdBlob){0}, NULL);
}

bool vercd_step_check_tree(const Step *step, const char *key, GError **error)
{
    return vercd_changes_get(step->changes, VERCD_TABLE_TREES, text(step, key)) != NULL ||
           vercd_fail(error, VERCD_ERROR_COLLECTED,
                      "'vercd gc' removed files that this refers to; try again");
}

json_t *vercd_step_stamp(const Step *step)
{
    return json_pack("{sO sI}", "by", step->by, "time", (json_int_t)step->time);
}

json_t *vercd_step_edit(const Step *step, const char *ref, GError **error)
{
    json_t *version = vercd_changes_edit(step->changes, VERCD_TABLE_VERSIONS, ref);
    if (!vercd_json_is(version, "ref", ref))
        return refuse_null(error, "%s does not exist", ref);
    return vercd_json_is(version, "lifecycle", "deleted")
               ? refuse_null(error, "%s was deleted", ref)
               : version;
}

json_t *vercd_step_artifact(const Step *step, const json_t *version)
{
    return vercd_changes_edit(step->changes, VERCD_TABLE_ARTIFACTS,
                              vercd_json_text(version, "artifact"));
}

void vercd_step_note(const Step *step, const json_t *record, const char *event, const char *detail)
{
    g_autoptr(json_t) note = vercd_step_stamp(step);
    vercd_json_set_int(note, "entry", step->number);
    vercd_json_set_int(note, "index", (int64_t)step->index);
    vercd_json_set_string(note, "event", event);
    vercd_json_set_string(note, "detail", detail);
    vercd_json_copy(note, record, VERCD_KEYS("artifact", "ref"));
    /* Newest first. A promotion notes its model, and then its release. */
    g_autofree char *order = g_strdup_printf("%019" PRId64 ".%010zu.%d", INT64_MAX - step->number,
                                             UINT32_MAX - step->index,
                                             !vercd_is_release(vercd_json_text(record, "ref")));
    for (const char *const *subject = VERCD_KEYS("", vercd_json_string(record, "artifact"),
                                                 vercd_json_string(record, "ref"));
         *subject; subject++) {
        g_autofree char *key = g_strconcat(*subject, "/#", order, NULL);
        vercd_changes_put(step->changes, VERCD_TABLE_HISTORY, key, json_incref(note));
    }
    if (vercd_changes_get(step->changes, VERCD_TABLE_STATE, "events") == NULL)
        vercd_changes_put(step->changes, VERCD_TABLE_STATE, "events", json_object());
    json_t *counts = vercd_changes_edit(step->changes, VERCD_TABLE_STATE, "events");
    vercd_json_set_int(counts, event, vercd_json_int(counts, event) + 1);
}

static bool suits_link(const json_t *version, const char *link)
{
    return vercd_json_is(version, "lifecycle", "active") &&
           !vercd_json_bool(version, "experiment") &&
           (strcmp(link, "latest") == 0 || (vercd_json_is(version, "state", "built") &&
                                            !vercd_json_is(version, "verdict", "failed")));
}

void vercd_step_relink(const Step *step, const json_t *version)
{
    json_t *artifact = vercd_step_artifact(step, version);
    const char *name = vercd_json_text(version, "artifact");
    int64_t number = vercd_json_int(version, "number");
    for (const char *const *link = VERCD_KEYS("latest", vercd_is_release(name) ? NULL : "ready");
         *link; link++) {
        int64_t target = vercd_json_int(artifact, *link);
        if (suits_link(version, *link))
            target = MAX(target, number);
        for (const json_t *at = target == number ? version : NULL; at && !suits_link(at, *link);) {
            target = vercd_json_int(at, "below");
            g_autofree char *ref = vercd_ref_format(name, target);
            at = vercd_changes_get(step->changes, VERCD_TABLE_VERSIONS, ref);
        }
        vercd_json_set_int(artifact, *link, target);
    }
}

void vercd_step_count_dependant(const Step *step, const json_t *version, int change)
{
    const char *alias = NULL, *ref = vercd_json_text(version, "ref");
    json_t *input = NULL;
    json_object_foreach (json_object_get(version, "inputs"), alias, input) {
        const char *name = json_string_value(input);
        g_autofree char *edge = g_strconcat(name, "/", ref, NULL);
        vercd_changes_put(step->changes, VERCD_TABLE_DEPENDANTS, edge,
                          change > 0 ? json_pack("{ss}", "ref", ref) : NULL);
        json_int_t count =
            vercd_json_int(vercd_changes_get(step->changes, VERCD_TABLE_DEPENDANTS, name), "count");
        vercd_changes_put(step->changes, VERCD_TABLE_DEPENDANTS, name,
                          json_pack("{sI}", "count", count + change));
    }
}

static const Rule *find_rule(const json_t *op)
{
    static const Rule *const TABLES[] = {VERCD_VERSION_RULES, VERCD_BUILD_RULES,
                                         VERCD_LIFECYCLE_RULES, VERCD_STORAGE_RULES};
    for (size_t i = 0; i < G_N_ELEMENTS(TABLES); i++)
        for (const Rule *rule = TABLES[i]; rule->name; rule++)
            if (vercd_json_is(op, "op", rule->name))
                return rule;
    return NULL;
}

bool vercd_rules_apply(VercdChanges *changes, const json_t *entry, GError **error)
{
    Step step = {changes, NULL, json_object_get(entry, "by"), vercd_json_int(entry, "time"),
                 vercd_json_int(entry, "number")};
    size_t index = 0;
    json_t *ops = json_object_get(entry, "ops"), *op = NULL;
    /* First of all: this program cannot judge an entry that it does not wholly understand. */
    json_array_foreach (ops, index, op)
        if (vercd_json_string(op, "op") != NULL && find_rule(op) == NULL)
            return vercd_fail(
                error, VERCD_ERROR_UNSUPPORTED,
                "the store's log has the operation '%s', from a newer vercd; upgrade vercd",
                vercd_json_text(op, "op"));
    if (!json_is_string(step.by) || step.time < 0 || step.time > LAST_TIME)
        return refuse(error, "an entry's writer or time is malformed");
    json_array_foreach (ops, index, op) {
        step.op = op;
        step.index = index;
        g_autoptr(GError) problem = NULL;
        bool applied = vercd_json_string(op, "op") ? find_rule(op)->apply(&step, &problem)
                                                   : refuse(&problem, "an operation has no name");
        /* A record that could not be read must not pass for one that is absent. */
        if (!vercd_changes_check(changes, error))
            return false;
        if (!applied)
            return vercd_propagate(error, &problem);
    }
    return true;
}
