#include "builders/dispatch.h"

#include "base/sync.h"
#include "base/text.h"
#include "builders/heartbeat.h"
#include "builders/items.h"

/* The engine is asked less often as the wait grows, between these bounds. */
#define LEAST_SECONDS 1
#define MOST_SECONDS 30
#define STEP_SECONDS 0.5
#define QUOTED_BYTES 1500

typedef struct {
    unsigned share;
    char *name;
    char *news; /* what was last said of it */
    uint64_t copied;
} Part;

struct VercdDispatch {
    VercdExecutor *executor;
    VercdMeta *meta;
    json_t *ticket, *recipe;
    VercdJournal *journal;
    GArray *parts;
    GPtrArray *items; /* NULL unless they are shared out */
    bool has_looked, has_submitted;
    double started, reached, next_look; /* reached: when the engine last answered */
    VercdDispatchState state;
};

static void clear_part(void *data)
{
    g_free(((Part *)data)->name);
    g_free(((Part *)data)->news);
}

static Part *part_at(const VercdDispatch *self, guint index)
{
    return &g_array_index(self->parts, Part, index);
}

static void add_part(VercdDispatch *self, unsigned share)
{
    Part part = {share, g_strdup_printf("%s-%u", vercd_json_text(self->ticket, "name"), share)};
    g_array_append_val(self->parts, part);
}

static bool has_items_left(const VercdDispatch *self, unsigned share)
{
    for (guint at = share; at < self->items->len; at += self->executor->jobs)
        if (!vercd_items_is_done(self->meta, self->items->pdata[at]))
            return true;
    return false;
}

/* Only the shares that have something to run get a job. */
static bool deal_items(VercdDispatch *self, GError **error)
{
    self->items = vercd_items_list(self->meta, self->recipe, error);
    vercd_json_set_int(self->ticket, "shares", self->executor->jobs);
    for (unsigned share = 0; self->items != NULL && share < self->executor->jobs; share++)
        if (has_items_left(self, share))
            add_part(self, share);
    return self->items != NULL;
}

VercdDispatch *vercd_dispatch_new(VercdExecutor *executor, json_t *ticket, json_t *recipe,
                                  const char *purpose, VercdJournal *journal, GError **error)
{
    g_autoptr(VercdDispatch) self = g_new(VercdDispatch, 1);
    *self = (VercdDispatch){executor,
                            executor->workshop->meta,
                            ticket,
                            json_incref(recipe),
                            journal,
                            g_array_new(FALSE, FALSE, sizeof(Part)),
                            .started = vercd_now(),
                            .state.detail = "submitting it"};
    g_array_set_clear_func(self->parts, clear_part);
    bool is_shared = vercd_json_is(ticket, "task", "build") && json_object_get(recipe, "each");
    g_autoptr(json_t) identity =
        json_pack("[sssi]", vercd_json_text(ticket, "store_id"), vercd_json_text(ticket, "recipe"),
                  purpose, is_shared ? executor->jobs : 0);
    json_object_set_new(ticket, "name",
                        json_sprintf("vercd-%.20s", vercd_json_digest(identity).text));
    if (is_shared && !deal_items(self, error))
        return NULL;
    if (self->parts->len == 0)
        add_part(self, 0);
    return g_steal_pointer(&self);
}

void vercd_dispatch_free(VercdDispatch *self)
{
    vercd_executor_free(self->executor);
    json_decref(self->ticket);
    json_decref(self->recipe);
    g_array_unref(self->parts);
    g_clear_pointer(&self->items, g_ptr_array_unref);
    g_free(self);
}

static bool is_shared(const VercdDispatch *self)
{
    return json_object_get(self->ticket, "shares") != NULL;
}

static json_t *look(const VercdDispatch *self, GError **error)
{
    g_autofree const char **names = g_new0(const char *, self->parts->len + 1);
    for (guint i = 0; i < self->parts->len; i++)
        names[i] = part_at(self, i)->name;
    return self->executor->engine->look(self->executor, names, error);
}

static bool has_ended(const json_t *job)
{
    return vercd_json_is(job, "state", "done") || vercd_json_is(job, "state", "failed");
}

/* A job that has ended is from an earlier try, and makes way. */
static bool submit_missing(VercdDispatch *self, const json_t *jobs, GError **error)
{
    const VercdEngine *engine = self->executor->engine;
    for (guint i = 0; i < self->parts->len; i++) {
        const Part *part = part_at(self, i);
        const json_t *job = json_object_get(jobs, part->name);
        if (job != NULL && !has_ended(job))
            continue;
        g_autoptr(json_t) ticket = json_deep_copy(self->ticket);
        if (is_shared(self)) {
            vercd_json_set_int(ticket, "share", part->share);
            vercd_heartbeat_remove(self->meta, vercd_ticket_beat(ticket, part->share).text);
        }
        if ((job != NULL && !engine->remove(self->executor, job, error)) ||
            !engine->submit(self->executor, &(VercdOrder){part->name, self->recipe, ticket},
                            error)) {
            g_prefix_error(error, "cannot submit it to %s: ", engine->title);
            return false;
        }
    }
    self->has_submitted = true;
    return true;
}

static bool fail_as_job(const VercdDispatch *self, const Part *part, const json_t *job,
                        GError **error)
{
    const VercdEngine *engine = self->executor->engine;
    if (job == NULL)
        return vercd_fail(error, VERCD_ERROR_FAILED, "its %s job %s was removed; ask for it again",
                          engine->title, part->name);
    g_autoptr(GBytes) output = engine->output(self->executor, job);
    g_autofree char *text = g_strstrip(output ? vercd_text_of(output) : g_strdup(""));
    size_t length = strlen(text);
    /* So that no ticket is left behind. */
    engine->remove(self->executor, job, NULL);
    return vercd_fail(error, VERCD_ERROR_FAILED, "its %s job %s failed (%s)%s%s", engine->title,
                      vercd_json_text(job, "id"), vercd_json_text(job, "reason"),
                      length > 0 ? ":\n" : "", text + length - MIN(length, QUOTED_BYTES));
}

static void tell(VercdDispatch *self, Part *part, const json_t *job)
{
    bool is_pending = vercd_json_is(job, "state", "pending");
    g_autofree char *news = g_strdup_printf(
        "%s job %s is %s%s", self->executor->engine->title, vercd_json_text(job, "id"),
        is_pending ? "pending: " : "running on ", vercd_json_text(job, "reason"));
    if (g_strcmp0(news, part->news) != 0 && self->journal != NULL)
        vercd_journal_say(self->journal, "%s", news);
    g_free(part->news);
    part->news = g_steal_pointer(&news);
}

/* An engine forgets a job a while after its end, perhaps before it is asked again; then only the
 * store can tell. A build that is not shared shows in its version, which the caller looks at. */
static bool left_its_result(const VercdDispatch *self, const Part *part)
{
    if (is_shared(self))
        return !has_items_left(self, part->share);
    g_auto(VercdBeat) beat = {0};
    return vercd_heartbeat_read(self->meta, vercd_ticket_beat(self->ticket, 0).text, &beat, NULL) &&
           beat.verdict != NULL;
}

/* A pending job is the one to show, since its reason may call for action. */
static bool review(VercdDispatch *self, const json_t *jobs, GError **error)
{
    VercdDispatchState state = {.is_over = true, .detail = "its jobs have ended"};
    bool has_pending = false;
    self->state = state;
    for (guint i = 0; i < self->parts->len; i++) {
        Part *part = part_at(self, i);
        const json_t *job = json_object_get(jobs, part->name);
        if (vercd_json_is(job, "state", "done") ||
            (job == NULL && (g_strcmp0(part->news, "") == 0 || left_its_result(self, part)))) {
            g_free(part->news);
            part->news = g_strdup("");
            continue;
        }
        if (job == NULL || vercd_json_is(job, "state", "failed"))
            return fail_as_job(self, part, job, error);
        tell(self, part, job);
        state.detail = has_pending ? state.detail : part->news;
        state.is_over = false;
        state.is_running |= vercd_json_is(job, "state", "running");
        has_pending |= vercd_json_is(job, "state", "pending");
    }
    self->state = state;
    return true;
}

static bool consult_engine(VercdDispatch *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) jobs = look(self, &problem);
    double now = vercd_now();
    self->next_look = now + CLAMP((now - self->started) / 10, LEAST_SECONDS, MOST_SECONDS);
    if (jobs == NULL && self->has_submitted &&
        now - self->reached < self->executor->workshop->claim_timeout + MOST_SECONDS)
        return true;
    if (jobs == NULL)
        return vercd_fail(error, VERCD_ERROR_FAILED, "cannot ask %s: %s",
                          self->executor->engine->title, problem->message);
    self->reached = now;
    /* After the look, so that the catalog has whatever an ended job did. */
    uint64_t before = vercd_meta_tip(self->meta).number;
    if (!vercd_meta_catch_up(self->meta, &problem))
        return (self->has_submitted && vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE)) ||
               vercd_propagate(error, &problem);
    if (self->has_submitted)
        return review(self, jobs, error);
    bool may_be_needless = !self->has_looked && vercd_meta_tip(self->meta).number > before;
    self->has_looked = true;
    self->next_look = 0;
    return may_be_needless || submit_missing(self, jobs, error);
}

bool vercd_dispatch_step(VercdDispatch *self, VercdDispatchState *state, GError **error)
{
    if (vercd_now() < self->next_look)
        vercd_meta_catch_up(self->meta, NULL);
    else if (!consult_engine(self, error))
        return false;
    if (self->state.is_running)
        vercd_dispatch_copy_logs(self);
    *state = self->state;
    return true;
}

bool vercd_dispatch_copy_logs(VercdDispatch *self)
{
    bool has_beats = is_shared(self) || vercd_json_is(self->ticket, "task", "validate");
    for (guint i = 0; has_beats && self->has_submitted && i < self->parts->len; i++) {
        Part *part = part_at(self, i);
        g_auto(VercdBeat) beat = {0};
        if (!vercd_heartbeat_read(self->meta, vercd_ticket_beat(self->ticket, part->share).text,
                                  &beat, NULL))
            break;
        /* The job was started again. */
        if (beat.count > 0 && beat.log_size < part->copied)
            part->copied = 0;
        vercd_beat_copy_log(&beat, &part->copied, self->journal);
    }
    return is_shared(self);
}

void vercd_dispatch_withdraw(VercdDispatch *self, bool all)
{
    g_autoptr(json_t) jobs = look(self, NULL);
    const char *name = NULL;
    json_t *job = NULL;
    json_object_foreach (jobs, name, job)
        if (all ? !has_ended(job) : vercd_json_is(job, "state", "pending"))
            self->executor->engine->remove(self->executor, job, NULL);
}

static bool take_verdict(VercdDispatch *self, char **verdict, GError **error)
{
    VercdHex id = vercd_ticket_beat(self->ticket, 0);
    g_auto(VercdBeat) beat = {0};
    if (!vercd_heartbeat_read(self->meta, id.text, &beat, error))
        return false;
    if (self->journal != NULL)
        vercd_beat_copy_log(&beat, &part_at(self, 0)->copied, self->journal);
    vercd_heartbeat_remove(self->meta, id.text);
    if (verdict == NULL)
        return true;
    *verdict = g_steal_pointer(&beat.verdict);
    return *verdict != NULL ||
           vercd_fail(error, VERCD_ERROR_FAILED,
                      "its job could not write its result to the store; ask for it again");
}

bool vercd_dispatch_run(VercdExecutor *executor, const char *task, const json_t *version,
                        json_t *recipe, const json_t *terms, VercdJournal *journal,
                        VercdProgress *progress, char **verdict, GError **error)
{
    g_autoptr(VercdExecutor) taken = executor;
    json_t *ticket = vercd_executor_ticket(executor, task, version, recipe, terms, error);
    g_autoptr(VercdDispatch) self =
        ticket ? vercd_dispatch_new(g_steal_pointer(&taken), ticket, recipe,
                                    vercd_random_hex().text, journal, error)
               : NULL;
    if (self == NULL)
        return false;
    for (VercdDispatchState job = {0}; vercd_dispatch_step(self, &job, error);
         vercd_sleep(STEP_SECONDS)) {
        if (job.is_over)
            return take_verdict(self, verdict, error);
        vercd_progress_detail(progress, job.detail);
        if (!vercd_progress_add(progress, 0, error))
            break;
    }
    vercd_dispatch_withdraw(self, true);
    return false;
}
