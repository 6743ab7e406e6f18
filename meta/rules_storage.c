/* The operations that say where bytes are, and which of them are gone. */
#include "base/text.h"
#include "cache/pack.h"
#include "meta/rules_private.h"

static bool apply_tree(const Step *step, GError **error)
{
    if (!vercd_step_is_hex(step, "id", sizeof(VercdHash)) || !vercd_step_is_blob(step, "manifest"))
        return refuse(error, "a tree is malformed");
    const json_t *known = vercd_changes_get(step->changes, VERCD_TABLE_TREES, text(step, "id"));
    if (known == NULL ||
        vercd_json_is(json_object_get(known, "manifest"), "sha256", text(step, "replaces"))) {
        json_t *tree = json_object();
        vercd_json_copy(tree, step->op, VERCD_KEYS("id", "manifest", "files", "bytes"));
        vercd_changes_put(step->changes, VERCD_TABLE_TREES, text(step, "id"), tree);
    }
    return true;
}

static bool apply_location(const Step *step, GError **error)
{
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    bool is_replica = strcmp(text(step, "type"), "replica") == 0;
    if (*text(step, "url") == '\0' || (!is_replica && strcmp(text(step, "type"), "export") != 0))
        return refuse(error, "a location is malformed");
    if (json_object_get(version, "locations") == NULL)
        json_object_set_new(version, "locations", json_object());
    json_t *location = vercd_step_stamp(step);
    vercd_json_copy(location, step->op, VERCD_KEYS("type"));
    json_object_set_new(json_object_get(version, "locations"), text(step, "url"), location);
    vercd_step_note(step, version, is_replica ? "replicated" : "exported", text(step, "url"));
    if (is_replica)
        vercd_changes_put(step->changes, VERCD_TABLE_REPLICAS, text(step, "url"),
                          json_pack("{ss}", "url", text(step, "url")));
    return true;
}

static bool forget_each(const Step *step, const char *key, VercdTable table, GError **error)
{
    size_t index = 0;
    json_t *name = NULL;
    json_array_foreach (json_object_get(step->op, key), index, name) {
        if (!json_is_string(name))
            return refuse(error, "a list of %s is malformed", key);
        vercd_changes_put(step->changes, table, json_string_value(name), NULL);
    }
    return true;
}

/* state is NULL for an object that is sound again. One that is condemned stays so. */
static bool mark_objects(const Step *step, const char *key, const char *state, GError **error)
{
    size_t index = 0;
    json_t *id = NULL;
    json_array_foreach (json_object_get(step->op, key), index, id) {
        const char *name = json_string_value(id);
        if (!vercd_unhex(name, &(VercdObjectId){0}, sizeof(VercdObjectId)))
            return refuse(error, "a list of objects is malformed");
        if (vercd_changes_get(step->changes, VERCD_TABLE_CONDEMNED, name) != NULL)
            continue;
        bool condemns = g_strcmp0(state, "condemned") == 0;
        if (condemns)
            vercd_changes_put(step->changes, VERCD_TABLE_CONDEMNED, name, json_object());
        vercd_changes_put(step->changes, VERCD_TABLE_DAMAGED, name,
                          state && !condemns ? json_pack("{ss}", "id", name) : NULL);
    }
    return true;
}

static bool apply_collect(const Step *step, GError **error)
{
    if (vercd_json_int(step->op, "after") != step->number - 1 || step->index > 0)
        return refuse(error, "a collection does not directly follow what it marked");
    size_t count = json_array_size(json_object_get(step->op, "objects"));
    if (count > 0)
        vercd_step_note(step, NULL, "collected", vercd_format_count(count, "object").text);
    return forget_each(step, "items", VERCD_TABLE_ITEMS, error) &&
           forget_each(step, "trees", VERCD_TABLE_TREES, error) &&
           mark_objects(step, "objects", "condemned", error);
}

static bool apply_damage(const Step *step, GError **error)
{
    return mark_objects(step, "objects", "damaged", error) &&
           mark_objects(step, "mended", NULL, error);
}

const Rule VERCD_STORAGE_RULES[] = {
    {"tree", apply_tree},
    {"location", apply_location},
    {"collect", apply_collect},
    {"damage", apply_damage},
    {0},
};

static bool check_object(VercdChanges *changes, const char *id, GError **error)
{
    return id == NULL || vercd_changes_get(changes, VERCD_TABLE_CONDEMNED, id) == NULL ||
           vercd_fail(error, VERCD_ERROR_COLLECTED,
                      "'vercd gc' removed bytes that this refers to; try again");
}

json_t *vercd_rules_vet(VercdChanges *changes, const json_t *ops, GError **error)
{
    g_autoptr(json_t) vetted = json_array();
    size_t index = 0, inner = 0;
    json_t *op = NULL, *value = NULL;
    json_array_foreach (ops, index, op) {
        const char *key = NULL;
        json_object_foreach (op, key, value)
            if (!check_object(changes, vercd_json_string(value, "object"), error))
                return NULL;
        json_array_foreach (json_object_get(op, "uses"), inner, value)
            if (!check_object(changes, json_string_value(value), error))
                return NULL;
        json_t *copy = json_copy(op);
        json_object_del(copy, "uses");
        json_array_append_new(vetted, copy);
    }
    return vercd_changes_check(changes, error) ? g_steal_pointer(&vetted) : NULL;
}
