/* The operations that make versions and releases. */
#include "meta/ref.h"
#include "meta/rules_private.h"

#include <inttypes.h>
#include <string.h>

static int64_t next_serial(const Step *step, VercdTable table, const char *name)
{
    int64_t serial =
        vercd_json_int(vercd_changes_get(step->changes, VERCD_TABLE_STATE, "serial"), "last") + 1;
    vercd_changes_put(step->changes, VERCD_TABLE_STATE, "serial",
                      json_pack("{sI}", "last", (json_int_t)serial));
    g_autofree char *key = g_strdup_printf("%" PRId64, serial);
    vercd_changes_put(step->changes, VERCD_TABLE_SERIALS, key,
                      json_pack("{ss si}", "name", name, "table", table));
    return serial;
}

/* The record of an artifact or a namespace, made if need be. */
static json_t *open_name(const Step *step, VercdTable table, const char *name)
{
    json_t *record = vercd_changes_edit(step->changes, table, name);
    if (record == NULL) {
        record = json_pack("{ss sI}", "artifact", name, "serial",
                           (json_int_t)next_serial(step, table, name));
        vercd_changes_put(step->changes, table, name, record);
    }
    return record;
}

/* Puts version into its artifact's chain, which runs from "last" down through each "below". */
static void chain(const Step *step, json_t *artifact, json_t *version)
{
    int64_t number = vercd_json_int(version, "number");
    json_t *above = artifact;
    const char *key = "last";
    for (; vercd_json_int(above, key) > number; key = "below") {
        g_autofree char *ref =
            vercd_ref_format(vercd_json_text(artifact, "artifact"), vercd_json_int(above, key));
        above = vercd_changes_edit(step->changes, VERCD_TABLE_VERSIONS, ref);
    }
    vercd_json_set_int(version, "below", vercd_json_int(above, key));
    vercd_json_set_int(above, key, number);
}

/* Gives the artifact a version with these fields, and returns its record. */
static json_t *add_version(const Step *step, json_t *artifact, int64_t number, json_t *fields,
                           GError **error)
{
    g_autofree char *ref = vercd_ref_format(vercd_json_text(artifact, "artifact"), number);
    /* Tools that compare whole seconds must see `latest` change. */
    int64_t mtime = MAX(step->time, vercd_json_int(artifact, "mtime") + 1),
            serial = next_serial(step, VERCD_TABLE_VERSIONS, ref);
    if (serial > VERCD_SERIAL_LIMIT)
        return refuse_null(error, "a store holds at most %d names and versions",
                           VERCD_SERIAL_LIMIT);
    json_t *version = json_pack("{ss sI sI sI sI sO ss}", "ref", ref, "number", (json_int_t)number,
                                "serial", (json_int_t)serial, "created", (json_int_t)step->time,
                                "mtime", (json_int_t)mtime, "by", step->by, "lifecycle", "active");
    vercd_json_copy(version, artifact, VERCD_KEYS("artifact"));
    json_object_update(version, fields);
    vercd_changes_put(step->changes, VERCD_TABLE_VERSIONS, ref, version);
    vercd_json_set_int(artifact, "mtime", mtime);
    vercd_json_set_int(artifact, "live", vercd_json_int(artifact, "live") + 1);
    chain(step, artifact, version);
    vercd_step_relink(step, version);
    vercd_step_count_dependant(step, version, 1);
    return version;
}

/* The artifact's record, made if need be, once the operation may add its next version. */
static json_t *admit_version(const Step *step, GError **error)
{
    const char *name = text(step, "artifact");
    g_autoptr(VercdRef) ref = vercd_ref_parse(name, NULL);
    json_t *owner = json_object_get(step->op, "owner");
    if (ref == NULL || strcmp(ref->artifact, name) != 0 || vercd_is_release(name) ||
        !json_is_object(owner))
        return refuse_null(error, "a version's name or owner is malformed");
    json_t *artifact = open_name(step, VERCD_TABLE_ARTIFACTS, name);
    if (json_object_get(artifact, "owner") == NULL)
        json_object_set(artifact, "owner", owner);
    if (vercd_json_int(step->op, "number") != vercd_json_int(artifact, "last") + 1)
        return refuse_null(error, "the next version of %s is v%" PRId64, name,
                           vercd_json_int(artifact, "last") + 1);
    if (!json_equal(owner, json_object_get(artifact, "owner")))
        return refuse_null(error, "%s belongs to another repository", name);
    return artifact;
}

static bool check_inputs(const Step *step, json_t *version, GError **error)
{
    int64_t depth = 0;
    const char *alias = NULL;
    json_t *name = NULL;
    json_object_foreach (json_object_get(step->op, "inputs"), alias, name) {
        const json_t *input =
            json_is_string(name)
                ? vercd_changes_get(step->changes, VERCD_TABLE_VERSIONS, json_string_value(name))
                : NULL;
        if (input == NULL || !json_equal(name, json_object_get(input, "ref")))
            return refuse(error, "the input '%s' of %s does not exist", alias,
                          text(step, "artifact"));
        if (!vercd_rules_keep_files(input))
            return refuse(error, "the input '%s' of %s is %s, which was %s; name another version",
                          alias, text(step, "artifact"), json_string_value(name),
                          vercd_json_text(input, "lifecycle"));
        if (vercd_json_bool(input, "experiment") && !vercd_json_bool(step->op, "experiment"))
            return refuse(error, "%s depends on an experiment, and so must be one",
                          text(step, "artifact"));
        /* An input that is built already is not walked through, however long its own history. */
        if (!vercd_json_is(input, "state", "built"))
            depth = MAX(depth, vercd_json_int(input, "depth") + 1);
    }
    vercd_json_set_int(version, "depth", depth);
    return depth < VERCD_GRAPH_DEPTH_LIMIT ||
           refuse(error,
                  "%s would wait on a chain of over %d unbuilt versions; register and build the "
                  "first part of it first",
                  text(step, "artifact"), VERCD_GRAPH_DEPTH_LIMIT);
}

static bool apply_version(const Step *step, GError **error)
{
    json_t *artifact = admit_version(step, error);
    if (artifact == NULL)
        return false;
    bool is_data = json_object_get(step->op, "tree") != NULL;
    if (!vercd_step_is_blob(step, "recipe") ||
        !vercd_step_is_hex(step, "identity", sizeof(VercdHash)))
        return refuse(error, "a version of %s lacks its recipe", text(step, "artifact"));
    g_autoptr(json_t) fields =
        json_pack("{sb ss ss}", "experiment", vercd_json_bool(step->op, "experiment"), "state",
                  is_data ? "built" : "registered", "validation", "none");
    vercd_json_copy(fields, step->op, VERCD_KEYS("recipe", "inputs", is_data ? "tree" : "code"));
    json_t *version =
        vercd_step_check_tree(step, is_data ? "tree" : "code", error) &&
                check_inputs(step, fields, error)
            ? add_version(step, artifact, vercd_json_int(step->op, "number"), fields, error)
            : NULL;
    if (version == NULL)
        return false;
    vercd_changes_put(step->changes, VERCD_TABLE_IDENTITIES, text(step, "identity"),
                      json_pack("{ss}", "ref", vercd_json_text(version, "ref")));
    vercd_step_note(step, version, is_data ? "added" : "registered", NULL);
    return true;
}

static bool apply_take_over(const Step *step, GError **error)
{
    json_t *artifact =
        vercd_changes_edit(step->changes, VERCD_TABLE_ARTIFACTS, text(step, "artifact"));
    if (artifact == NULL || !json_is_object(json_object_get(step->op, "owner")))
        return refuse(error, "%s does not exist, or its new owner is malformed",
                      text(step, "artifact"));
    vercd_json_copy(artifact, step->op, VERCD_KEYS("owner"));
    vercd_step_note(step, artifact, "taken over", NULL);
    return true;
}

static bool check_promotable(const json_t *model, GError **error)
{
    const char *ref = vercd_json_text(model, "ref");
    if (!g_str_has_prefix(ref, "models/"))
        return refuse(error, "%s is not a version of a model; only those can be promoted", ref);
    if (!vercd_json_is(model, "lifecycle", "active"))
        return refuse(error, "%s is %s; promote an active version", ref,
                      vercd_json_text(model, "lifecycle"));
    if (vercd_json_is(model, "validation", "failed"))
        return refuse(error, "%s failed validation; 'vercd show %s' says why", ref, ref);
    if (vercd_json_is(model, "validation", "running"))
        return refuse(error, "%s is being validated; promote it once that has passed", ref);
    return (vercd_json_is(model, "state", "built") &&
            vercd_json_is(model, "validation", "passed")) ||
           refuse(error, "%s is not %s; run 'vercd validate %s' first", ref,
                  vercd_json_is(model, "state", "built") ? "validated" : "built", ref);
}

/* Marks a model and all upstream of it as kept for a release. */
static void hold_lineage(const Step *step, const char *model, const char *release)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, (char *)model);
    for (guint i = 0; i < queue->len; i++) {
        json_t *version = vercd_step_edit(step, queue->pdata[i], NULL), *input = NULL;
        if (version == NULL || json_object_get(version, "held_by") != NULL)
            continue;
        vercd_json_set_string(version, "held_by", release);
        const char *alias = NULL;
        json_object_foreach (json_object_get(version, "inputs"), alias, input)
            g_ptr_array_add(queue, (char *)json_string_value(input));
    }
}

static bool apply_promote(const Step *step, GError **error)
{
    const char *name = text(step, "release");
    g_autoptr(VercdRef) ref = vercd_ref_parse(name, NULL);
    g_autofree char *canonical = ref ? vercd_ref_format(ref->artifact, ref->number) : NULL;
    if (ref == NULL || ref->number == 0 || !vercd_is_release(name) || strcmp(name, canonical) != 0)
        return refuse(error, "a release's name is malformed");
    const json_t *taken = vercd_changes_get(step->changes, VERCD_TABLE_VERSIONS, name);
    if (taken != NULL)
        return refuse(error, "%s is %s, and a release never changes; choose another number", name,
                      vercd_json_text(taken, "model"));
    json_t *model = vercd_step_edit(step, text(step, "version"), error);
    if (model == NULL || !check_promotable(model, error))
        return false;
    g_autofree char *space = g_path_get_dirname(ref->artifact);
    vercd_json_set_int(open_name(step, VERCD_TABLE_NAMESPACES, space), "mtime", step->time);
    g_autoptr(json_t) fields =
        json_pack("{sb ss s{ss}}", "experiment", false, "model", text(step, "version"), "inputs",
                  "model", text(step, "version"));
    vercd_json_copy(fields, model, VERCD_KEYS("state", "validation", "tree"));
    json_t *release = add_version(step, open_name(step, VERCD_TABLE_ARTIFACTS, ref->artifact),
                                  ref->number, fields, error);
    if (release == NULL)
        return false;
    if (json_object_get(model, "releases") == NULL)
        json_object_set_new(model, "releases", json_array());
    json_array_append_new(json_object_get(model, "releases"), json_string(name));
    hold_lineage(step, text(step, "version"), name);
    vercd_step_note(step, model, "promoted", name);
    vercd_step_note(step, release, "released", text(step, "version"));
    return true;
}

const Rule VERCD_VERSION_RULES[] = {
    {"version", apply_version},
    {"take_over", apply_take_over},
    {"promote", apply_promote},
    {0},
};
