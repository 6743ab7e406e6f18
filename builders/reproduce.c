#include "builders/reproduce.h"

#include "base/sync.h"
#include "base/text.h"
#include "builders/dispatch.h"
#include "builders/each.h"
#include "meta/difference.h"
#include "meta/publish.h"
#include "meta/ref.h"
#include "meta/version.h"

#define LISTED_PATHS 1000
#define LOG_TAIL 2048

/* Adds to queue the inputs of version that are not in seen, which keeps them. */
static bool add_inputs(VercdMeta *meta, const json_t *version, json_t *seen, GPtrArray *queue,
                       GError **error)
{
    const char *alias = NULL;
    json_t *name = NULL;
    json_object_foreach (json_object_get(version, "inputs"), alias, name) {
        const char *ref = json_string_value(name);
        if (json_object_get(seen, ref) ||
            vercd_path_below(ref, vercd_json_text(version, "artifact")))
            continue;
        if (json_object_set_new(seen, ref, vercd_version_get(meta, ref, error)) != 0)
            return false;
        g_ptr_array_add(queue, json_object_get(seen, ref));
    }
    return true;
}

/* With no recursion, since names that feed each other make a chain that grows every night. */
static bool list_recipes(VercdMeta *meta, const json_t *version, bool upstream, json_t *list,
                         GError **error)
{
    g_autoptr(json_t) seen = json_object();
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, (json_t *)version);
    for (guint i = 0; i < queue->len; i++)
        if ((upstream || vercd_is_release(vercd_json_text(queue->pdata[i], "ref"))) &&
            !add_inputs(meta, queue->pdata[i], seen, queue, error))
            return false;
    for (guint i = 0; i < queue->len; i++)
        if (json_object_get(queue->pdata[i], "code") != NULL)
            json_array_append(list, queue->pdata[i]);
    vercd_json_sort_by(list, "serial");
    return true;
}

json_t *vercd_reproduce_list(VercdMeta *meta, const json_t *version, bool upstream, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    if (!vercd_version_check_kept(version, error))
        return NULL;
    if (!vercd_version_is_built(version))
        return vercd_fail_null(
            error, VERCD_ERROR_INVALID,
            "%s is not built, so there is nothing to compare with; run 'vercd build %s' first", ref,
            ref);
    g_autoptr(json_t) list = json_array();
    if (!list_recipes(meta, version, upstream, list, error))
        return NULL;
    if (json_array_size(list) == 0)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is data that was added, and has no recipe to run again; 'vercd "
                               "verify %s' checks its bytes",
                               ref, ref);
    return g_steal_pointer(&list);
}

static bool compare(VercdRun *run, VercdTree *recorded, VercdSlots *slots, json_t *answer,
                    GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (vercd_each_produce(run, slots, &problem)) {
        json_object_set_new(
            answer, "identical",
            json_boolean(vercd_hash_equal(&run->output->id, &vercd_tree_info(recorded)->id)));
        json_t *files =
            vercd_difference_list((VercdSide){.tree = recorded}, (VercdSide){.node = run->output},
                                  LISTED_PATHS, run->progress, error);
        return json_object_set_new(answer, "files", files) == 0;
    }
    if (!vercd_error_is(problem, VERCD_ERROR_INVALID))
        return vercd_propagate(error, &problem);
    g_autoptr(GBytes) tail = vercd_journal_tail(run->journal, LOG_TAIL, &(uint64_t){0});
    g_autofree char *cause = vercd_journal_mask(run->journal, problem->message),
                    *log = vercd_text_of(tail);
    vercd_json_set_string(answer, "error", cause);
    vercd_json_set_string(answer, "log", log);
    return true;
}

typedef struct {
    VercdMeta *meta;
    const json_t *answer;
} Recording;

static bool record(void *data, GError **error)
{
    const Recording *self = data;
    g_autoptr(GBytes) report = vercd_json_encode(self->answer);
    g_autoptr(json_t) blobs = vercd_publish_records(self->meta, &report, 1, error);
    return blobs != NULL &&
           vercd_meta_commit(self->meta,
                             json_pack("[{ss ss sb sO}]", "op", "reproduction", "version",
                                       vercd_json_text(self->answer, "ref"), "identical",
                                       vercd_json_bool(self->answer, "identical"), "report",
                                       json_array_get(blobs, 0)),
                             error);
}

/* Takes executor. Its job records the answer. */
static json_t *reproduce_there(VercdExecutor *executor, const json_t *version, json_t *recipe,
                               const json_t *terms, VercdProgress *progress, GError **error)
{
    VercdMeta *meta = executor->workshop->meta;
    g_autoptr(json_t) now = vercd_dispatch_run(executor, "reproduce", version, recipe, terms, NULL,
                                               progress, NULL, error)
                                ? vercd_version_get(meta, vercd_json_text(version, "ref"), error)
                                : NULL;
    return now ? vercd_version_record(meta, now, "reproduction", VERCD_FETCH, error) : NULL;
}

json_t *vercd_reproduce(const VercdWorkshop *workshop, VercdSlots *slots, const json_t *version,
                        json_t *recipe, json_t *terms, VercdProgress *progress, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(VercdTree) recorded = vercd_version_tree(workshop->meta, version, VERCD_FETCH, error);
    if (recorded == NULL || !vercd_meta_prepare_to_write(workshop->meta, error))
        return NULL;
    vercd_progress_begin(progress, 0, "", "Reproducing %s", ref);
    g_autoptr(VercdExecutor) executor = vercd_executor_open(workshop, recipe, error);
    if (executor == NULL)
        return NULL;
    if (!vercd_executor_is_local(executor))
        return reproduce_there(g_steal_pointer(&executor), version, recipe, terms, progress, error);
    g_autoptr(VercdSlot) slot = vercd_slots_await(slots, recipe, terms, progress, error);
    g_auto(VercdRun) run = {slot ? vercd_bench_new(workshop, recipe, terms, error) : NULL,
                            json_object(), .progress = progress};
    if (run.bench == NULL || !vercd_bench_check_fingerprint(run.bench, progress, error))
        return NULL;
    run.journal = vercd_bench_open_journal(run.bench);
    double started = vercd_now();
    g_autofree char *host = vercd_log_writer();
    g_autoptr(json_t) answer =
        json_pack("{ss sb ss}", "ref", ref, "identical", false, "host", host);
    if (!compare(&run, recorded, slots, answer, error))
        return NULL;
    json_object_set_new(answer, "seconds", json_real(vercd_now() - started));
    return vercd_run_persist(&run, record, NULL, &(Recording){workshop->meta, answer}, error)
               ? g_steal_pointer(&answer)
               : NULL;
}
