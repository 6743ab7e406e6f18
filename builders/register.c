#include "builders/register.h"

#include "base/text.h"
#include "builders/advice.h"
#include "builders/downstream.h"
#include "builders/follow.h"
#include "builders/owner.h"
#include "builders/recipe.h"
#include "builders/sweep.h"
#include "meta/publish.h"
#include "meta/rules.h"
#include "meta/version.h"

#include <inttypes.h>

#define SIZE_LIMIT (32 * VERCD_MIB) /* of the new recipes and their operations */

/* What one pass over the drafts decides. It is made again if another writer gets in first. */
typedef struct {
    json_t *ops;
    json_t *recipes;   /* one for each operation that makes a version */
    json_t *artifacts; /* by name: the catalog's record, with "last" counted on */
    json_t *outcomes;  /* by identity: a line of the result */
    json_t *trusted;   /* by SHA-256: the recipes to accept */
    json_t *heirs;     /* by SHA-256: that of the stored recipe whose trust it shares */
    json_t *warnings;  /* as keys */
    json_t *depths;    /* by new version: how long a chain of unbuilt ones it waits on */
    size_t size;
} Pass;

typedef struct {
    VercdProject *project;
    VercdMeta *meta;
    json_t *combinations;
    json_t *owner; /* this repository; NULL until it is needed */
    json_t *tree_ops;
    Pass pass;
} Registration;

static void clear_pass(Pass *pass)
{
    json_decref(pass->ops);
    json_decref(pass->recipes);
    json_decref(pass->artifacts);
    json_decref(pass->outcomes);
    json_decref(pass->trusted);
    json_decref(pass->heirs);
    json_decref(pass->warnings);
    json_decref(pass->depths);
}

static void clear_registration(Registration *self)
{
    clear_pass(&self->pass);
    json_decref(self->combinations);
    json_decref(self->owner);
    json_decref(self->tree_ops);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Registration, clear_registration)

static bool blame(const Registration *self, const VercdDraft *draft, const char *key,
                  const char *member, GError **error)
{
    if (draft->item != NULL)
        vercd_spec_blame(self->project->spec, draft->item, key, member, error);
    return false;
}

/* *record is NULL if there is none. */
static bool look_up(Registration *self, VercdTable table, const char *key, json_t **record,
                    GError **error)
{
    g_autoptr(GError) problem = NULL;
    *record = vercd_catalog_get(vercd_meta_catalog(self->meta), table, key, &problem);
    return *record != NULL || vercd_allow_absent(error, &problem);
}

/* The artifact's record within this pass, once its name is known to be ours. Borrowed. */
static json_t *claim_name(Registration *self, const VercdDraft *draft, GError **error)
{
    json_t *artifact = json_object_get(self->pass.artifacts, draft->artifact);
    if (artifact != NULL)
        return artifact;
    if (!look_up(self, VERCD_TABLE_ARTIFACTS, draft->artifact, &artifact, error))
        return NULL;
    bool exists = artifact != NULL;
    json_object_set_new(self->pass.artifacts, draft->artifact,
                        exists ? artifact : (artifact = json_object()));
    if (draft->stored != NULL ||
        (exists && vercd_owner_is(json_object_get(artifact, "owner"), self->project->git)))
        return artifact;
    if (exists && !vercd_json_bool(self->project->request, "take_over")) {
        g_autofree char *whose = vercd_owner_describe(json_object_get(artifact, "owner"));
        vercd_error_set(error, VERCD_ERROR_CONFLICT,
                        "the name %s was %s; choose another, or give --take-over to make its next "
                        "versions from here",
                        draft->artifact, whose);
        blame(self, draft, NULL, NULL, error);
        return NULL;
    }
    if (self->owner == NULL) {
        self->owner = vercd_owner_of(self->project->git);
        vercd_json_set_string(self->owner, "path", vercd_project_checkout(self->project));
    }
    json_object_set(artifact, "owner", self->owner);
    if (exists)
        json_array_append_new(self->pass.ops, json_pack("{ss ss sO}", "op", "take_over", "artifact",
                                                        draft->artifact, "owner", self->owner));
    return artifact;
}

/* The outcome in this combination that an input binds to, if any. Borrowed. */
static json_t *find_bound(const Registration *self, const VercdDraft *draft, const json_t *bound,
                          const char *alias)
{
    if (draft->stored == NULL) {
        const VercdSpecItem *item =
            vercd_spec_bound_input(self->project->spec, vercd_json_text(draft->inputs, alias));
        return item ? json_object_get(bound, item->artifact) : NULL;
    }
    g_autoptr(VercdRef) name = vercd_followed(draft->recipe, alias);
    json_t *outcome =
        name && vercd_follows_latest(name) ? json_object_get(bound, name->artifact) : NULL;
    /* A new version that had to be an experiment has not moved its name. */
    return vercd_json_bool(outcome, "experiment") && !self->project->is_experiment ? NULL : outcome;
}

/* Sets the recipe's inputs. bound has the outcome of each artifact so far in this combination. */
static bool bind_inputs(Registration *self, const VercdDraft *draft, const json_t *bound,
                        json_t *recipe, bool *experiment, GError **error)
{
    g_autoptr(json_t) inputs = json_object();
    const char *alias = NULL;
    json_t *text = NULL;
    json_object_foreach (draft->inputs, alias, text) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(json_t) input = json_incref(find_bound(self, draft, bound, alias));
        if (input == NULL)
            input = vercd_version_resolve(self->meta, json_string_value(text), &problem);
        if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) &&
            vercd_follows_itself(recipe, alias, draft->artifact))
            continue;
        if (input == NULL) {
            vercd_advise_on_ref(self->project, json_string_value(text), &problem);
            vercd_propagate(error, &problem);
            return blame(self, draft, "inputs", alias, error);
        }
        json_object_set(inputs, alias, json_object_get(input, "ref"));
        if (vercd_json_is(input, "lifecycle", "deprecated")) {
            g_autofree char *warning = g_strdup_printf(
                "%s takes %s, which is deprecated", draft->artifact, vercd_json_text(input, "ref"));
            json_object_set_new(self->pass.warnings, warning, json_true());
        }
        *experiment |= vercd_json_bool(input, "experiment");
    }
    if (json_object_size(inputs) > 0)
        json_object_set(recipe, "inputs", inputs);
    return true;
}

/* A recipe of the draft's artifact, less "follows" and the inputs that are its own versions. */
static json_t *comparable(const json_t *recipe, const VercdDraft *draft)
{
    json_t *rest = json_deep_copy(recipe), *unused = NULL;
    json_object_del(rest, "follows");
    const char *alias = NULL;
    json_object_foreach (draft->inputs, alias, unused)
        if (vercd_follows_itself(draft->recipe, alias, draft->artifact) &&
            vercd_path_below(vercd_json_text(json_object_get(rest, "inputs"), alias),
                             draft->artifact))
            json_object_del(json_object_get(rest, "inputs"), alias);
    if (json_object_size(json_object_get(rest, "inputs")) == 0)
        json_object_del(rest, "inputs");
    return rest;
}

static VercdHex identity_of(const json_t *recipe, const VercdDraft *draft)
{
    g_autoptr(json_t) rest = comparable(recipe, draft);
    return vercd_recipe_identity(rest, draft->artifact);
}

/* A recipe that does not say what it follows is no reason for a new version. */
static bool follows_the_same(const json_t *earlier, const VercdDraft *draft)
{
    const json_t *before = json_object_get(earlier, "follows"),
                 *after = json_object_get(draft->recipe, "follows");
    return vercd_follows_unknown(earlier) || before == after || json_equal(before, after);
}

/* A version and its recipe. Both are NULL if there is none; the recipe alone if it is damaged, or
 * the version is gone. */
typedef struct {
    json_t *version, *recipe;
} Earlier;

static void clear_earlier(Earlier *self)
{
    json_decref(self->version);
    json_decref(self->recipe);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Earlier, clear_earlier)

static bool load_earlier(Registration *self, const char *ref, Earlier *earlier, GError **error)
{
    if (!look_up(self, VERCD_TABLE_VERSIONS, ref, &earlier->version, error))
        return false;
    g_autoptr(GError) problem = NULL;
    if (vercd_version_is_kept(earlier->version))
        earlier->recipe = vercd_version_recipe(self->meta, earlier->version, VERCD_FETCH, &problem);
    return problem == NULL || vercd_error_is(problem, VERCD_ERROR_DAMAGED) ||
           vercd_propagate(error, &problem);
}

/* Judged by the recipe itself, not by what the log says of it, since a match is then trusted. */
static bool is_same(const Earlier *earlier, const VercdDraft *draft, const char *identity)
{
    return !draft->fresh && earlier->recipe != NULL &&
           vercd_json_is(earlier->version, "artifact", draft->artifact) &&
           strcmp(identity_of(earlier->recipe, draft).text, identity) == 0 &&
           follows_the_same(earlier->recipe, draft);
}

static json_t *keep_version(Registration *self, const VercdDraft *draft, const Earlier *earlier)
{
    json_t *outcome = json_pack("{sb s[]}", "new", false, "reasons");
    vercd_json_copy(outcome, earlier->version, VERCD_KEYS("ref", "experiment", "state"));
    if (draft->stored == NULL && json_object_get(earlier->recipe, "run") != NULL)
        json_object_set(self->pass.trusted, vercd_trust_key(earlier->version), earlier->recipe);
    return outcome;
}

static json_t *explain(Registration *self, const VercdDraft *draft, const Earlier *latest,
                       const json_t *recipe, const json_t *overrides)
{
    g_autoptr(json_t) before = latest->recipe ? comparable(latest->recipe, draft) : NULL,
                      after = comparable(recipe, draft);
    json_t *reasons = before ? vercd_recipe_differences(self->meta, before, after, draft->tree)
                             : json_array(),
           *value = NULL;
    const char *param = NULL;
    if (json_array_size(reasons) == 0 && before && !follows_the_same(latest->recipe, draft))
        json_array_append_new(reasons, json_string("which names its inputs follow changed"));
    if (json_array_size(reasons) == 0) {
        json_object_foreach ((json_t *)overrides, param, value)
            json_array_append_new(reasons,
                                  json_sprintf("param %s: %s", param, json_string_value(value)));
    }
    if (draft->fresh)
        json_array_append_new(reasons, json_string("--fresh"));
    if (json_array_size(reasons) == 0)
        json_array_append_new(
            reasons, json_string(latest->version ? "the last recipe is damaged" : "first version"));
    return reasons;
}

static json_t *make_version(Registration *self, const VercdDraft *draft, json_t *artifact,
                            json_t *recipe, const char *identity, bool experiment)
{
    int64_t number = vercd_json_int(artifact, "last") + 1;
    vercd_json_set_int(artifact, "last", number);
    json_object_set_new(recipe, "ref", json_sprintf("%s/v%" PRId64, draft->artifact, number));
    vercd_json_set_string(recipe, "fresh", draft->fresh ? vercd_random_hex().text : NULL);
    json_t *op = json_pack("{ss ss sI ss sO sb}", "op", "version", "artifact", draft->artifact,
                           "number", (json_int_t)number, "identity", identity, "owner",
                           json_object_get(artifact, "owner"), "experiment", experiment);
    vercd_json_copy(op, recipe, VERCD_KEYS("inputs", "code", "tree"));
    json_array_append_new(self->pass.ops, op);
    json_array_append(self->pass.recipes, recipe);
    bool runs = json_object_get(recipe, "run") != NULL;
    if (draft->stored != NULL)
        vercd_json_set_string(self->pass.heirs, vercd_json_digest(recipe).text,
                              vercd_trust_key(draft->stored));
    else if (runs)
        json_object_set(self->pass.trusted, vercd_json_digest(recipe).text, recipe);
    return json_pack("{sO sb sb ss}", "ref", json_object_get(recipe, "ref"), "new", true,
                     "experiment", experiment, "state", runs ? "registered" : "built");
}

/* The log has limits too, but applies them only once all has been decided and uploaded. */
static bool check_limits(Registration *self, const json_t *recipe, GError **error)
{
    Pass *pass = &self->pass;
    const json_t *op = json_array_get(pass->ops, json_array_size(pass->ops) - 1);
    pass->size += json_dumpb(recipe, NULL, 0, JSON_COMPACT) + json_dumpb(op, NULL, 0, JSON_COMPACT);
    if (pass->size > SIZE_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the new versions' recipes would take over %s; register them in parts, "
                          "by name or with a smaller sweep",
                          vercd_format_size(SIZE_LIMIT).text);
    int64_t depth = 0;
    const char *alias = NULL, *ref = vercd_json_text(recipe, "ref");
    json_t *input = NULL;
    json_object_foreach (json_object_get(recipe, "inputs"), alias, input)
        depth = MAX(depth, vercd_json_int(pass->depths, json_string_value(input)));
    if (json_object_get(recipe, "run") != NULL)
        vercd_json_set_int(pass->depths, ref, depth + 1);
    return depth < VERCD_GRAPH_DEPTH_LIMIT ||
           vercd_fail(error, VERCD_ERROR_INVALID,
                      "%s would wait on a chain of over %d unbuilt versions; register and build "
                      "the first part of it first",
                      ref, VERCD_GRAPH_DEPTH_LIMIT);
}

/* Decides which version a draft is in one combination, and whether it is asked for as an
 * experiment. The outcome is borrowed. */
static json_t *decide(Registration *self, const VercdDraft *draft, json_t *overrides,
                      const json_t *bound, bool *experiment, GError **error)
{
    g_autoptr(json_t) recipe = json_deep_copy(draft->recipe);
    json_object_update(json_object_get(recipe, "params"), overrides);
    *experiment |= overrides != NULL;
    json_t *artifact = claim_name(self, draft, error);
    if (artifact == NULL || !bind_inputs(self, draft, bound, recipe, experiment, error))
        return NULL;
    VercdHex identity = identity_of(recipe, draft);
    json_t *outcome = json_object_get(self->pass.outcomes, identity.text);
    if (outcome != NULL)
        return outcome;

    g_auto(Earlier) latest = {0}, repeated = {0};
    g_autoptr(json_t) known = NULL;
    g_autofree char *latest_ref =
        g_strdup_printf("%s/v%" PRId64, draft->artifact, vercd_json_int(artifact, "latest"));
    if (!load_earlier(self, latest_ref, &latest, error) ||
        !look_up(self, VERCD_TABLE_IDENTITIES, identity.text, &known, error) ||
        (*experiment && known &&
         !load_earlier(self, vercd_json_text(known, "ref"), &repeated, error)))
        return NULL;
    if (is_same(&latest, draft, identity.text)) {
        outcome = keep_version(self, draft, &latest);
    } else if (is_same(&repeated, draft, identity.text)) {
        outcome = keep_version(self, draft, &repeated);
    } else {
        outcome = make_version(self, draft, artifact, recipe, identity.text, *experiment);
        json_object_set_new(outcome, "reasons", explain(self, draft, &latest, recipe, overrides));
    }
    json_object_set_new(self->pass.outcomes, identity.text, outcome);
    return !vercd_json_bool(outcome, "new") || check_limits(self, recipe, error) ? outcome : NULL;
}

static bool make_pass(Registration *self, GError **error)
{
    clear_pass(&self->pass);
    self->pass = (Pass){json_array(),  json_array(),  json_object(), json_object(),
                        json_object(), json_object(), json_object(), .depths = json_object()};
    /* Drafted anew each time, or a recipe that another writer has just replaced would come back. */
    if (vercd_json_bool(self->project->request, "downstream") &&
        !vercd_downstream_draft(self->project, self->pass.warnings, error))
        return false;
    size_t index = 0;
    json_t *combination = NULL;
    json_array_foreach (self->combinations, index, combination) {
        g_autoptr(json_t) bound = json_copy(self->project->trials);
        for (guint i = 0; i < self->project->drafts->len; i++) {
            const VercdDraft *draft = self->project->drafts->pdata[i];
            bool experiment = self->project->is_experiment;
            json_t *outcome = decide(self, draft, json_object_get(combination, draft->artifact),
                                     bound, &experiment, error);
            if (outcome == NULL)
                return false;
            /* What follows a --set is an experiment, even if the value matched an ordinary version.
             */
            json_object_set_new(bound, draft->artifact,
                                json_pack("{sO sb}", "ref", json_object_get(outcome, "ref"),
                                          "experiment", experiment));
        }
    }
    return true;
}

static bool publish_trees(Registration *self, GError **error)
{
    g_autoptr(VercdPublisher) publisher = vercd_publisher_new(self->meta, self->project->progress);
    for (guint i = 0; i < self->project->drafts->len; i++) {
        const VercdDraft *draft = self->project->drafts->pdata[i];
        if (draft->stored != NULL)
            continue;
        bool runs = json_object_get(draft->recipe, "run") != NULL;
        g_autoptr(json_t) last = vercd_version_resolve(self->meta, draft->artifact, NULL);
        g_autoptr(json_t) kin = json_array();
        json_array_append(kin, json_object_get(last, runs ? "code" : "tree"));
        g_autofree char *label = g_strconcat(runs ? "the code of " : "", draft->artifact, NULL);
        if (!vercd_publisher_add(publisher, draft->tree, kin, label, error))
            return false;
    }
    self->tree_ops = vercd_publisher_finish(publisher, error);
    return self->tree_ops != NULL;
}

/* Trust comes before the commit, so that no reader finds a new version refused. */
static bool grant_trust(Registration *self, GError **error)
{
    const VercdProject *project = self->project;
    const char *key = NULL;
    json_t *recipe = NULL;
    json_object_foreach (self->pass.trusted, key, recipe)
        if (!vercd_trust_grant(project->workshop->trust, key, recipe,
                               json_object_get(project->request, "env"),
                               vercd_project_checkout(project), error))
            return false;
    json_t *from = NULL;
    json_object_foreach (self->pass.heirs, key, from)
        if (!vercd_trust_inherit(project->workshop->trust, key, json_string_value(from), error))
            return false;
    return true;
}

static json_t *plan_commit(void *data, GError **error)
{
    Registration *self = data;
    if (!make_pass(self, error) || !grant_trust(self, error))
        return NULL;
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (size_t i = 0; i < json_array_size(self->pass.recipes); i++)
        g_ptr_array_add(records, vercd_json_encode(json_array_get(self->pass.recipes, i)));
    g_autoptr(json_t) references =
        vercd_publish_records(self->meta, (GBytes **)records->pdata, records->len, error);
    if (references == NULL)
        return NULL;
    json_t *ops = json_copy(self->tree_ops), *op = NULL;
    size_t index = 0, next = 0;
    json_array_foreach (self->pass.ops, index, op) {
        if (vercd_json_is(op, "op", "version"))
            json_object_set(op, "recipe", json_array_get(references, next++));
        json_array_append(ops, op);
    }
    return ops;
}

json_t *vercd_register_project(VercdProject *project, GError **error)
{
    g_auto(Registration) self = {project, project->workshop->meta,
                                 vercd_sweep_expand(project, error)};
    bool dry_run = vercd_json_bool(project->request, "dry_run");
    /* A first pass finds what is wrong before anything is uploaded. */
    if (self.combinations == NULL || !vercd_meta_catch_up(self.meta, error) ||
        !make_pass(&self, error))
        return NULL;
    vercd_advise(project);
    /* Files that are stored again mend every version that has the same. */
    g_autoptr(json_t) damaged =
        vercd_catalog_list(vercd_meta_catalog(self.meta), VERCD_TABLE_DAMAGED, "", NULL);
    bool writes = json_array_size(self.pass.ops) > 0 || json_array_size(damaged) > 0;
    if (!dry_run && !writes && !grant_trust(&self, error))
        return NULL;
    if (!dry_run && writes &&
        !(publish_trees(&self, error) && vercd_progress_add(project->progress, 0, error) &&
          vercd_meta_commit_plan(self.meta, plan_commit, &self, error)))
        return NULL;
    json_t *versions = json_array(), *outcome = NULL, *unused = NULL;
    const char *identity = NULL, *warning = NULL;
    json_object_foreach (self.pass.warnings, warning, unused)
        vercd_progress_note(project->progress, "warning: %s", warning);
    json_object_foreach (self.pass.outcomes, identity, outcome)
        json_array_append(versions, outcome);
    return json_pack("{so sb}", "versions", versions, "dry_run", dry_run);
}

typedef VercdProject *(*Reader)(const VercdWorkshop *workshop, const json_t *request,
                                VercdProgress *progress, GError **error);

/* The drafts' trees refer to what gc took, so each attempt reads them anew. */
static json_t *read_and_register(Reader read, const VercdWorkshop *workshop, const json_t *request,
                                 VercdProgress *progress, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(VercdProject) project = read(workshop, request, progress, &problem);
        json_t *result = project ? vercd_register_project(project, &problem) : NULL;
        if (vercd_error_is(problem, VERCD_ERROR_COLLECTED) && attempt < VERCD_UPLOAD_ATTEMPTS)
            continue;
        if (result == NULL)
            vercd_propagate(error, &problem);
        return result;
    }
}

json_t *vercd_register(const VercdWorkshop *workshop, const json_t *request,
                       VercdProgress *progress, GError **error)
{
    return read_and_register(vercd_json_bool(request, "downstream") ? vercd_project_of_followers
                                                                    : vercd_project_read,
                             workshop, request, progress, error);
}

json_t *vercd_register_source(const VercdWorkshop *workshop, const json_t *request,
                              VercdProgress *progress, GError **error)
{
    return read_and_register(vercd_project_of_source, workshop, request, progress, error);
}
