#include "builders/baseline.h"

#include "base/suggest.h"
#include "builders/recipe.h"
#include "builders/spec.h"
#include "meta/ref.h"

/* A release stands for its model. */
static const char *model_of(const json_t *version)
{
    return vercd_json_text(version, json_object_get(version, "model") ? "model" : "ref");
}

static bool is_ready(const json_t *version)
{
    return vercd_json_is(version, "lifecycle", "active") && vercd_version_is_built(version) &&
           !vercd_json_bool(version, "experiment") && !vercd_json_is(version, "verdict", "failed");
}

/* The highest ready version below start that does not stand for the version `own`; or JSON's null.
 */
static json_t *find_below(VercdMeta *meta, const json_t *start, const char *own, GError **error)
{
    for (int64_t number = vercd_json_int(start, "below"); number > 0;) {
        g_autoptr(json_t) at =
            vercd_version_numbered(meta, vercd_json_text(start, "artifact"), number, error);
        if (at == NULL || (is_ready(at) && strcmp(model_of(at), own) != 0))
            return g_steal_pointer(&at);
        number = vercd_json_int(at, "below");
    }
    return json_null();
}

static const char *last_part(const char *name)
{
    return strrchr(name, '/') + 1;
}

/* Not so if they differ just as their models' names may: cars/lidar, for models/lidar, is no slip
 * for cars/radar. */
static bool looks_mistyped(const char *name, const char *other, const json_t *version)
{
    return vercd_is_near(name, other) &&
           (strcmp(last_part(name), last_part(other)) == 0 ||
            strcmp(last_part(name), last_part(vercd_json_text(version, "artifact"))) != 0);
}

/* A name that was never released passes every bound on changes, so it must not be a mistake. */
static bool check_first_release(VercdMeta *meta, const json_t *version, const char *name,
                                GError **error)
{
    VercdCatalog *catalog = vercd_meta_catalog(meta);
    if (vercd_catalog_has(catalog, VERCD_TABLE_ARTIFACTS, name))
        return true;
    g_autoptr(json_t) releases =
        vercd_catalog_list(catalog, VERCD_TABLE_VERSIONS, VERCD_PRODUCTION "/", error);
    const char *artifact = vercd_json_text(version, "artifact");
    size_t index = 0;
    json_t *release = NULL;
    json_array_foreach (releases, index, release) {
        const char *model = model_of(release), *other = vercd_json_text(release, "artifact");
        if (vercd_json_is(version, "ref", model))
            continue;
        if (vercd_path_below(model, artifact) != NULL)
            return vercd_fail(error, VERCD_ERROR_NOT_FOUND,
                              "its baseline %s does not exist, and %s is released as %s; correct "
                              "the name, or start it with 'vercd promote %s %s 1.0'",
                              name, artifact, other, model,
                              vercd_path_below(name, VERCD_PRODUCTION));
        if (looks_mistyped(name, other, version))
            return vercd_fail(error, VERCD_ERROR_NOT_FOUND,
                              "its baseline %s does not exist; did you mean %s? If not, leave this "
                              "check out until the first release",
                              name, other);
    }
    return releases != NULL;
}

/* JSON's null if there is none yet. A name that moves never means the version itself, since that
 * comparison could not fail. */
static json_t *find_baseline(VercdMeta *meta, const json_t *version, const char *text,
                             GError **error)
{
    const char *own = vercd_json_text(version, "ref");
    if (text == NULL)
        return find_below(meta, version, own, error);
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, error);
    if (ref == NULL)
        return NULL;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) found = vercd_version_resolve(meta, text, &problem);
    bool is_release = vercd_is_release(text),
         moves = ref->selector == NULL || strcmp(ref->selector, "latest") == 0 ||
                 (!is_release && strcmp(ref->selector, "ready") == 0);
    if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) && moves &&
        (is_release || vercd_json_is(version, "artifact", ref->artifact)))
        return !is_release || check_first_release(meta, version, ref->artifact, error) ? json_null()
                                                                                       : NULL;
    if (found == NULL) {
        g_propagate_prefixed_error(error, g_steal_pointer(&problem), "its baseline: ");
        return NULL;
    }
    return moves && strcmp(model_of(found), own) == 0 ? find_below(meta, found, own, error)
                                                      : g_steal_pointer(&found);
}

/* The alias under which metrics take the model that they measure. Of several versions of one model
 * that is the newest; the others are there to be compared with. */
static const char *measured_alias(const json_t *metrics, const char *artifact)
{
    const char *alias = NULL, *found = NULL;
    json_t *input = NULL;
    uint32_t highest = 0;
    json_object_foreach (json_object_get(metrics, "inputs"), alias, input) {
        const char *name = vercd_path_below(json_string_value(input), artifact);
        if (name != NULL && vercd_version_number(artifact, name) > highest) {
            highest = vercd_version_number(artifact, name);
            found = alias;
        }
    }
    return found;
}

/* Metrics that were, or could be, taken of a model. */
typedef struct {
    VercdHex method; /* equal for those that differ in nothing but the model */
    bool is_dirty;
} Measure;

static bool read_measure(VercdMeta *meta, const json_t *metrics, const char *model,
                         Measure *measure, GError **error)
{
    g_autoptr(json_t) recipe = vercd_version_recipe(meta, metrics, VERCD_FETCH, error),
                      method = json_deep_copy(recipe);
    if (recipe == NULL)
        return false;
    g_autofree char *artifact = g_path_get_dirname(model);
    json_object_del(json_object_get(method, "inputs"), measured_alias(metrics, artifact));
    json_object_del(method, "description");
    json_object_del(method, "follows");
    *measure = (Measure){vercd_recipe_identity(method, ""), vercd_json_bool(recipe, "dirty")};
    return true;
}

/* The version of the metrics `name` that measures model. Of several, the first choice is one with
 * the method of *measure, then one that is no experiment, then the newest. *measure becomes its
 * own.
 */
static json_t *find_metrics(VercdMeta *meta, const char *name, const char *model, Measure *measure,
                            GError **error)
{
    g_autoptr(json_t) dependants = vercd_version_dependants(meta, model, error), best = NULL;
    g_autofree char *artifact = g_path_get_dirname(model);
    const Measure wanted = *measure;
    int64_t best_rank = 0;
    for (size_t i = 0; i < json_array_size(dependants); i++) {
        const char *ref = vercd_json_text(json_array_get(dependants, i), "ref");
        if (vercd_path_below(ref, name) == NULL)
            continue;
        g_autoptr(json_t) metrics = vercd_version_get(meta, ref, error);
        Measure own = {0};
        if (metrics == NULL || !read_measure(meta, metrics, model, &own, error))
            return NULL;
        bool is_active = vercd_json_is(metrics, "lifecycle", "active");
        int64_t merit = 16 * is_active + 8 * vercd_version_is_kept(metrics) +
                        4 * (strcmp(own.method.text, wanted.method.text) == 0) +
                        2 * !vercd_json_bool(metrics, "experiment") + !own.is_dirty,
                rank = (merit << 32) + vercd_json_int(metrics, "number");
        if (rank > best_rank && vercd_json_is(json_object_get(metrics, "inputs"),
                                              measured_alias(metrics, artifact), model)) {
            best_rank = rank;
            *measure = own;
            json_decref(best);
            best = g_steal_pointer(&metrics);
        }
    }
    if (dependants != NULL && best == NULL)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                               "no version of %s has %s as its input; register one, and validate "
                               "again",
                               name, model);
    return g_steal_pointer(&best);
}

/* Whether metrics also take something that was made from their model, such as its predictions. To
 * swap the model alone would then measure the same thing twice. */
static bool takes_offspring(VercdMeta *meta, const json_t *metrics, const char *alias,
                            const json_t *model)
{
    g_autoptr(json_t) queue = json_pack("[O]", metrics), seen = json_object();
    for (size_t i = 0; i < json_array_size(queue); i++) {
        const char *name = NULL;
        json_t *input = NULL;
        json_object_foreach (json_object_get(json_array_get(queue, i), "inputs"), name, input) {
            const char *ref = json_string_value(input);
            if ((i == 0 && strcmp(name, alias) == 0) || json_object_get(seen, ref) != NULL)
                continue;
            json_object_set_new(seen, ref, json_true());
            g_autoptr(json_t) version = vercd_version_get(meta, ref, NULL);
            if (version == NULL || vercd_json_is(model, "ref", ref))
                return true;
            if (vercd_json_int(version, "serial") > vercd_json_int(model, "serial"))
                json_array_append(queue, version);
        }
    }
    return false;
}

/* A change means something only between numbers that were taken with the same code and data. */
static bool bind_baseline_metrics(VercdMeta *meta, const json_t *version, const char *model,
                                  const Measure *measure, json_t *binding, GError **error)
{
    g_autoptr(json_t) own = vercd_version_get(meta, vercd_json_text(binding, "version"), error);
    if (own == NULL)
        return false;
    Measure other = *measure;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) found =
        find_metrics(meta, vercd_json_text(own, "artifact"), model, &other, &problem);
    if (found == NULL && !vercd_allow_absent(error, &problem))
        return false;
    bool is_alike = found && vercd_version_is_kept(found) &&
                    strcmp(other.method.text, measure->method.text) == 0;
    const char *alias = measured_alias(own, vercd_json_text(version, "artifact"));
    if (!is_alike && !takes_offspring(meta, own, alias, version))
        return json_object_set_new(binding, "remeasure",
                                   json_pack("{ss ss}", "alias", alias, "model", model)) == 0;
    if (found == NULL)
        return vercd_propagate(error, &problem);
    vercd_json_set_string(binding, "baseline_version", vercd_json_text(found, "ref"));
    if (!is_alike)
        vercd_json_set_string(binding, "note", "those metrics differ in more than their model");
    return true;
}

static bool bind_baseline(VercdMeta *meta, const json_t *version, const json_t *check,
                          const Measure *measure, json_t *binding, GError **error)
{
    const char *text = vercd_json_string(check, "baseline");
    g_autoptr(json_t) baseline = find_baseline(meta, version, text, error);
    if (json_is_null(baseline))
        json_object_set_new(binding, "note",
                            text ? json_sprintf("no baseline yet in %s", text)
                                 : json_string("no baseline yet: no earlier version is ready"));
    if (!json_is_object(baseline))
        return baseline != NULL;
    json_object_set(binding, "baseline", json_object_get(baseline, "ref"));
    bool is_itself = vercd_json_is(version, "ref", model_of(baseline));
    if (!is_itself && json_object_get(check, "in") != NULL)
        return bind_baseline_metrics(meta, version, model_of(baseline), measure, binding, error);
    vercd_json_set_string(binding, "baseline_version",
                          is_itself ? vercd_json_text(binding, "version") : model_of(baseline));
    vercd_json_set_string(binding, "note", is_itself ? "it is the baseline itself" : NULL);
    return true;
}

static bool bind_check(VercdMeta *meta, const json_t *version, const json_t *check, json_t *binding,
                       GError **error)
{
    const char *ref = vercd_json_text(version, "ref"), *name = vercd_json_string(check, "in");
    g_autoptr(json_t) latest = name ? vercd_version_resolve(meta, name, NULL) : NULL;
    Measure measure = {0};
    if (latest != NULL && !read_measure(meta, latest, ref, &measure, error))
        return false;
    g_autoptr(json_t) metrics = name ? find_metrics(meta, name, ref, &measure, error) : NULL;
    if (name != NULL && metrics == NULL)
        return false;
    vercd_json_set_string(binding, "version", metrics ? vercd_json_text(metrics, "ref") : ref);
    return !vercd_spec_check_has_change(check) ||
           bind_baseline(meta, version, check, &measure, binding, error);
}

json_t *vercd_baseline_bind(VercdMeta *meta, const json_t *version, const json_t *check,
                            GError **error)
{
    g_autoptr(json_t) binding = json_object();
    g_autoptr(GError) problem = NULL;
    if (!bind_check(meta, version, check, binding, &problem) &&
        !vercd_allow_absent(error, &problem))
        return NULL;
    vercd_json_set_string(binding, "problem", problem ? problem->message : NULL);
    return g_steal_pointer(&binding);
}
