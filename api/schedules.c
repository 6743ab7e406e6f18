#include "api/schedules.h"

#include "api/schedule_run.h"
#include "meta/ref.h"

#include <inttypes.h>

#define TICK_SECONDS 1
#define LOOK_SECONDS 0.1
/* A run that starts later than this after its time is catching up. */
#define LATE_SECONDS 60

/* All of it is under the lock, but that a run's thread has `run` to itself. */
typedef struct {
    VercdSchedules *all;
    json_t *schedule;
    VercdCron *cron;
    char *problem; /* why it cannot run; or NULL */
    json_t *given; /* the variables of its `add` and `run` commands, which are never saved */
    bool is_running, is_leaving;
    /* The rest is of the last run, and NULL before the first. */
    json_t *run, *news; /* for whoever waits: {"notes", "task", "result"} */
    VercdProgress *progress;
    pthread_t thread;
} Entry;

struct VercdSchedules {
    VercdDaemon *daemon;
    VercdTicker *ticker;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    GTree *entries;   /* lock; by name */
    json_t *adding;   /* lock; by name */
    bool is_stopping; /* lock */
};

static const char *name_of(const Entry *entry)
{
    return vercd_json_text(entry->schedule, "name");
}

/* The thread needs the lock no more once the entry is not running. */
static void forget_run(Entry *entry)
{
    if (entry->progress != NULL)
        pthread_join(entry->thread, NULL);
    g_clear_pointer(&entry->progress, vercd_progress_free);
    g_clear_pointer(&entry->run, json_decref);
    g_clear_pointer(&entry->news, json_decref);
}

static void free_entry(void *data)
{
    Entry *entry = data;
    forget_run(entry);
    g_clear_pointer(&entry->cron, vercd_cron_free);
    json_decref(entry->schedule);
    json_decref(entry->given);
    g_free(entry->problem);
    g_free(entry);
}

/* A full disk must not keep a schedule from trying, or from raising its alarm. */
static void save(Entry *entry, const json_t *run)
{
    const VercdSettings *settings = entry->all->daemon->settings;
    g_autoptr(GError) problem = NULL;
    if (!vercd_schedule_save_run(settings, run, &problem) ||
        !vercd_schedule_save(settings, entry->schedule, &problem))
        g_warning("cannot record a run of the schedule %s: %s", name_of(entry), problem->message);
}

/* A run that was cut short at its time is made up for, but only once: it may be what ends daemons.
 */
static void record_end(Entry *entry, const json_t *run)
{
    if (vercd_json_is(run, "state", "interrupted") &&
        (vercd_json_is(run, "trigger", "time") || vercd_json_is(run, "trigger", "catch-up")))
        json_object_set_new(entry->schedule, "resume", json_true());
    if (vercd_json_is(run, "state", "passed")) {
        g_autoptr(json_t) good = json_object();
        vercd_json_copy(good, run, VERCD_KEYS("number", "commit", "inputs"));
        json_object_set_new(entry->schedule, "good", json_deep_copy(good));
    }
    save(entry, run);
}

static bool take_event(const json_t *event, void *data)
{
    Entry *entry = data;
    VERCD_LOCK(&entry->all->lock);
    if (json_object_get(event, "note") != NULL)
        json_array_append_new(json_object_get(entry->news, "notes"), json_deep_copy(event));
    else if (json_object_get(event, "task") != NULL)
        json_object_set_new(entry->news, "task", json_deep_copy(event));
    return true;
}

static void *perform(void *data)
{
    Entry *entry = data;
    VercdSchedules *self = entry->all;
    g_autoptr(json_t) schedule = NULL, env = NULL;
    {
        VERCD_LOCK(&self->lock);
        schedule = json_deep_copy(entry->schedule);
        env = vercd_schedule_environment(schedule, entry->given);
    }
    vercd_schedule_perform(self->daemon, schedule, env, entry->run, entry->progress);
    VERCD_LOCK(&self->lock);
    record_end(entry, entry->run);
    json_object_set_new(entry->news, "result", json_deep_copy(entry->run));
    entry->is_running = false;
    pthread_cond_broadcast(&self->ended);
    return NULL;
}

/* Call with the lock held. One run makes up for all the times that have passed. */
static void start_run(Entry *entry, const char *trigger)
{
    forget_run(entry);
    int64_t now = (int64_t)vercd_wall_time(), number = vercd_json_int(entry->schedule, "runs") + 1;
    if (vercd_json_int(entry->schedule, "due") <= now)
        vercd_json_set_int(entry->schedule, "due", vercd_cron_next(entry->cron, now));
    vercd_json_set_int(entry->schedule, "runs", number);
    json_object_del(entry->schedule, "resume");
    entry->run =
        json_pack("{ss sI ss sI ss}", "schedule", name_of(entry), "number", (json_int_t)number,
                  "trigger", trigger, "started", (json_int_t)now, "state", "running");
    save(entry, entry->run);
    entry->news = json_pack("{s[]}", "notes");
    entry->progress = vercd_progress_new(take_event, entry);
    entry->is_running = true;
    entry->thread = vercd_thread_start("schedule", perform, entry);
}

#define FOR_EACH_ENTRY(self, entry) \
    for (GTreeNode *node = g_tree_node_first((self)->entries); \
         node != NULL && ((entry) = g_tree_node_value(node)) != NULL; \
         node = g_tree_node_next(node))

static void tick(void *data)
{
    VercdSchedules *self = data;
    Entry *entry = NULL;
    VERCD_LOCK(&self->lock);
    FOR_EACH_ENTRY(self, entry)
    {
        if (self->is_stopping || entry->is_running || entry->is_leaving || entry->problem != NULL)
            continue;
        double late = vercd_wall_time() - vercd_json_number(entry->schedule, "due");
        if (late >= 0)
            start_run(entry, late > LATE_SECONDS ? "catch-up" : "time");
        else if (vercd_json_bool(entry->schedule, "resume"))
            start_run(entry, "resumed");
    }
}

/* Takes schedule. Without one, problem says why. */
static Entry *enter(VercdSchedules *self, const char *name, json_t *schedule, const GError *problem)
{
    Entry *entry = g_new(Entry, 1);
    g_autoptr(GError) mistake = NULL;
    *entry =
        (Entry){self, schedule ? schedule : json_pack("{ss}", "name", name),
                schedule ? vercd_schedule_cron(schedule, &mistake) : NULL, NULL, json_object()};
    const GError *cause = problem ? problem : mistake;
    if (cause != NULL)
        entry->problem =
            g_strdup_printf("%s; remove the schedule, and add it again", cause->message);
    else if (!vercd_json_is(schedule, "store", self->daemon->settings->store))
        entry->problem = g_strdup_printf("it is for the store %s, and runs only while the daemon "
                                         "serves that one",
                                         vercd_json_text(schedule, "store"));
    g_tree_insert(self->entries, g_strdup(name), entry);
    return entry;
}

static void load_entry(VercdSchedules *self, const char *name)
{
    const VercdSettings *settings = self->daemon->settings;
    g_autoptr(GError) problem = NULL;
    json_t *schedule = vercd_schedule_load(settings, name, &problem);
    Entry *entry = enter(self, name, schedule, problem);
    if (entry->cron == NULL)
        return;
    /* The clock may have been set back, or the zone's rules changed. */
    int64_t next = vercd_cron_next(entry->cron, (int64_t)vercd_wall_time());
    if (vercd_json_int(schedule, "due") > next)
        vercd_json_set_int(schedule, "due", next);
    g_autoptr(json_t) last =
        vercd_schedule_load_run(settings, name, vercd_json_int(schedule, "runs"));
    if (vercd_json_is(last, "state", "running")) {
        vercd_json_set_string(last, "state", "interrupted");
        record_end(entry, last);
    }
}

static int compare_names(gconstpointer a, gconstpointer b, void *unused)
{
    return strcmp(a, b);
}

VercdSchedules *vercd_schedules_new(VercdDaemon *daemon)
{
    VercdSchedules *self = g_new(VercdSchedules, 1);
    *self = (VercdSchedules){daemon,
                             NULL,
                             PTHREAD_MUTEX_INITIALIZER,
                             PTHREAD_COND_INITIALIZER,
                             g_tree_new_full(compare_names, NULL, g_free, free_entry),
                             json_object()};
    g_autoptr(GPtrArray) names = vercd_schedule_names(daemon->settings);
    for (guint i = 0; i < names->len; i++)
        if (vercd_name_check(names->pdata[i], NULL))
            load_entry(self, names->pdata[i]);
    self->ticker = vercd_ticker_new("schedules", TICK_SECONDS, tick, self);
    return self;
}

void vercd_schedules_stop(VercdSchedules *self)
{
    Entry *entry = NULL;
    VERCD_LOCK(&self->lock);
    self->is_stopping = true;
    FOR_EACH_ENTRY(self, entry)
    vercd_progress_set_cancelled(entry->progress, true);
}

void vercd_schedules_free(VercdSchedules *self)
{
    vercd_schedules_stop(self);
    vercd_ticker_free(self->ticker);
    g_tree_unref(self->entries);
    json_decref(self->adding);
    g_free(self);
}

/* Call with the lock held. */
static Entry *find(VercdSchedules *self, const char *name, GError **error)
{
    Entry *entry = g_tree_lookup(self->entries, name);
    if (entry == NULL || entry->is_leaving)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND,
                               "this home has no schedule '%s'; 'vercd schedule list' shows those "
                               "it has",
                               name);
    return entry;
}

static json_t *describe(const Entry *entry)
{
    g_autoptr(json_t) shown = json_object();
    vercd_json_copy(shown, entry->schedule,
                    VERCD_KEYS("name", "cron", "timezone", "repository", "branch", "checkout",
                               "folder", "refs", "reproduce", "on_failure", "due"));
    g_autofree char *next =
        entry->problem ? NULL : vercd_cron_format(entry->cron, vercd_json_int(shown, "due"));
    vercd_json_set_string(shown, "next", next);
    vercd_json_set_string(shown, "problem", entry->problem);
    json_object_set_new(shown, "last",
                        vercd_schedule_load_run(entry->all->daemon->settings, name_of(entry),
                                                vercd_json_int(entry->schedule, "runs")));
    return json_deep_copy(shown);
}

static void remember_variables(Entry *entry, const VercdCall *call)
{
    json_object_update_new(entry->given, json_deep_copy(json_object_get(call->arguments, "env")));
}

static bool reserve(VercdSchedules *self, const char *name, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (!vercd_name_check(name, &problem))
        return vercd_fail(error, VERCD_ERROR_USAGE, "%s", problem->message);
    if (vercd_artifact_parts(name) > 0)
        return vercd_fail(error, VERCD_ERROR_USAGE,
                          "'%s' is a kind of artifact; give the schedule another name", name);
    VERCD_LOCK(&self->lock);
    if (g_tree_lookup(self->entries, name) != NULL || json_object_get(self->adding, name) != NULL)
        return vercd_fail(error, VERCD_ERROR_EXISTS,
                          "there is a schedule '%s' already; choose another name, or first run "
                          "'vercd schedule remove %s'",
                          name, name);
    json_object_set_new(self->adding, name, json_true());
    return true;
}

json_t *vercd_schedules_add(VercdSchedules *self, const VercdCall *call, GError **error)
{
    const char *name = vercd_json_text(call->arguments, "name");
    if (!reserve(self, name, error))
        return NULL;
    g_autoptr(json_t) schedule = vercd_schedule_define(call, error);
    bool saved = schedule != NULL && vercd_schedule_save(self->daemon->settings, schedule, error);
    if (!saved)
        vercd_schedule_erase(self->daemon->settings, name, NULL);
    VERCD_LOCK(&self->lock);
    json_object_del(self->adding, name);
    if (!saved)
        return NULL;
    Entry *entry = enter(self, name, g_steal_pointer(&schedule), NULL);
    remember_variables(entry, call);
    return describe(entry);
}

bool vercd_schedules_remove(VercdSchedules *self, const VercdCall *call, GError **error)
{
    const char *name = vercd_json_text(call->arguments, "name");
    VERCD_LOCK(&self->lock);
    Entry *entry = find(self, name, error);
    if (entry == NULL)
        return false;
    entry->is_leaving = true;
    vercd_progress_set_cancelled(entry->progress, true);
    while (entry->is_running)
        pthread_cond_wait(&self->ended, &self->lock);
    entry->is_leaving = false;
    return vercd_schedule_erase(self->daemon->settings, name, error) &&
           g_tree_remove(self->entries, name);
}

/* Returns the run's news, and in *begun its record. */
static json_t *run_now(VercdSchedules *self, const VercdCall *call, json_t **begun, GError **error)
{
    const char *name = vercd_json_text(call->arguments, "name");
    VERCD_LOCK(&self->lock);
    Entry *entry = find(self, name, error);
    if (entry == NULL)
        return NULL;
    if (entry->problem != NULL || self->is_stopping)
        return vercd_fail_null(error, VERCD_ERROR_FAILED, "the schedule %s cannot run: %s", name,
                               entry->problem ? entry->problem : "the daemon is stopping");
    remember_variables(entry, call);
    if (entry->is_running)
        return vercd_fail_null(error, VERCD_ERROR_CONFLICT,
                               "run %" PRId64 " of %s is still under way, and runs never overlap; "
                               "'vercd history %s' shows how far it is",
                               vercd_json_int(entry->schedule, "runs"), name, name);
    start_run(entry, "command");
    *begun = json_deep_copy(entry->run);
    return json_incref(entry->news);
}

static json_t *await_news(VercdSchedules *self, json_t *news)
{
    VERCD_LOCK(&self->lock);
    if (json_object_get(news, "result") == NULL)
        vercd_wait_until(&self->ended, &self->lock, vercd_now() + LOOK_SECONDS);
    json_t *taken = json_deep_copy(news);
    json_array_clear(json_object_get(news, "notes"));
    return taken;
}

json_t *vercd_schedules_run(VercdSchedules *self, const VercdCall *call, GError **error)
{
    g_autoptr(json_t) begun = NULL, news = run_now(self, call, &begun, error);
    if (news == NULL || vercd_json_bool(call->arguments, "detach"))
        return g_steal_pointer(&begun);
    do {
        g_autoptr(json_t) fresh = await_news(self, news);
        size_t index = 0;
        json_t *note = NULL, *task = json_object_get(fresh, "task");
        json_array_foreach (json_object_get(fresh, "notes"), index, note)
            vercd_progress_note(call->progress, "%s", vercd_json_text(note, "note"));
        if (json_object_get(fresh, "result") != NULL)
            return json_incref(json_object_get(fresh, "result"));
        vercd_progress_begin(call->progress, 0, "", "%s", vercd_json_text(task, "task"));
        vercd_progress_detail(call->progress, vercd_json_text(task, "detail"));
    } while (vercd_progress_add(call->progress, 0, error));
    return NULL;
}

json_t *vercd_schedules_list(VercdSchedules *self)
{
    json_t *list = json_array();
    Entry *entry = NULL;
    VERCD_LOCK(&self->lock);
    FOR_EACH_ENTRY(self, entry)
    json_array_append_new(list, describe(entry));
    return list;
}

json_t *vercd_schedules_runs(VercdSchedules *self, const char *name, size_t limit, GError **error)
{
    Entry *entry = NULL;
    VERCD_LOCK(&self->lock);
    if (name != NULL && find(self, name, error) == NULL)
        return NULL;
    json_t *runs = json_array();
    FOR_EACH_ENTRY(self, entry)
    {
        if (name != NULL && strcmp(name, name_of(entry)) != 0)
            continue;
        int64_t last = vercd_json_int(entry->schedule, "runs");
        for (int64_t back = MIN((int64_t)MIN(limit, VERCD_RUNS_KEPT), last); back-- > 0;) {
            json_t *run =
                vercd_schedule_load_run(self->daemon->settings, name_of(entry), last - back);
            if (run != NULL)
                json_array_append_new(runs, run);
        }
    }
    vercd_json_sort_by(runs, "started");
    return runs;
}
