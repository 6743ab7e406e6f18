#include "builders/pursue.h"

#include "base/sync.h"
#include "base/text.h"
#include "builders/build.h"
#include "builders/dispatch.h"
#include "builders/heartbeat.h"
#include "builders/plan.h"
#include "builders/recipe.h"
#include "meta/version.h"

#include <inttypes.h>

#define FOLLOW_SECONDS 0.5
#define FOLLOW_OWN_SECONDS 0.05
#define LONG_SLEEP 3600
/* However short the timeout here, a builder is given this many of its own beats. */
#define MISSED_BEATS 4

/* What has been seen of another machine's build. */
typedef struct {
    VercdHex claim;
    int64_t count;
    double changed, reached; /* when the heartbeat last changed, and the store last answered */
    uint64_t log_size;
} Watch;

typedef struct {
    const VercdPursuit *pursuit;
    VercdMeta *meta;
    VercdJob *job;
    json_t *version, *mandate, *recipe;
    VercdSlot *slot;
    Watch watch;
    VercdDispatch *dispatch; /* once it is known to be a cluster's to build */
} State;

static void clear_state(State *self)
{
    bool has_ended =
        vercd_json_int(self->version, "ended") > vercd_json_int(self->mandate, "retry");
    if (self->dispatch != NULL && (has_ended || vercd_version_is_built(self->version)))
        vercd_dispatch_copy_logs(self->dispatch);
    /* Jobs that have started see the log for themselves, and keep the items that they finished. */
    if (self->dispatch != NULL && has_ended)
        vercd_dispatch_withdraw(self->dispatch, false);
    g_clear_pointer(&self->dispatch, vercd_dispatch_free);
    g_clear_pointer(&self->slot, vercd_slot_free);
    json_decref(self->version);
    json_decref(self->mandate);
    json_decref(self->recipe);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(State, clear_state)

static void copy_log(State *self, const VercdBeat *beat)
{
    /* Where items are shared out, the one who claims repeats what the shares have shown. */
    if (self->dispatch == NULL || !vercd_dispatch_copy_logs(self->dispatch))
        vercd_beat_copy_log(beat, &self->watch.log_size, vercd_job_journal(self->job));
}

static void copy_rest_of_log(State *self)
{
    if (json_object_get(self->version, "log") == NULL ||
        !vercd_json_is(self->version, "claim", self->watch.claim.text))
        return;
    g_auto(VercdBeat) beat = {.log_tail =
                                  vercd_version_log(self->meta, self->version, VERCD_FETCH, NULL)};
    beat.log_size = beat.log_tail ? g_bytes_get_size(beat.log_tail) : 0;
    if (beat.log_tail != NULL)
        copy_log(self, &beat);
}

/* Silence is measured by this machine's clock, and only while the store answers. */
static bool watch_builder(State *self, const json_t *claim, bool *is_dead, GError **error)
{
    Watch *watch = &self->watch;
    double timeout = self->pursuit->workshop->claim_timeout, before = vercd_now();
    if (!vercd_json_is(claim, "claim", watch->claim.text)) {
        *watch = (Watch){.changed = before, .reached = before};
        g_strlcpy(watch->claim.text, vercd_json_text(claim, "claim"), sizeof watch->claim.text);
    }
    g_auto(VercdBeat) beat = {0};
    g_autoptr(GError) problem = NULL;
    if (!vercd_heartbeat_read(self->meta, watch->claim.text, &beat, &problem) ||
        !vercd_meta_catch_up(self->meta, &problem)) {
        watch->changed = vercd_now();
        return (vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE) &&
                vercd_now() - watch->reached < timeout) ||
               vercd_propagate(error, &problem);
    }
    watch->reached = vercd_now();
    if (beat.count != watch->count)
        watch->changed = watch->reached;
    watch->count = beat.count;
    copy_log(self, &beat);
    *is_dead = before - watch->changed > MAX(timeout, MISSED_BEATS * beat.interval);
    return true;
}

static bool follow(State *self, const json_t *claim, GError **error)
{
    g_clear_pointer(&self->slot, vercd_slot_free);
    /* No heartbeat or outcome ever reaches a replica by itself. */
    if (vercd_meta_tip(self->meta).is_replica)
        return vercd_meta_prepare_to_write(self->meta, error);
    bool is_own = vercd_meta_made_claim(self->meta, claim);
    bool is_dead = is_own && !self->pursuit->is_held(self->pursuit->data, claim);
    vercd_job_set_phase(self->job, "following", "%s is building %s", vercd_json_text(claim, "by"),
                        vercd_json_is(claim, "version", vercd_job_version(self->job))
                            ? "it"
                            : vercd_json_text(claim, "version"));
    if (!is_own && !watch_builder(self, claim, &is_dead, error))
        return false;
    if (!is_dead) {
        vercd_job_sleep(self->job, is_own ? FOLLOW_OWN_SECONDS : FOLLOW_SECONDS);
        return true;
    }
    if (!vercd_build_release(self->meta, vercd_json_text(claim, "key"),
                             vercd_json_text(claim, "claim"), error))
        return false;
    if (!is_own)
        vercd_journal_say(vercd_job_journal(self->job),
                          "%s stopped answering, and its build is given up",
                          vercd_json_text(claim, "by"));
    vercd_heartbeat_remove(self->meta, vercd_json_text(claim, "claim"));
    return true;
}

static void wake(void *job)
{
    vercd_job_poke(job);
}

static bool build_here(State *self, VercdBuild *build, GError **error)
{
    json_t *terms = build->terms;
    if (self->slot == NULL)
        self->slot = vercd_slots_ask(self->pursuit->slots, self->recipe,
                                     json_object_get(terms, "tools"), wake, self->job, error);
    if (self->slot == NULL)
        return false;
    if (!vercd_slot_is_granted(self->slot)) {
        vercd_job_set_phase(self->job, "queued", "waiting for other builds to make room");
        vercd_job_sleep(self->job, LONG_SLEEP);
        return true;
    }
    g_autoptr(VercdSlot) slot = g_steal_pointer(&self->slot);
    vercd_slot_grant(slot, terms);
    return vercd_build_run(build, error);
}

static bool await_jobs(State *self, GError **error)
{
    VercdDispatchState jobs;
    uint64_t before = vercd_meta_tip(self->meta).number;
    if (!vercd_dispatch_step(self->dispatch, &jobs, error))
        return false;
    if (jobs.is_over && vercd_meta_tip(self->meta).number == before)
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "its jobs ended without building it; ask for it again");
    vercd_job_set_phase(self->job, jobs.is_running ? "following" : "queued", "%s", jobs.detail);
    vercd_job_sleep(self->job, FOLLOW_SECONDS);
    return true;
}

static bool execute(State *self, VercdBuild *build, GError **error)
{
    if (self->dispatch != NULL)
        return await_jobs(self, error);
    const VercdWorkshop *workshop = self->pursuit->workshop;
    g_autoptr(json_t) terms =
        vercd_trust_terms(workshop->trust, vercd_trust_key(self->version), self->recipe,
                          json_object_get(self->mandate, "env"), error);
    g_autoptr(VercdExecutor) executor =
        terms ? vercd_executor_open(workshop, self->recipe, error) : NULL;
    if (executor == NULL)
        return false;
    build->terms = terms;
    if (vercd_executor_is_local(executor))
        return build_here(self, build, error);
    json_t *ticket =
        vercd_executor_ticket(executor, "build", self->version, self->recipe, terms, error);
    if (ticket == NULL)
        return false;
    vercd_json_copy(ticket, self->mandate, VERCD_KEYS("who", "retry"));
    g_autofree char *purpose =
        g_strdup_printf("%s %" PRId64, build->key, vercd_json_int(self->mandate, "retry"));
    self->dispatch = vercd_dispatch_new(g_steal_pointer(&executor), ticket, self->recipe, purpose,
                                        vercd_job_journal(self->job), error);
    return self->dispatch != NULL;
}

static json_t *find(State *self, VercdTable table, const char *key)
{
    return vercd_catalog_get(vercd_meta_catalog(self->meta), table, key, NULL);
}

/* For a version that is neither built nor claimed, once its inputs are there. */
static bool advance(State *self, GError **error)
{
    const VercdWorkshop *workshop = self->pursuit->workshop;
    if (self->recipe == NULL)
        self->recipe = vercd_version_recipe(self->meta, self->version, VERCD_FETCH, error);
    VercdAsker asker = vercd_job_asker(self->mandate);
    VercdHex key;
    if (self->recipe == NULL ||
        !vercd_plan_permit(workshop, self->version, self->recipe, &asker, error) ||
        !vercd_recipe_build_key(self->meta, self->recipe, &key, error))
        return false;
    VercdBuild build = {workshop, self->job, self->mandate,       self->recipe,
                        NULL,     key.text,  self->pursuit->slots};
    g_autoptr(json_t) result = find(self, VERCD_TABLE_RESULTS, key.text);
    if (result != NULL)
        return vercd_build_reuse(&build, result, error);
    g_autoptr(json_t) claim = find(self, VERCD_TABLE_CLAIMS, key.text);
    return claim ? follow(self, claim, error) : execute(self, &build, error);
}

static bool take_step(State *self, unsigned pending, GError **error)
{
    if (!vercd_job_resume(self->job))
        return vercd_fail(error, VERCD_ERROR_CANCELLED, "it was stopped");
    if (vercd_json_is(self->version, "state", "building")) {
        g_autoptr(json_t) claim =
            find(self, VERCD_TABLE_CLAIMS, vercd_json_text(self->version, "key"));
        if (claim == NULL)
            vercd_job_sleep(self->job, FOLLOW_OWN_SECONDS);
        return claim == NULL || follow(self, claim, error);
    }
    if (pending == 0)
        return advance(self, error);
    vercd_job_set_phase(self->job, "waiting", "waiting for %s",
                        vercd_format_count(pending, "input").text);
    vercd_job_sleep(self->job, LONG_SLEEP);
    return true;
}

bool vercd_pursue(const VercdPursuit *pursuit, GError **error)
{
    g_auto(State) self = {pursuit, pursuit->workshop->meta, pursuit->job};
    const char *ref = vercd_job_version(self.job);
    g_autoptr(GError) problem = NULL;
    for (;;) {
        uint64_t seen = vercd_meta_tip(self.meta).number;
        json_decref(self.version);
        json_decref(self.mandate);
        self.mandate = vercd_job_mandate(self.job);
        self.version = vercd_version_get(self.meta, ref, error);
        /* What the log says comes before what the last step met on its way. */
        copy_rest_of_log(&self);
        if (self.version == NULL || vercd_version_is_built(self.version))
            return self.version != NULL;
        if (vercd_version_has_ended(self.version) &&
            vercd_json_int(self.version, "ended") != vercd_json_int(self.mandate, "retry"))
            return vercd_version_fail_ended(self.version, error);
        if (problem != NULL) {
            if (!vercd_error_is(problem, VERCD_ERROR_REFUSED) &&
                !vercd_error_is(problem, VERCD_ERROR_UNTRUSTED))
                g_prefix_error(&problem, "%s was not built: ", ref);
            return vercd_propagate(error, &problem);
        }
        unsigned pending = 0;
        if (!vercd_job_check_inputs(self.job, &pending, error))
            return false;
        /* To be overtaken by something that was committed meanwhile only calls for another look. */
        take_step(&self, pending, &problem);
        if ((vercd_error_is(problem, VERCD_ERROR_CONFLICT) ||
             vercd_error_is(problem, VERCD_ERROR_CANCELLED)) &&
            vercd_meta_tip(self.meta).number > seen)
            g_clear_error(&problem);
    }
}
