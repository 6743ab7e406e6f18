#include "builders/each.h"

#include "base/sync.h"
#include "base/text.h"
#include "builders/items.h"
#include "builders/output.h"
#include "meta/publish.h"

/* Finished runs are stored once there are this many, or this much. */
#define BATCH_RUNS 256
#define BATCH_BYTES VERCD_GIB
/* Or once the first has waited a tenth of the time so far, within these bounds: a crash then loses
 * little, and slow runs do not each make an entry in the log. */
#define BATCH_LEAST_SECONDS 10
#define BATCH_MOST_SECONDS 1800
#define LOOK_SECONDS 0.5
#define MOST_AT_ONCE 4096
#define REPEATED_BYTES 2048

typedef struct Each Each;

typedef struct {
    VercdRun run; /* first, so that its hook finds the rest */
    Each *each;
    VercdEachItem *item;
    char *label;
    VercdSlot *slot; /* NULL for the one in the caller's */
    uint64_t echoed; /* how much of its journal is in the whole's */
    GError *error;
} Task;

struct Each {
    VercdRun *whole;
    VercdMeta *meta;
    VercdSlots *slots;
    VercdHeartbeat *heartbeat; /* or NULL */
    VercdWork *work;
    GQueue waiting;   /* of VercdEachItem */
    VercdSlot *asked; /* for the next of them */
    unsigned total, running, finished;
    bool is_own_slot_busy;
    GPtrArray *batch; /* of Task: finished, and not yet stored */
    uint64_t batch_bytes;
    double started, batch_due;
    Task *failed; /* the first that did */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GQueue ended; /* lock; of Task */
    bool woken;   /* lock */
};

static void free_task(void *data)
{
    Task *task = data;
    vercd_progress_free(task->run.progress);
    vercd_run_clear(&task->run);
    g_clear_error(&task->error);
    g_free(task->label);
    g_free(task);
}

static void clear_each(Each *self)
{
    vercd_work_free(self->work);
    g_queue_clear(&self->waiting);
    g_ptr_array_unref(self->batch);
    g_clear_pointer(&self->failed, free_task);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Each, clear_each)

static void wake(void *data)
{
    Each *self = data;
    VERCD_LOCK(&self->lock);
    self->woken = true;
    pthread_cond_signal(&self->changed);
}

static void echo_lines(VercdRun *run)
{
    Task *task = (Task *)run;
    vercd_run_echo(run->journal, &task->echoed, task->label, false, task->each->whole->journal);
}

static bool is_wanted(const json_t *event, void *whole)
{
    return vercd_progress_add(whole, 0, NULL);
}

static bool run_item(Task *task, GError **error)
{
    const VercdRun *whole = task->each->whole;
    VercdRun *run = &task->run;
    g_autoptr(json_t) terms = json_deep_copy(whole->bench->terms);
    if (task->slot != NULL)
        vercd_slot_grant(task->slot, terms);
    run->bench = vercd_bench_new(whole->bench->workshop, whole->bench->recipe, terms, error);
    if (run->bench == NULL)
        return false;
    run->bench->item = task->item->name;
    run->bench->lender = whole->bench;
    run->journal = vercd_bench_open_journal(run->bench);
    bool done = vercd_run_produce(run, error);
    vercd_run_echo(run->journal, &task->echoed, task->label, true, whole->journal);
    vercd_bench_trim(run->bench);
    return done;
}

static void run_task(void *data)
{
    Task *task = data;
    Each *self = task->each;
    run_item(task, &task->error);
    VERCD_LOCK(&self->lock);
    g_queue_push_tail(&self->ended, task);
    self->woken = true;
    pthread_cond_signal(&self->changed);
}

static void start_next(Each *self, VercdSlot *slot)
{
    VercdEachItem *item = g_queue_pop_head(&self->waiting);
    Task *task = g_new(Task, 1);
    *task = (Task){{.report = json_object(),
                    .progress = vercd_progress_new(is_wanted, self->whole->progress),
                    .key = self->whole->key ? item->key.text : NULL,
                    .wrote = echo_lines},
                   self,
                   item,
                   g_strdelimit(vercd_printable(item->name), "\n\t", ' '),
                   slot};
    self->running++;
    self->is_own_slot_busy |= slot == NULL;
    vercd_work_push(self->work, run_task, task);
}

/* Further slots are asked for one at a time and given back after each run, so that other builds
 * get their turn. */
static bool start_what_fits(Each *self, GError **error)
{
    const VercdBench *bench = self->whole->bench;
    if (!self->is_own_slot_busy && self->waiting.length > 0)
        start_next(self, NULL);
    while (self->waiting.length > 0) {
        if (self->asked == NULL)
            self->asked =
                vercd_slots_ask(self->slots, bench->recipe, json_object_get(bench->terms, "tools"),
                                wake, self, error);
        if (self->asked == NULL || !vercd_slot_is_granted(self->asked))
            return self->asked != NULL;
        start_next(self, g_steal_pointer(&self->asked));
    }
    return true;
}

static Task *take_ended(Each *self, double seconds)
{
    VERCD_LOCK(&self->lock);
    if (!self->woken && seconds > 0)
        vercd_wait_until(&self->changed, &self->lock, vercd_now() + seconds);
    self->woken = false;
    return g_queue_pop_head(&self->ended);
}

static void add_to_report(json_t *total, const json_t *part)
{
    json_object_set_new(total, "cpu_seconds",
                        json_real(vercd_json_number(total, "cpu_seconds") +
                                  vercd_json_number(part, "cpu_seconds")));
    for (const char *const *key = VERCD_KEYS("attempts", "peak_memory", "exit_status"); *key; key++)
        vercd_json_set_int(total, *key,
                           MAX(vercd_json_int(total, *key), vercd_json_int(part, *key)));
}

/* Counts the bytes that are only on the bench. */
static uint64_t count_unstored(VercdNode *top, bool *has_any)
{
    g_autoptr(GPtrArray) nodes = vercd_node_flatten(top, NULL);
    uint64_t bytes = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const VercdNode *node = nodes->pdata[i];
        bool is_unstored = node->path != NULL && node->extents == NULL;
        bytes += is_unstored ? node->size : 0;
        *has_any |= is_unstored;
    }
    return bytes;
}

/* Takes task. */
static void settle(Each *self, Task *task)
{
    self->running--;
    self->is_own_slot_busy &= task->slot != NULL;
    g_clear_pointer(&task->slot, vercd_slot_free);
    add_to_report(self->whole->report, task->run.report);
    if (task->error != NULL) {
        vercd_run_shelve(&task->run, task->error);
        if (self->failed == NULL)
            self->failed = task;
        else
            free_task(task);
        return;
    }
    self->finished++;
    if (self->whole->key == NULL) {
        task->item->output = g_steal_pointer(&task->run.output);
        free_task(task);
        return;
    }
    double now = vercd_now();
    if (self->batch->len == 0)
        self->batch_due =
            now + CLAMP((now - self->started) / 10, BATCH_LEAST_SECONDS, BATCH_MOST_SECONDS);
    self->batch_bytes += count_unstored(task->run.output, &(bool){false});
    g_ptr_array_add(self->batch, task);
}

/* It takes no progress: what is finished is stored even though the build was aborted. */
static bool publish_batch(void *data, GError **error)
{
    Each *self = data;
    g_autoptr(VercdPublisher) publisher = vercd_publisher_new(self->meta, NULL);
    g_autoptr(json_t) kin = vercd_run_kin(self->whole), items = json_array();
    for (guint i = 0; i < self->batch->len; i++) {
        const Task *task = self->batch->pdata[i];
        if (!vercd_publisher_add(publisher, task->run.output, kin, "an output", error))
            return false;
        json_array_append_new(items, json_pack("{ss ss ss ss}", "op", "item", "version",
                                               vercd_json_text(self->whole->bench->recipe, "ref"),
                                               "key", task->item->key.text, "tree",
                                               vercd_hash_hex(task->run.output->id).text));
    }
    json_t *ops = vercd_publisher_finish(publisher, error);
    json_array_extend(ops, items);
    return ops != NULL && vercd_meta_commit(self->meta, ops, error);
}

static bool renew_batch(void *data, GError **error)
{
    const Each *self = data;
    for (guint i = 0; i < self->batch->len; i++)
        if (!vercd_run_read_output(self->batch->pdata[i], error))
            return false;
    return true;
}

static bool store_batch(Each *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (self->heartbeat != NULL)
        vercd_heartbeat_keep(self->heartbeat);
    vercd_run_persist(self->whole, publish_batch, renew_batch, self, &problem);
    for (guint i = 0; i < self->batch->len; i++) {
        Task *task = self->batch->pdata[i];
        if (problem != NULL) {
            vercd_run_shelve(&task->run, problem);
            continue;
        }
        vercd_remove_tree(task->run.bench->state, NULL);
        /* An output that the store had already was not given extents, and is recalled later. */
        bool was_known = false;
        count_unstored(task->run.output, &was_known);
        if (!was_known)
            task->item->output = g_steal_pointer(&task->run.output);
    }
    g_ptr_array_set_size(self->batch, 0);
    self->batch_bytes = 0;
    return problem == NULL || vercd_propagate(error, &problem);
}

static bool is_batch_due(const Each *self, bool is_last)
{
    return self->batch->len > 0 &&
           (is_last || self->batch->len >= BATCH_RUNS || self->batch_bytes >= BATCH_BYTES ||
            vercd_now() >= self->batch_due);
}

/* Other runs may have printed much since, so the log ends with the last words of this one. */
static bool fail_as_task(Each *self, GError **error)
{
    Task *task = self->failed;
    if (vercd_error_is(task->error, VERCD_ERROR_INVALID) && self->total > 1) {
        vercd_journal_say(self->whole->journal, "the item '%s' failed; its log ends:", task->label);
        uint64_t from = task->echoed - MIN(task->echoed, REPEATED_BYTES);
        vercd_run_echo(task->run.journal, &from, task->label, true, self->whole->journal);
    }
    g_prefix_error(&task->error, "item '%s': ", task->label);
    return vercd_propagate(error, &task->error);
}

/* After a failure no run is started, but those under way finish and are stored. */
static bool run_waiting(Each *self, GError **error)
{
    g_autoptr(GError) problem = NULL;
    self->total = self->waiting.length;
    do {
        if (problem != NULL || self->failed != NULL ||
            !vercd_progress_add(self->whole->progress, 0, &problem) ||
            !start_what_fits(self, &problem))
            g_queue_clear(&self->waiting);
        if (self->waiting.length == 0)
            g_clear_pointer(&self->asked, vercd_slot_free);
        g_autofree char *detail = g_strdup_printf("%u of %s run", self->finished,
                                                  vercd_format_count(self->total, "item").text);
        vercd_run_show(self->whole, detail);
        for (Task *task = take_ended(self, self->running > 0 ? LOOK_SECONDS : 0); task != NULL;
             task = take_ended(self, 0))
            settle(self, task);
        if (is_batch_due(self, self->running == 0 && self->waiting.length == 0))
            store_batch(self, problem ? NULL : &problem);
    } while (self->running > 0 || self->waiting.length > 0);
    if (problem != NULL)
        return vercd_propagate(error, &problem);
    return self->failed == NULL || fail_as_task(self, error);
}

/* Runs those of items that have no output. */
static bool run_items(VercdRun *whole, VercdSlots *slots, VercdHeartbeat *heartbeat,
                      const GPtrArray *items, GError **error)
{
    g_auto(Each) self = {whole,
                         whole->bench->workshop->meta,
                         slots,
                         heartbeat,
                         vercd_work_new("item", MOST_AT_ONCE),
                         .batch = g_ptr_array_new_with_free_func(free_task),
                         .started = vercd_now(),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    for (guint i = 0; i < items->len; i++)
        if (((VercdEachItem *)items->pdata[i])->output == NULL)
            g_queue_push_tail(&self.waiting, items->pdata[i]);
    if (whole->bench->workshop->ticket == NULL || self.waiting.length > 0)
        vercd_journal_say(whole->journal, "%s: %u to run, %u reused",
                          vercd_format_count(items->len, "item").text, self.waiting.length,
                          items->len - self.waiting.length);
    bool done = self.waiting.length == 0 ||
                (vercd_bench_open_to_lend(whole->bench, whole->progress, error) &&
                 run_waiting(&self, error));
    vercd_bench_close_inputs(whole->bench, NULL);
    return done;
}

static bool assemble(VercdRun *whole, const GPtrArray *items, GError **error)
{
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    for (guint i = 0; i < items->len; i++) {
        VercdEachItem *item = items->pdata[i];
        if (item->output == NULL)
            return vercd_fail(error, VERCD_ERROR_COLLECTED,
                              "the output of the item '%s' was lost from the store; build it again",
                              item->name);
        if (!vercd_output_check(item->output, whole->bench->recipe, error)) {
            g_prefix_error(error, "item '%s': ", item->name);
            return false;
        }
        vercd_node_set(top, item->name, g_steal_pointer(&item->output));
    }
    vercd_node_seal(top);
    whole->output = g_steal_pointer(&top);
    return true;
}

static bool recall(VercdRun *whole, GPtrArray *items, GError **error)
{
    vercd_run_show(whole, "looking for finished runs");
    return whole->key == NULL || vercd_items_recall(whole->bench->workshop->meta,
                                                    vercd_json_text(whole->bench->recipe, "ref"),
                                                    items, whole->progress, error);
}

bool vercd_each_produce(VercdRun *whole, VercdSlots *slots, GError **error)
{
    const VercdBench *bench = whole->bench;
    if (json_object_get(bench->recipe, "each") == NULL)
        return vercd_run_produce(whole, error);
    g_clear_pointer(&whole->output, vercd_node_free);
    g_autoptr(GPtrArray) items = vercd_items_list(bench->workshop->meta, bench->recipe, error);
    return items != NULL && recall(whole, items, error) &&
           run_items(whole, slots, NULL, items, error) && recall(whole, items, error) &&
           assemble(whole, items, error);
}

bool vercd_each_run_share(VercdRun *whole, VercdSlots *slots, unsigned share, unsigned shares,
                          VercdHeartbeat *heartbeat, bool *is_last, GError **error)
{
    VercdMeta *meta = whole->bench->workshop->meta;
    g_autoptr(GPtrArray) items = vercd_items_list(meta, whole->bench->recipe, error);
    if (items == NULL)
        return false;
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    for (guint i = share; i < items->len; i += shares)
        if (!vercd_items_is_done(meta, items->pdata[i]))
            g_ptr_array_add(own, items->pdata[i]);
    if (!run_items(whole, slots, heartbeat, own, error))
        return false;
    /* Commits are in one order, so the share that stores the last item sees all the others. */
    *is_last = true;
    for (guint i = 0; i < items->len; i++)
        *is_last &= vercd_items_is_done(meta, items->pdata[i]);
    return true;
}
