#include "builders/follow.h"

#include "meta/version.h"

json_t *vercd_follows_of(const json_t *inputs)
{
    json_t *follows = json_object(), *text = NULL;
    const char *alias = NULL;
    json_object_foreach ((json_t *)inputs, alias, text) {
        g_autoptr(VercdRef) name = vercd_ref_parse(json_string_value(text), NULL);
        if (name != NULL && name->number == 0)
            json_object_set(follows, alias, text);
    }
    return follows;
}

VercdRef *vercd_followed(const json_t *recipe, const char *alias)
{
    return vercd_ref_parse(vercd_json_text(json_object_get(recipe, "follows"), alias), NULL);
}

bool vercd_follows_latest(const VercdRef *name)
{
    return name->selector == NULL || strcmp(name->selector, "latest") == 0;
}

static bool is_ready(const VercdRef *name)
{
    return g_strcmp0(name->selector, "ready") == 0;
}

bool vercd_follows_itself(const json_t *recipe, const char *alias, const char *artifact)
{
    g_autoptr(VercdRef) name = vercd_followed(recipe, alias);
    return name != NULL && strcmp(name->artifact, artifact) == 0 &&
           (vercd_follows_latest(name) || is_ready(name));
}

bool vercd_follows_unknown(const json_t *recipe)
{
    return json_object_get(recipe, "inputs") != NULL && json_object_get(recipe, "follows") == NULL;
}

typedef struct {
    VercdMeta *meta;
    json_t *stale, *unknown; /* by version: its reasons */
    json_t *followers;       /* by latest version: [{"ref", "alias"}] of those that follow it */
} Survey;

/* Takes value. */
static void add_under(json_t *lists, const char *key, json_t *value)
{
    if (json_object_get(lists, key) == NULL)
        json_object_set_new(lists, key, json_array());
    json_array_append_new(json_object_get(lists, key), value);
}

static void survey_input(Survey *self, const json_t *version, const json_t *recipe,
                         const char *alias, const char *input)
{
    const char *ref = vercd_json_text(version, "ref"),
               *artifact = vercd_json_text(version, "artifact");
    bool is_unknown = vercd_follows_unknown(recipe);
    g_autoptr(VercdRef) name =
        is_unknown ? vercd_ref_parse(input, NULL) : vercd_followed(recipe, alias);
    if (name == NULL || vercd_follows_itself(recipe, alias, artifact) ||
        (is_unknown && strcmp(name->artifact, artifact) == 0))
        return;
    const char *text =
        is_unknown ? name->artifact : vercd_json_text(json_object_get(recipe, "follows"), alias);
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) now = vercd_version_resolve(self->meta, text, &problem);
    bool is_current = vercd_json_is(now, "ref", input);
    if (is_current && (is_unknown || !(vercd_follows_latest(name) || is_ready(name))))
        return;
    if (is_current)
        add_under(self->followers, input, json_pack("{ss ss}", "ref", ref, "alias", alias));
    else if (now == NULL)
        add_under(self->unknown, ref, json_sprintf("input %s: %s", alias, problem->message));
    else
        add_under(is_unknown ? self->unknown : self->stale, ref,
                  json_sprintf("input %s is %s, and %s is now %s%s", alias, input, text,
                               vercd_json_text(now, "ref"),
                               is_unknown ? "; its recipe does not say whether it follows that name"
                                          : ""));
}

static bool survey_artifact(Survey *self, const json_t *artifact, GError **error)
{
    const char *name = vercd_json_text(artifact, "artifact"), *alias = NULL;
    if (vercd_is_release(name) || vercd_json_int(artifact, "latest") == 0)
        return true;
    g_autoptr(json_t) version = vercd_version_resolve(self->meta, name, error);
    json_t *inputs = json_object_get(version, "inputs"), *input = NULL;
    if (inputs == NULL)
        return version != NULL;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) recipe = vercd_version_recipe(self->meta, version, VERCD_FETCH, &problem);
    if (recipe == NULL && !vercd_error_is(problem, VERCD_ERROR_DAMAGED))
        return vercd_propagate(error, &problem);
    if (recipe == NULL)
        add_under(self->unknown, vercd_json_text(version, "ref"),
                  vercd_json_message(problem->message));
    json_object_foreach (recipe ? inputs : NULL, alias, input)
        survey_input(self, version, recipe, alias, json_string_value(input));
    return true;
}

/* What follows a version that is behind is behind too. The loop reaches the keys that it adds. */
static void spread(Survey *self)
{
    const char *ref = NULL;
    json_t *unused = NULL, *follower = NULL;
    size_t index = 0;
    json_object_foreach (self->stale, ref, unused)
        json_array_foreach (json_object_get(self->followers, ref), index, follower)
            add_under(self->stale, vercd_json_text(follower, "ref"),
                      json_sprintf("input %s is %s, which is behind",
                                   vercd_json_text(follower, "alias"), ref));
}

static json_t *as_list(json_t *reasons_by_ref)
{
    json_t *list = json_array(), *reasons = NULL;
    const char *ref = NULL;
    json_object_foreach (reasons_by_ref, ref, reasons)
        json_array_append_new(list, json_pack("{ss sO}", "ref", ref, "reasons", reasons));
    return list;
}

json_t *vercd_find_stale(VercdMeta *meta, VercdProgress *progress, GError **error)
{
    g_autoptr(json_t) stale = json_object(), unknown = json_object(), followers = json_object();
    g_autoptr(json_t) artifacts =
        vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_ARTIFACTS, "", error);
    if (artifacts == NULL)
        return NULL;
    Survey self = {meta, stale, unknown, followers};
    vercd_progress_begin(progress, json_array_size(artifacts), "names", "Reading recipes");
    size_t index = 0;
    json_t *artifact = NULL;
    json_array_foreach (artifacts, index, artifact)
        if (!survey_artifact(&self, artifact, error) || !vercd_progress_add(progress, 1, error))
            return NULL;
    spread(&self);
    return json_pack("{so so}", "stale", as_list(stale), "unknown", as_list(unknown));
}
