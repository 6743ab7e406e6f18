/* The operations that take a version from registered to built. */
#include "meta/rules_private.h"

static void set_built(const Step *step, json_t *version, const char *tree)
{
    vercd_json_set_string(version, "state", "built");
    vercd_json_set_string(version, "tree", tree);
    /* A verdict from before was on a build that failed. */
    if (vercd_json_is(version, "validation", "failed"))
        vercd_json_set_string(version, "validation", "none");
    for (const char *const *key = VERCD_KEYS("verdict", "report", "validation_log"); *key; key++)
        json_object_del(version, *key);
    vercd_step_relink(step, version);
    vercd_step_note(step, version, "built", vercd_json_string(version, "reused_from"));
}

/* A failure stands until someone who has seen it asks again. */
static json_t *edit_buildable(const Step *step, GError **error)
{
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
    if (version == NULL)
        return NULL;
    bool retried = vercd_json_int(version, "ended") > 0 &&
                   vercd_json_int(version, "ended") == vercd_json_int(step->op, "retry");
    if (!vercd_json_is(version, "state", "registered") && !retried)
        return refuse_null(error, "%s is %s", text(step, "version"),
                           vercd_json_text(version, "state"));
    if (!vercd_step_is_hex(step, "key", sizeof(VercdHash)))
        return refuse_null(error, "a build key is malformed");
    for (const char *const *key = VERCD_KEYS("ended", "build", "log", "claim", "reused_from"); *key;
         key++)
        json_object_del(version, *key);
    vercd_json_copy(version, step->op, VERCD_KEYS("key"));
    return version;
}

static bool apply_claim(const Step *step, GError **error)
{
    json_t *version = edit_buildable(step, error);
    if (version == NULL)
        return false;
    if (!vercd_step_is_hex(step, "claim", 16) ||
        vercd_changes_get(step->changes, VERCD_TABLE_CLAIMS, text(step, "key")) ||
        vercd_changes_get(step->changes, VERCD_TABLE_RESULTS, text(step, "key")))
        return refuse(error, "the same build is under way or done");
    json_t *claim = vercd_step_stamp(step);
    vercd_json_copy(claim, step->op, VERCD_KEYS("key", "claim", "version", "home"));
    vercd_changes_put(step->changes, VERCD_TABLE_CLAIMS, text(step, "key"), claim);
    vercd_json_set_string(version, "state", "building");
    vercd_json_copy(version, step->op, VERCD_KEYS("claim"));
    vercd_step_note(step, version, "started", NULL);
    return true;
}

/* Ends the claim that the operation names, and returns its version. */
static json_t *end_claim(const Step *step, GError **error)
{
    const json_t *claim = vercd_changes_get(step->changes, VERCD_TABLE_CLAIMS, text(step, "key"));
    if (!vercd_json_is(claim, "claim", text(step, "claim")))
        return refuse_null(error, "the build was aborted, or another machine took it over");
    json_t *version = vercd_step_edit(step, vercd_json_text(claim, "version"), error);
    vercd_changes_put(step->changes, VERCD_TABLE_CLAIMS, text(step, "key"), NULL);
    return version;
}

static bool apply_release(const Step *step, GError **error)
{
    json_t *version = end_claim(step, error);
    vercd_json_set_string(version, "state", "registered");
    vercd_step_note(step, version, "given up", NULL);
    return version != NULL;
}

static void attach_report(const Step *step, json_t *version)
{
    if (json_is_object(json_object_get(step->op, "build")))
        vercd_json_copy(version, step->op, VERCD_KEYS("build"));
    if (vercd_step_is_blob(step, "log"))
        vercd_json_copy(version, step->op, VERCD_KEYS("log"));
}

static void set_ended(const Step *step, json_t *version, const char *state)
{
    vercd_json_set_string(version, "state", state);
    vercd_json_set_int(version, "ended", step->number);
    vercd_step_note(step, version, state,
                    vercd_json_string(json_object_get(step->op, "build"), "error"));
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
    if (!vercd_step_check_tree(step, "tree", error))
        return false;
    set_built(step, version, text(step, "tree"));
    vercd_changes_put(step->changes, VERCD_TABLE_RESULTS, text(step, "key"),
                      json_pack("{ss ss si}", "tree", text(step, "tree"), "version",
                                vercd_json_text(version, "ref"), "holders", 1));
    return true;
}

static bool apply_reuse(const Step *step, GError **error)
{
    json_t *version = edit_buildable(step, error);
    json_t *result = vercd_changes_edit(step->changes, VERCD_TABLE_RESULTS, text(step, "key"));
    if (version == NULL)
        return false;
    if (result == NULL)
        return refuse(error, "there is no result to reuse for %s", text(step, "version"));
    attach_report(step, version);
    vercd_json_set_string(version, "reused_from", vercd_json_text(result, "version"));
    if (vercd_json_string(json_object_get(version, "build"), "error") != NULL) {
        set_ended(step, version, "failed");
        return true;
    }
    vercd_json_set_int(result, "holders", vercd_json_int(result, "holders") + 1);
    set_built(step, version, vercd_json_text(result, "tree"));
    return true;
}

static bool apply_abort(const Step *step, GError **error)
{
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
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
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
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

static bool apply_item(const Step *step, GError **error)
{
    const json_t *version =
        vercd_changes_get(step->changes, VERCD_TABLE_VERSIONS, text(step, "version"));
    if (version == NULL || !vercd_step_is_hex(step, "key", sizeof(VercdHash)))
        return refuse(error, "the result of an item is malformed");
    if (!vercd_step_check_tree(step, "tree", error))
        return false;
    if (vercd_changes_get(step->changes, VERCD_TABLE_ITEMS, text(step, "key")) == NULL) {
        json_t *item = json_object();
        vercd_json_copy(item, step->op, VERCD_KEYS("key", "tree", "version"));
        vercd_changes_put(step->changes, VERCD_TABLE_ITEMS, text(step, "key"), item);
    }
    return true;
}

static bool apply_reproduction(const Step *step, GError **error)
{
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    if (!vercd_json_is(version, "state", "built") || !vercd_step_is_blob(step, "report"))
        return refuse(error, "%s is not built, or the report on it is malformed",
                      text(step, "version"));
    bool identical = vercd_json_bool(step->op, "identical");
    json_t *reproduction = vercd_step_stamp(step);
    json_object_set_new(reproduction, "identical", json_boolean(identical));
    json_object_set_new(version, "reproduced", reproduction);
    json_object_set(version, "reproduction", json_object_get(step->op, "report"));
    vercd_step_note(step, version, "reproduced", identical ? "identical" : "different");
    return true;
}

const Rule VERCD_BUILD_RULES[] = {
    {"claim", apply_claim},
    {"release", apply_release},
    {"outcome", apply_outcome},
    {"reuse", apply_reuse},
    {"abort", apply_abort},
    {"report", apply_report},
    {"item", apply_item},
    {"reproduction", apply_reproduction},
    {0},
};
