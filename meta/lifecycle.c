#include "meta/lifecycle.h"

#include "base/text.h"
#include "meta/publish.h"
#include "meta/ref.h"
#include "meta/version.h"

typedef struct {
    VercdMeta *meta;
    const char *ref;
    const json_t *wish;
} Change;

static json_t *plan_tag(void *data, GError **error)
{
    const Change *self = data;
    g_autoptr(json_t) version = vercd_version_get(self->meta, self->ref, error);
    if (version == NULL)
        return NULL;
    bool has_it =
        json_object_get(json_object_get(version, "tags"), vercd_json_text(self->wish, "tag"));
    return has_it && !vercd_json_bool(self->wish, "remove") ? json_array()
                                                            : json_pack("[O]", self->wish);
}

bool vercd_lifecycle_tag(VercdMeta *meta, const char *ref, const char *tag, bool remove,
                         GError **error)
{
    if (!vercd_tag_check(tag, error))
        return false;
    g_autofree char *composed = g_utf8_normalize(tag, -1, G_NORMALIZE_NFC);
    g_autoptr(json_t) op =
        json_pack("{ss ss ss sb}", "op", "tag", "version", ref, "tag", composed, "remove", remove);
    return vercd_meta_commit_plan(meta, plan_tag, &(Change){meta, ref, op}, error);
}

/* Returns the names of what changed, or NULL after an error. */
static json_t *edit_annotations(json_t *annotations, const json_t *changes, GError **error)
{
    g_autoptr(json_t) changed = json_array(),
                      values = json_copy(json_object_get(annotations, "values"));
    if (!json_is_object(values)) {
        json_decref(values);
        values = json_object();
    }
    const char *description = vercd_json_string(changes, "description"), *key = NULL;
    if (description != NULL &&
        strcmp(description, vercd_json_text(annotations, "description")) != 0) {
        vercd_json_set_string(annotations, "description", *description ? description : NULL);
        json_array_append_new(changed, json_string("description"));
    }
    json_t *value = NULL;
    json_object_foreach (json_object_get(changes, "values"), key, value) {
        if (!vercd_name_check(key, error))
            return NULL;
        if (!json_is_null(value) && !json_is_string(value))
            return vercd_fail_null(error, VERCD_ERROR_INVALID,
                                   "the value of '%s' must be text, or null to remove it", key);
        if (g_strcmp0(json_string_value(value), vercd_json_string(values, key)) != 0)
            json_array_append_new(changed, json_string(key));
        vercd_json_set_string(values, key, json_string_value(value));
    }
    json_object_set(annotations, "values", values);
    return g_steal_pointer(&changed);
}

/* Within the plan, so that two people who annotate at once lose nothing of each other's. */
static json_t *plan_annotation(void *data, GError **error)
{
    const Change *self = data;
    g_autoptr(json_t) version = vercd_version_get(self->meta, self->ref, error);
    g_autoptr(json_t) annotations =
        version ? vercd_version_record(self->meta, version, "annotations", VERCD_FETCH, error)
                : NULL;
    g_autoptr(json_t) changed =
        annotations ? edit_annotations(annotations, self->wish, error) : NULL;
    if (json_array_size(changed) == 0)
        return g_steal_pointer(&changed);
    g_autoptr(GBytes) record = vercd_json_encode(annotations);
    if (g_bytes_get_size(record) > VERCD_ANNOTATIONS_LIMIT)
        return vercd_fail_null(
            error, VERCD_ERROR_INVALID,
            "the annotations of %s would take over %s; keep large things in a version of their own",
            self->ref, vercd_format_size(VERCD_ANNOTATIONS_LIMIT).text);
    g_autoptr(json_t) references = vercd_publish_records(self->meta, &record, 1, error);
    g_autofree char *keys = vercd_json_join(changed, ", ");
    return references ? json_pack("[{ss ss sO ss}]", "op", "annotate", "version", self->ref,
                                  "annotations", json_array_get(references, 0), "keys", keys)
                      : NULL;
}

bool vercd_lifecycle_annotate(VercdMeta *meta, const char *ref, const json_t *changes,
                              GError **error)
{
    return vercd_meta_commit_plan(meta, plan_annotation, &(Change){meta, ref, changes}, error);
}

/* Whether a step of a report took whatever was the latest release of name as its baseline. */
static bool is_against_latest(const json_t *step, const char *name)
{
    const char *rest =
        vercd_path_below(vercd_json_text(json_object_get(step, "check"), "baseline"), name);
    return rest != NULL && (*rest == '\0' || strcmp(rest, "latest") == 0);
}

/* A verdict says nothing of a release that has become the latest since it was given. */
static bool check_verdict_is_current(const Change *self, GError **error)
{
    g_autoptr(VercdRef) wanted = vercd_ref_parse(vercd_json_text(self->wish, "release"), NULL);
    g_autoptr(json_t) model = vercd_version_get(self->meta, self->ref, NULL),
                      latest = vercd_version_resolve(self->meta, wanted->artifact, NULL);
    if (latest == NULL || vercd_json_int(latest, "number") >= wanted->number ||
        vercd_json_is(latest, "model", self->ref) || !vercd_json_is(model, "validation", "passed"))
        return true;
    g_autoptr(json_t) report =
        vercd_version_record(self->meta, model, "report", VERCD_FETCH, error);
    size_t index = 0;
    json_t *step = NULL;
    json_array_foreach (json_object_get(report, "steps"), index, step) {
        g_autoptr(json_t) used =
            vercd_version_get(self->meta, vercd_json_text(step, "baseline"), NULL);
        if (is_against_latest(step, wanted->artifact) &&
            !vercd_json_is(used, "model", vercd_json_text(latest, "model")))
            return vercd_fail(error, VERCD_ERROR_CONFLICT,
                              "%s has not been checked against %s, which has become the latest "
                              "since it passed; run 'vercd validate %s' again",
                              self->ref, vercd_json_text(latest, "ref"), self->ref);
    }
    return report != NULL;
}

/* To ask again, as after a lost reply, is no error. */
static json_t *plan_promotion(void *data, GError **error)
{
    const Change *self = data;
    g_autoptr(json_t) release =
        vercd_version_get(self->meta, vercd_json_text(self->wish, "release"), NULL);
    if (vercd_json_is(release, "model", self->ref))
        return json_array();
    return check_verdict_is_current(self, error) ? json_pack("[O]", self->wish) : NULL;
}

char *vercd_lifecycle_promote(VercdMeta *meta, const char *ref, const char *name,
                              const char *number, GError **error)
{
    const char *bare = vercd_path_below(name, VERCD_PRODUCTION);
    g_autofree char *text =
        g_strconcat(VERCD_PRODUCTION "/", bare && strchr(bare, '/') ? bare : name, NULL);
    g_autoptr(VercdRef) parsed = vercd_ref_parse(text, NULL);
    if (parsed == NULL || parsed->selector != NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "'%s' is not NAMESPACE/NAME; write two names of letters and digits, "
                               "such as shop/classifier",
                               name);
    uint32_t order = vercd_version_number(parsed->artifact, number);
    if (order == 0)
        return vercd_fail_null(
            error, VERCD_ERROR_USAGE,
            "'%s' is not MAJOR.MINOR; write two numbers up to %d with no leading zero, such as 1.0",
            number, VERCD_RELEASE_PART_LIMIT);
    g_autofree char *release = vercd_ref_format(parsed->artifact, order);
    g_autoptr(json_t) op =
        json_pack("{ss ss ss}", "op", "promote", "version", ref, "release", release);
    return vercd_meta_commit_plan(meta, plan_promotion, &(Change){meta, ref, op}, error)
               ? g_steal_pointer(&release)
               : NULL;
}

/* Newest first, so that a version can be deleted along with those that take it as an input. */
static json_t *plan_lifecycle(void *data, GError **error)
{
    const Change *self = data;
    const char *lifecycle = vercd_json_text(self->wish, "lifecycle");
    g_autoptr(json_t) sorted = json_copy(json_object_get(self->wish, "versions"));
    vercd_json_sort_by(sorted, "serial");
    const char *name = strcmp(lifecycle, "deleted") == 0   ? "delete"
                       : strcmp(lifecycle, "retired") == 0 ? "retire"
                                                           : "deprecate";
    g_autoptr(json_t) ops = json_array();
    for (size_t i = json_array_size(sorted); i-- > 0;) {
        const char *ref = vercd_json_text(json_array_get(sorted, i), "ref");
        g_autoptr(json_t) version = vercd_version_get(self->meta, ref, error);
        if (version == NULL)
            return NULL;
        if (!vercd_json_is(version, "lifecycle", lifecycle) &&
            !vercd_json_is(json_array_get(sorted, i + 1), "ref", ref))
            json_array_append_new(ops,
                                  json_pack("{ss ss so*}", "op", name, "version", ref, "undo",
                                            strcmp(lifecycle, "active") == 0 ? json_true() : NULL));
    }
    return g_steal_pointer(&ops);
}

bool vercd_lifecycle_set(VercdMeta *meta, const json_t *versions, const char *lifecycle,
                         GError **error)
{
    g_autoptr(json_t) wish = json_pack("{sO ss}", "versions", versions, "lifecycle", lifecycle);
    return vercd_meta_commit_plan(meta, plan_lifecycle, &(Change){meta, NULL, wish}, error);
}
