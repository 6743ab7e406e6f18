#include "meta/rules.h"

#include "cache/pack.h"
#include "meta/ref.h"

#include <inttypes.h>
#include <string.h>

/* Past this, a writer's clock is nonsense, and adding to it could overflow. */
#define LAST_TIME ((int64_t)1 << 40)

typedef struct {
    VercdChanges *changes;
    const json_t *op;
    json_t *by;
    int64_t time, number;
} Step;

#define refuse(error, ...) vercd_fail(error, VERCD_ERROR_CONFLICT, __VA_ARGS__)

static const char *text(const Step *step, const char *key)
{
    return vercd_json_text(step->op, key);
}

static bool is_hex(const Step *step, const char *key, size_t size)
{
    VercdHash unused;
    return vercd_unhex(text(step, key), &unused, size);
}

static bool is_blob(const Step *step, const char *key)
{
    return vercd_blob_from_json(json_object_get(step->op, key), &(VercdBlob){0}, NULL);
}

static bool has_tree(const Step *step, const char *key)
{
    return vercd_changes_get(step->changes, VERCD_TABLE_TREES, text(step, key)) != NULL;
}

static bool apply_tree(const Step *step, GError **error)
{
    if (!is_hex(step, "id", sizeof(VercdHash)) || !is_blob(step, "manifest"))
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

static int64_t next_serial(const Step *step, const char *name)
{
    int64_t serial =
        vercd_json_int(vercd_changes_get(step->changes, VERCD_TABLE_STATE, "serial"), "last") + 1;
    vercd_changes_put(step->changes, VERCD_TABLE_STATE, "serial",
                      json_pack("{sI}", "last", (json_int_t)serial));
    g_autofree char *key = g_strdup_printf("%" PRId64, serial);
    vercd_changes_put(step->changes, VERCD_TABLE_SERIALS, key, json_pack("{ss}", "name", name));
    return serial;
}

static void set_built(const Step *step, json_t *version, const char *tree)
{
    vercd_json_set_string(version, "state", "built");
    vercd_json_set_string(version, "tree", tree);
    json_t *artifact = vercd_changes_edit(step->changes, VERCD_TABLE_ARTIFACTS,
                                          vercd_json_text(version, "artifact"));
    if (!vercd_json_bool(version, "experiment") &&
        vercd_json_int(version, "number") > vercd_json_int(artifact, "ready"))
        vercd_json_set_int(artifact, "ready", vercd_json_int(version, "number"));
}

/* The artifact's record, made if need be, once the operation may add its next version. */
static json_t *admit_version(const Step *step, GError **error)
{
    const char *name = text(step, "artifact");
    g_autoptr(VercdRef) ref = vercd_ref_parse(name, NULL);
    json_t *owner = json_object_get(step->op, "owner");
    if (ref == NULL || strcmp(ref->artifact, name) != 0 || !json_is_object(owner))
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT,
                               "a version's name or owner is malformed");
    json_t *artifact = vercd_changes_edit(step->changes, VERCD_TABLE_ARTIFACTS, name);
    if (artifact == NULL) {
        artifact = json_pack("{ss sI sO}", "artifact", name, "serial",
                             (json_int_t)next_serial(step, name), "owner", owner);
        vercd_changes_put(step->changes, VERCD_TABLE_ARTIFACTS, name, artifact);
    }
    if (vercd_json_int(step->op, "number") != vercd_json_int(artifact, "last") + 1)
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT, "the next version of %s is v%" PRId64,
                               name, vercd_json_int(artifact, "last") + 1);
    if (!json_equal(owner, json_object_get(artifact, "owner")))
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT, "%s belongs to another repository",
                               name);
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
    if (!is_blob(step, "recipe") || !is_hex(step, "identity", sizeof(VercdHash)) ||
        !has_tree(step, is_data ? "tree" : "code"))
        return refuse(error, "a version of %s lacks its recipe, code or files",
                      text(step, "artifact"));

    int64_t number = vercd_json_int(step->op, "number");
    g_autofree char *ref = g_strdup_printf("%s/v%" PRId64, text(step, "artifact"), number);
    /* Tools that compare whole seconds must see `latest` change. */
    int64_t mtime = MAX(step->time, vercd_json_int(artifact, "mtime") + 1),
            serial = next_serial(step, ref);
    g_autoptr(json_t) version =
        json_pack("{ss sI sI sI sO sb ss ss ss}", "ref", ref, "serial", (json_int_t)serial,
                  "created", (json_int_t)step->time, "mtime", (json_int_t)mtime, "by", step->by,
                  "experiment", vercd_json_bool(step->op, "experiment"), "state", "registered",
                  "validation", "none", "lifecycle", "active");
    vercd_json_copy(version, step->op,
                    VERCD_KEYS("artifact", "number", "recipe", "inputs", is_data ? NULL : "code"));
    if (!check_inputs(step, version, error))
        return false;
    if (serial > VERCD_SERIAL_LIMIT)
        return refuse(error, "a store holds at most %d names and versions", VERCD_SERIAL_LIMIT);

    vercd_json_set_int(artifact, "last", number);
    vercd_json_set_int(artifact, "mtime", mtime);
    if (!vercd_json_bool(version, "experiment"))
        vercd_json_set_int(artifact, "latest", number);
    if (is_data)
        set_built(step, version, text(step, "tree"));
    vercd_changes_put(step->changes, VERCD_TABLE_IDENTITIES, text(step, "identity"),
                      json_pack("{ss}", "ref", ref));
    vercd_changes_put(step->changes, VERCD_TABLE_VERSIONS, ref, json_incref(version));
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
    return true;
}

static json_t *edit_version(const Step *step, const char *ref, GError **error)
{
    json_t *version = vercd_changes_edit(step->changes, VERCD_TABLE_VERSIONS, ref);
    return vercd_json_is(version, "ref", ref)
               ? version
               : vercd_fail_null(error, VERCD_ERROR_CONFLICT, "%s does not exist", ref);
}

/* A failure stands until someone who has seen it asks again. */
static json_t *edit_buildable(const Step *step, GError **error)
{
    json_t *version = edit_version(step, text(step, "version"), error);
    if (version == NULL)
        return NULL;
    bool retried = vercd_json_int(version, "ended") > 0 &&
                   vercd_json_int(version, "ended") == vercd_json_int(step->op, "retry");
    if (!vercd_json_is(version, "state", "registered") && !retried)
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT, "%s is %s", text(step, "version"),
                               vercd_json_text(version, "state"));
    if (!is_hex(step, "key", sizeof(VercdHash)))
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT, "a build key is malformed");
    for (const char *const *key = VERCD_KEYS("ended", "build", "log", "claim"); *key; key++)
        json_object_del(version, *key);
    vercd_json_copy(version, step->op, VERCD_KEYS("key"));
    return version;
}

static bool apply_claim(const Step *step, GError **error)
{
    json_t *version = edit_buildable(step, error);
    if (version == NULL)
        return false;
    if (!is_hex(step, "claim", 16) ||
        vercd_changes_get(step->changes, VERCD_TABLE_CLAIMS, text(step, "key")) ||
        vercd_changes_get(step->changes, VERCD_TABLE_RESULTS, text(step, "key")))
        return refuse(error, "the same build is under way or done");
    json_t *claim = json_pack("{sO sI}", "by", step->by, "time", (json_int_t)step->time);
    vercd_json_copy(claim, step->op, VERCD_KEYS("key", "claim", "version", "home"));
    vercd_changes_put(step->changes, VERCD_TABLE_CLAIMS, text(step, "key"), claim);
    vercd_json_set_string(version, "state", "building");
    vercd_json_copy(version, step->op, VERCD_KEYS("claim"));
    return true;
}

/* Ends the claim that the operation names, and returns its version. */
static json_t *end_claim(const Step *step, GError **error)
{
    const json_t *claim = vercd_changes_get(step->changes, VERCD_TABLE_CLAIMS, text(step, "key"));
    if (!vercd_json_is(claim, "claim", text(step, "claim")))
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT,
                               "the build was aborted, or another machine took it over");
    json_t *version = edit_version(step, vercd_json_text(claim, "version"), error);
    vercd_changes_put(step->changes, VERCD_TABLE_CLAIMS, text(step, "key"), NULL);
    return version;
}

static bool apply_release(const Step *step, GError **error)
{
    json_t *version = end_claim(step, error);
    vercd_json_set_string(version, "state", "registered");
    return version != NULL;
}

static void attach_report(const Step *step, json_t *version)
{
    if (json_is_object(json_object_get(step->op, "build")))
        vercd_json_copy(version, step->op, VERCD_KEYS("build"));
    if (is_blob(step, "log"))
        vercd_json_copy(version, step->op, VERCD_KEYS("log"));
}

static void set_ended(const Step *step, json_t *version, const char *state)
{
    vercd_json_set_string(version, "state", state);
    vercd_json_set_int(version, "ended", step->number);
}

static bool apply_outcome(const Step *step, GError **error)
{
    json_t *version = end_claim(step, error);
    if (version == NULL)
        return false;
    attach_report(step, version);
    if (json_object_get(step->op, "tree") == NULL) {
        set_ended(step, version, "failed");
        return true;
    }
    if (!has_tree(step, "tree"))
        return refuse(error, "the result of a build is not in the store");
    set_built(step, version, text(step, "tree"));
    vercd_changes_put(step->changes, VERCD_TABLE_RESULTS, text(step, "key"),
                      json_pack("{ss ss}", "tree", text(step, "tree"), "version",
                                vercd_json_text(version, "ref")));
    return true;
}

static bool apply_reuse(const Step *step, GError **error)
{
    json_t *version = edit_buildable(step, error);
    const json_t *result = vercd_changes_get(step->changes, VERCD_TABLE_RESULTS, text(step, "key"));
    if (version == NULL)
        return false;
    if (result == NULL)
        return refuse(error, "there is no result to reuse for %s", text(step, "version"));
    attach_report(step, version);
    vercd_json_set_string(version, "reused_from", vercd_json_text(result, "version"));
    if (vercd_json_string(json_object_get(version, "build"), "error") != NULL)
        set_ended(step, version, "failed");
    else
        set_built(step, version, vercd_json_text(result, "tree"));
    return true;
}

static bool apply_abort(const Step *step, GError **error)
{
    json_t *version = edit_version(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    if (vercd_json_is(version, "state", "built"))
        return refuse(error, "%s is already built", text(step, "version"));
    if (vercd_json_is(version, "state", "building"))
        vercd_changes_put(step->changes, VERCD_TABLE_CLAIMS, vercd_json_text(version, "key"), NULL);
    g_autofree char *reason = g_strdup_printf("aborted by %s", json_string_value(step->by));
    json_object_set_new(version, "build", json_pack("{ss}", "error", reason));
    set_ended(step, version, "aborted");
    return true;
}

static bool apply_report(const Step *step, GError **error)
{
    json_t *version = edit_version(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    if (!vercd_json_is(version, "state", "aborted") ||
        !vercd_json_is(version, "claim", text(step, "claim")))
        return refuse(error, "%s is not the aborted build that is reported on",
                      text(step, "version"));
    g_autofree char *reason = g_strdup(vercd_json_text(json_object_get(version, "build"), "error"));
    attach_report(step, version);
    vercd_json_set_string(json_object_get(version, "build"), "error", reason);
    return true;
}

static bool apply_location(const Step *step, GError **error)
{
    json_t *version = edit_version(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    bool is_replica = strcmp(text(step, "type"), "replica") == 0;
    if (*text(step, "url") == '\0' || (!is_replica && strcmp(text(step, "type"), "export") != 0))
        return refuse(error, "a location is malformed");
    if (json_object_get(version, "locations") == NULL)
        json_object_set_new(version, "locations", json_object());
    json_object_set_new(json_object_get(version, "locations"), text(step, "url"),
                        json_pack("{ss sO sI}", "type", text(step, "type"), "by", step->by, "time",
                                  (json_int_t)step->time));
    if (is_replica)
        vercd_changes_put(step->changes, VERCD_TABLE_REPLICAS, text(step, "url"),
                          json_pack("{ss}", "url", text(step, "url")));
    return true;
}

static const struct {
    const char *name;
    bool (*apply)(const Step *step, GError **error);
} OPERATIONS[] = {
    {"tree", apply_tree},         {"version", apply_version}, {"take_over", apply_take_over},
    {"claim", apply_claim},       {"release", apply_release}, {"outcome", apply_outcome},
    {"reuse", apply_reuse},       {"abort", apply_abort},     {"report", apply_report},
    {"location", apply_location},
};

static size_t find_operation(const json_t *op)
{
    size_t index = 0;
    while (index < G_N_ELEMENTS(OPERATIONS) && !vercd_json_is(op, "op", OPERATIONS[index].name))
        index++;
    return index;
}

bool vercd_rules_apply(VercdChanges *changes, const json_t *entry, GError **error)
{
    Step step = {changes, NULL, json_object_get(entry, "by"), vercd_json_int(entry, "time"),
                 vercd_json_int(entry, "number")};
    size_t index = 0;
    json_t *ops = json_object_get(entry, "ops"), *op = NULL;
    /* First of all: this program cannot judge an entry that it does not wholly understand. */
    json_array_foreach (ops, index, op)
        if (vercd_json_string(op, "op") != NULL && find_operation(op) == G_N_ELEMENTS(OPERATIONS))
            return vercd_fail(
                error, VERCD_ERROR_UNSUPPORTED,
                "the store's log has the operation '%s', from a newer vercd; upgrade vercd",
                vercd_json_text(op, "op"));
    if (!json_is_string(step.by) || step.time < 0 || step.time > LAST_TIME)
        return refuse(error, "an entry's writer or time is malformed");
    json_array_foreach (ops, index, op) {
        step.op = op;
        g_autoptr(GError) problem = NULL;
        bool applied = vercd_json_string(op, "op")
                           ? OPERATIONS[find_operation(op)].apply(&step, &problem)
                           : refuse(&problem, "an operation has no name");
        /* A record that could not be read must not pass for one that is absent. */
        if (!vercd_changes_check(changes, error))
            return false;
        if (!applied)
            return vercd_propagate(error, &problem);
    }
    return true;
}
