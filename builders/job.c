#include "builders/job.h"

#include "base/sync.h"
#include "base/text.h"
#include "meta/version.h"

#define LAST_LINE_LIMIT 200

struct VercdJob {
    char *version, *log_path;
    VercdProgress *progress;
    pthread_mutex_t lock; /* guards the rest; an input's is taken before its dependant's */
    pthread_cond_t changed;
    VercdJournal *journal;
    json_t *mandate, *status;
    double phase_started;
    GPtrArray *dependants;
    unsigned pending;
    GError *input_error, *error;
    bool poked, ended;
    _Atomic bool cancelled;
};

/* Shows how far hashing and storing have come. */
static bool note_progress(const json_t *event, void *data)
{
    VercdJob *self = data;
    int64_t total = vercd_json_int(event, "total");
    if (*vercd_json_text(event, "task") == '\0')
        return true;
    g_autofree char *detail =
        total > 0 ? g_strdup_printf("%s, %d%%", vercd_json_text(event, "task"),
                                    (int)(100 * vercd_json_int(event, "done") / total))
                  : g_strdup(vercd_json_text(event, "task"));
    detail[0] = g_ascii_tolower(detail[0]);
    vercd_job_set(self, "detail", detail);
    return true;
}

VercdJob *vercd_job_new(const VercdWorkshop *workshop, const json_t *version)
{
    VercdJob *self = g_atomic_rc_box_new(VercdJob);
    char *log_path = vercd_journal_path(workshop, version);
    *self = (VercdJob){g_strdup(vercd_json_text(version, "ref")),
                       log_path,
                       vercd_progress_new(note_progress, self),
                       PTHREAD_MUTEX_INITIALIZER,
                       PTHREAD_COND_INITIALIZER,
                       vercd_journal_new(log_path),
                       json_pack("{sb}", "no_build", true),
                       json_pack("{ss ss}", "phase", "waiting", "detail", "starting"),
                       vercd_now(),
                       g_ptr_array_new_with_free_func((GDestroyNotify)vercd_job_unref)};
    return self;
}

VercdJob *vercd_job_ref(VercdJob *self)
{
    return g_atomic_rc_box_acquire(self);
}

static void clear_job(void *data)
{
    VercdJob *self = data;
    g_clear_pointer(&self->journal, vercd_journal_free);
    vercd_progress_free(self->progress);
    json_decref(self->mandate);
    json_decref(self->status);
    g_ptr_array_unref(self->dependants);
    g_clear_error(&self->input_error);
    g_clear_error(&self->error);
    g_free(self->version);
    g_free(self->log_path);
}

void vercd_job_unref(VercdJob *self)
{
    g_atomic_rc_box_release_full(self, clear_job);
}

const char *vercd_job_version(const VercdJob *self)
{
    return self->version;
}

const char *vercd_job_log_path(const VercdJob *self)
{
    return self->log_path;
}

VercdJournal *vercd_job_journal(VercdJob *self)
{
    return self->journal;
}

VercdProgress *vercd_job_progress(VercdJob *self)
{
    return self->progress;
}

void vercd_job_add_asker(VercdJob *self, const VercdAsker *asker, const json_t *version)
{
    VERCD_LOCK(&self->lock);
    bool may_build = asker->env != NULL || !asker->no_build;
    if (json_object_get(self->mandate, "who") == NULL ||
        (may_build && vercd_json_bool(self->mandate, "no_build")))
        vercd_json_set_string(self->mandate, "who", asker->who);
    if (may_build)
        json_object_del(self->mandate, "no_build");
    if (may_build && asker->trust_store)
        json_object_set_new(self->mandate, "trust_store", json_true());
    if (asker->env != NULL)
        json_object_set_new(self->mandate, "env", json_deep_copy(asker->env));
    if (asker->retry && vercd_version_has_ended(version))
        vercd_json_set_int(self->mandate, "retry", vercd_json_int(version, "ended"));
}

json_t *vercd_job_mandate(VercdJob *self)
{
    VERCD_LOCK(&self->lock);
    return json_deep_copy(self->mandate);
}

VercdAsker vercd_job_asker(const json_t *mandate)
{
    return (VercdAsker){vercd_json_text(mandate, "who"), json_object_get(mandate, "env"),
                        vercd_json_bool(mandate, "no_build"),
                        vercd_json_bool(mandate, "trust_store")};
}

/* Call with input's lock held. */
static void pass_on_ending(VercdJob *input, VercdJob *dependant)
{
    VERCD_LOCK(&dependant->lock);
    dependant->pending--;
    if (input->error != NULL && dependant->input_error == NULL)
        dependant->input_error =
            g_error_copy(input->input_error ? input->input_error : input->error);
    dependant->poked = true;
    pthread_cond_broadcast(&dependant->changed);
}

void vercd_job_add_input(VercdJob *self, VercdJob *input)
{
    VERCD_LOCK(&input->lock);
    {
        VERCD_LOCK(&self->lock);
        self->pending++;
    }
    if (input->ended)
        pass_on_ending(input, self);
    else
        g_ptr_array_add(input->dependants, vercd_job_ref(self));
}

bool vercd_job_check_inputs(VercdJob *self, unsigned *pending, GError **error)
{
    VERCD_LOCK(&self->lock);
    *pending = self->pending;
    return self->input_error == NULL ||
           vercd_fail(error, self->input_error->code, "%s needs an input that cannot be had: %s",
                      self->version, self->input_error->message);
}

void vercd_job_sleep(VercdJob *self, double seconds)
{
    VERCD_LOCK(&self->lock);
    double deadline = vercd_now() + seconds;
    while (!self->poked && vercd_wait_until(&self->changed, &self->lock, deadline))
        continue;
    self->poked = false;
}

void vercd_job_poke(VercdJob *self)
{
    VERCD_LOCK(&self->lock);
    self->poked = true;
    pthread_cond_broadcast(&self->changed);
}

void vercd_job_interrupt(VercdJob *self)
{
    vercd_progress_set_cancelled(self->progress, true);
    vercd_job_poke(self);
}

void vercd_job_cancel(VercdJob *self)
{
    self->cancelled = true;
    vercd_job_interrupt(self);
}

bool vercd_job_resume(VercdJob *self)
{
    vercd_progress_set_cancelled(self->progress, false);
    return !self->cancelled;
}

void vercd_job_set_phase(VercdJob *self, const char *phase, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *detail = g_strdup_vprintf(format, args);
    va_end(args);
    vercd_progress_begin(self->progress, 0, "", "%s", "");
    VERCD_LOCK(&self->lock);
    if (!vercd_json_is(self->status, "phase", phase))
        self->phase_started = vercd_now();
    vercd_json_set_string(self->status, "phase", phase);
    vercd_json_set_string(self->status, "detail", detail);
}

void vercd_job_set(VercdJob *self, const char *key, const char *value)
{
    VERCD_LOCK(&self->lock);
    vercd_json_set_string(self->status, key, value);
}

static char *last_line(VercdJournal *journal)
{
    g_autoptr(GBytes) tail = vercd_journal_tail(journal, LAST_LINE_LIMIT, &(uint64_t){0});
    g_autofree char *text = g_strchomp(vercd_text_of(tail));
    const char *line = strrchr(g_strdelimit(text, "\r", '\n'), '\n');
    return g_strdup(line ? line + 1 : text);
}

json_t *vercd_job_status(VercdJob *self)
{
    VERCD_LOCK(&self->lock);
    json_t *status = json_deep_copy(self->status);
    g_autofree char *output = self->journal ? last_line(self->journal) : NULL;
    vercd_json_set_string(status, "ref", self->version);
    vercd_json_set_string(status, "asked_by", vercd_json_text(self->mandate, "who"));
    vercd_json_set_string(status, "output", output);
    json_object_set_new(status, "seconds", json_real(vercd_now() - self->phase_started));
    return status;
}

void vercd_job_end(VercdJob *self, GError *error)
{
    VERCD_LOCK(&self->lock);
    self->error = error;
    self->ended = true;
    g_clear_pointer(&self->journal, vercd_journal_free);
    for (guint i = 0; i < self->dependants->len; i++)
        pass_on_ending(self, self->dependants->pdata[i]);
    g_ptr_array_set_size(self->dependants, 0);
    pthread_cond_broadcast(&self->changed);
}

bool vercd_job_wait(VercdJob *self, double seconds)
{
    VERCD_LOCK(&self->lock);
    double deadline = vercd_now() + seconds;
    while (!self->ended && seconds > 0 && vercd_wait_until(&self->changed, &self->lock, deadline))
        continue;
    return self->ended;
}

bool vercd_job_check(VercdJob *self, GError **error)
{
    VERCD_LOCK(&self->lock);
    return vercd_check_kept(self->error, error);
}
