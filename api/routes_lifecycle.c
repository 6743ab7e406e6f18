/* Naming, releasing and giving up versions, and looking after the store. */
#include "api/routes.h"
#include "meta/collect.h"
#include "meta/describe.h"
#include "meta/lifecycle.h"
#include "meta/ref.h"
#include "meta/verify.h"

static VercdMeta *meta_of(const VercdCall *call)
{
    return call->daemon->workshop.meta;
}

/* The version as it now is, with "latest_is": what its name's `latest` leads to, if anything. */
static json_t *report(const VercdCall *call, const char *ref, GError **error)
{
    g_autoptr(json_t) version = vercd_version_get(meta_of(call), ref, error);
    if (version == NULL)
        return NULL;
    json_t *summary = vercd_version_summarize(meta_of(call), version);
    g_autoptr(json_t) latest =
        vercd_version_resolve(meta_of(call), vercd_json_text(version, "artifact"), NULL);
    vercd_json_set_string(summary, "latest_is", vercd_json_string(latest, "ref"));
    return summary;
}

static json_t *change_tag(const VercdCall *call, bool remove, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error);
    const char *ref = vercd_json_text(version, "ref"),
               *tag = vercd_json_text(call->arguments, "tag");
    g_autofree char *link = g_strjoin("/", vercd_json_text(version, "artifact"), tag, NULL);
    g_autoptr(json_t) holder = vercd_version_resolve(meta_of(call), link, NULL);
    json_t *result = version && vercd_lifecycle_tag(meta_of(call), ref, tag, remove, error)
                         ? report(call, ref, error)
                         : NULL;
    if (!vercd_json_is(holder, "ref", ref))
        vercd_json_set_string(result, "moved_from", vercd_json_string(holder, "ref"));
    return result;
}

static json_t *add_tag(const VercdCall *call, GError **error)
{
    return change_tag(call, false, error);
}

static json_t *remove_tag(const VercdCall *call, GError **error)
{
    return change_tag(call, true, error);
}

static json_t *annotate(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error);
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(json_t) changed =
        version && vercd_lifecycle_annotate(meta_of(call), ref, call->arguments, error)
            ? vercd_version_get(meta_of(call), ref, error)
            : NULL;
    return changed ? vercd_version_describe(meta_of(call), changed, VERCD_FETCH, error) : NULL;
}

static json_t *promote(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error);
    g_autofree char *release =
        version ? vercd_lifecycle_promote(meta_of(call), vercd_json_text(version, "ref"),
                                          vercd_json_text(call->arguments, "name"),
                                          vercd_json_text(call->arguments, "number"), error)
                : NULL;
    return release ? report(call, release, error) : NULL;
}

static json_t *set_lifecycle(const VercdCall *call, const char *lifecycle, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error), reports = json_array();
    if (versions == NULL || !vercd_lifecycle_set(meta_of(call), versions, lifecycle, error))
        return NULL;
    for (size_t i = 0; i < json_array_size(versions); i++)
        if (json_array_append_new(
                reports,
                report(call, vercd_json_text(json_array_get(versions, i), "ref"), error)) != 0)
            return NULL;
    return json_pack("{sO}", "versions", reports);
}

static json_t *deprecate(const VercdCall *call, GError **error)
{
    return set_lifecycle(call, vercd_json_bool(call->arguments, "undo") ? "active" : "deprecated",
                         error);
}

/* What cannot be undone is not done by way of a link, which may have moved, as it has once the same
 * command is repeated. */
static json_t *give_up(const VercdCall *call, const char *lifecycle, GError **error)
{
    g_autofree const char **several = vercd_json_strings(json_object_get(call->arguments, "refs"));
    for (const char *const *text = several[0] ? several
                                              : VERCD_KEYS(vercd_json_text(call->arguments, "ref"));
         *text; text++) {
        g_autoptr(VercdRef) ref = vercd_ref_parse(*text, NULL);
        if (ref != NULL && ref->number == 0)
            return vercd_fail_null(error, VERCD_ERROR_USAGE,
                                   "this cannot be undone, so name each version by its number; "
                                   "'vercd ls %s' lists them",
                                   ref->artifact);
    }
    return set_lifecycle(call, lifecycle, error);
}

static json_t *retire(const VercdCall *call, GError **error)
{
    return give_up(call, "retired", error);
}

static json_t *delete_versions(const VercdCall *call, GError **error)
{
    return give_up(call, "deleted", error);
}

static json_t *verify(const VercdCall *call, GError **error)
{
    bool is_all = json_array_size(json_object_get(call->arguments, "refs")) == 0;
    g_autoptr(json_t) versions = is_all ? NULL : vercd_call_versions(call, error);
    return is_all || versions ? vercd_verify(meta_of(call), versions, call->progress, error) : NULL;
}

static json_t *collect(const VercdCall *call, GError **error)
{
    const json_t *age = json_object_get(call->arguments, "min_age");
    return vercd_collect(meta_of(call),
                         json_is_number(age) ? json_number_value(age) : VERCD_COLLECT_MIN_AGE,
                         vercd_json_bool(call->arguments, "dry_run"), call->progress, error);
}

const VercdRoute VERCD_LIFECYCLE_ROUTES[] = {
    {"POST", "/v1/{ref}/tags", add_tag},
    {"DELETE", "/v1/{ref}/tags", remove_tag},
    {"PATCH", "/v1/{ref}", annotate},
    {"POST", "/v1/{ref}/promote", promote},
    {"POST", "/v1/deprecate", deprecate},
    {"POST", "/v1/retire", retire},
    {"POST", "/v1/delete", delete_versions},
    {"DELETE", "/v1/{ref}", delete_versions},
    {"POST", "/v1/verify", verify},
    {"POST", "/v1/gc", collect},
    {0},
};
