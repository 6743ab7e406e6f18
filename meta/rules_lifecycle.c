/* The operations on a version that is there: naming, judging and giving it up. */
#include "meta/ref.h"
#include "meta/rules_private.h"

#include <string.h>

bool vercd_rules_keep_files(const json_t *version)
{
    return vercd_json_is(version, "lifecycle", "active") ||
           vercd_json_is(version, "lifecycle", "deprecated");
}

/* The object under key, made if need be. */
static json_t *member(json_t *record, const char *key)
{
    if (json_object_get(record, key) == NULL)
        json_object_set_new(record, key, json_object());
    return json_object_get(record, key);
}

static bool apply_tag(const Step *step, GError **error)
{
    const char *tag = text(step, "tag");
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    if (!vercd_tag_check(tag, NULL))
        return refuse(error, "a tag is malformed");
    json_t *tags = member(vercd_step_artifact(step, version), "tags");
    bool removes = vercd_json_bool(step->op, "remove");
    if (removes && vercd_json_int(tags, tag) != vercd_json_int(version, "number"))
        return refuse(error, "%s does not have the tag '%s'; 'vercd ls %s' shows the tags",
                      text(step, "version"), tag, vercd_json_text(version, "artifact"));
    g_autofree char *holder =
        vercd_ref_format(vercd_json_text(version, "artifact"), vercd_json_int(tags, tag));
    json_object_del(json_object_get(vercd_step_edit(step, holder, NULL), "tags"), tag);
    json_object_del(tags, tag);
    if (!removes) {
        vercd_json_set_int(tags, tag, vercd_json_int(version, "number"));
        json_object_set_new(member(version, "tags"), tag, json_true());
    }
    vercd_step_note(step, version, removes ? "untagged" : "tagged", tag);
    return true;
}

static bool apply_annotate(const Step *step, GError **error)
{
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    if (!vercd_step_is_blob(step, "annotations"))
        return refuse(error, "an annotation is malformed");
    vercd_json_copy(version, step->op, VERCD_KEYS("annotations"));
    vercd_step_note(step, version, "annotated", vercd_json_string(step->op, "keys"));
    return true;
}

static bool record_verdict(const Step *step, json_t *version, GError **error)
{
    const char *status = text(step, "status");
    bool passed = strcmp(status, "passed") == 0;
    if ((!passed && strcmp(status, "failed") != 0) || !vercd_step_is_blob(step, "report"))
        return refuse(error, "a validation is malformed");
    if (passed && !vercd_json_is(version, "state", "built"))
        return refuse(error, "%s is not built, and so cannot pass", text(step, "version"));
    vercd_json_set_string(version, "verdict", status);
    vercd_json_copy(version, step->op, VERCD_KEYS("report"));
    json_object_del(version, "validation_log");
    if (vercd_step_is_blob(step, "log"))
        json_object_set(version, "validation_log", json_object_get(step->op, "log"));
    vercd_step_relink(step, version);
    vercd_step_note(step, version, "validated", status);
    return true;
}

static bool apply_validation(const Step *step, GError **error)
{
    const char *ref = text(step, "version"), *status = text(step, "status");
    json_t *version = vercd_step_edit(step, ref, error);
    if (version == NULL)
        return false;
    if (vercd_is_release(ref) || !vercd_step_is_hex(step, "run", 16))
        return refuse(error, "a validation is malformed");
    if (strcmp(status, "running") == 0) {
        json_t *run = vercd_step_stamp(step);
        vercd_json_copy(run, step->op, VERCD_KEYS("version", "run", "home"));
        vercd_changes_put(step->changes, VERCD_TABLE_VALIDATIONS, ref, run);
        vercd_json_set_string(version, "validation", status);
        return true;
    }
    if (strcmp(status, "none") != 0 && !record_verdict(step, version, error))
        return false;
    /* One that started later is still to give its answer. */
    const json_t *run = vercd_changes_get(step->changes, VERCD_TABLE_VALIDATIONS, ref);
    if (run == NULL || vercd_json_is(run, "run", text(step, "run"))) {
        vercd_changes_put(step->changes, VERCD_TABLE_VALIDATIONS, ref, NULL);
        const char *verdict = vercd_json_string(version, "verdict");
        vercd_json_set_string(version, "validation", verdict ? verdict : "none");
    }
    return true;
}

static void set_lifecycle(const Step *step, json_t *version, const char *lifecycle)
{
    vercd_json_set_string(version, "lifecycle", lifecycle);
    json_object_set_new(version, "changed", vercd_step_stamp(step));
    vercd_step_relink(step, version);
    vercd_step_note(step, version, strcmp(lifecycle, "active") == 0 ? "reinstated" : lifecycle,
                    NULL);
}

static bool apply_deprecate(const Step *step, GError **error)
{
    json_t *version = vercd_step_edit(step, text(step, "version"), error);
    if (version == NULL)
        return false;
    if (!vercd_rules_keep_files(version))
        return refuse(error, "%s was retired, which is for good", text(step, "version"));
    set_lifecycle(step, version, vercd_json_bool(step->op, "undo") ? "active" : "deprecated");
    return true;
}

/* Checks that nobody has asked for the version's files to be kept, and lets go of its result. */
static json_t *give_up_files(const Step *step, GError **error)
{
    const char *ref = text(step, "version");
    json_t *version = vercd_step_edit(step, ref, error);
    if (version == NULL)
        return NULL;
    if (vercd_is_release(ref))
        return refuse_null(
            error, "%s is a release, and stays for good; 'vercd deprecate %s' rolls it back", ref,
            ref);
    if (json_object_get(version, "held_by") != NULL)
        return refuse_null(
            error, "%s %s the release %s, and so stays for good; it can be deprecated", ref,
            json_object_get(version, "releases") ? "was promoted, and is held by" : "went into",
            vercd_json_text(version, "held_by"));
    const char *tag = json_object_iter_key(json_object_iter(json_object_get(version, "tags")));
    if (tag != NULL)
        return refuse_null(error, "%s has the tag '%s'; first run 'vercd tag --remove %s %s'", ref,
                           tag, ref, tag);
    if (vercd_json_is(version, "state", "building"))
        return refuse_null(error, "%s is being built; first run 'vercd abort %s'", ref, ref);
    const char *key = vercd_json_text(version, "key");
    json_t *result = vercd_json_is(version, "state", "built") && vercd_rules_keep_files(version)
                         ? vercd_changes_edit(step->changes, VERCD_TABLE_RESULTS, key)
                         : NULL;
    vercd_json_set_int(result, "holders", vercd_json_int(result, "holders") - 1);
    if (result != NULL && vercd_json_int(result, "holders") == 0)
        vercd_changes_put(step->changes, VERCD_TABLE_RESULTS, key, NULL);
    return version;
}

static bool apply_retire(const Step *step, GError **error)
{
    json_t *version = give_up_files(step, error);
    if (version == NULL)
        return false;
    if (!vercd_json_is(version, "state", "built"))
        return refuse(error, "%s is not built, and has no files to give up; deprecate or delete it",
                      text(step, "version"));
    set_lifecycle(step, version, "retired");
    return true;
}

static bool apply_delete(const Step *step, GError **error)
{
    const char *ref = text(step, "version");
    json_t *version = give_up_files(step, error);
    if (version == NULL)
        return false;
    if (vercd_json_int(vercd_changes_get(step->changes, VERCD_TABLE_DEPENDANTS, ref), "count") > 0)
        return refuse(error,
                      "%s is an input of other versions, which 'vercd impact %s' lists; delete "
                      "those too, or free its space with 'vercd retire %s'",
                      ref, ref, ref);
    json_t *artifact = vercd_step_artifact(step, version);
    vercd_json_set_int(artifact, "live", vercd_json_int(artifact, "live") - 1);
    vercd_changes_put(step->changes, VERCD_TABLE_VALIDATIONS, ref, NULL);
    vercd_step_count_dependant(step, version, -1);
    set_lifecycle(step, version, "deleted");
    return true;
}

const Rule VERCD_LIFECYCLE_RULES[] = {
    {"tag", apply_tag},
    {"annotate", apply_annotate},
    {"validation", apply_validation},
    {"deprecate", apply_deprecate},
    {"retire", apply_retire},
    {"delete", apply_delete},
    {0},
};
