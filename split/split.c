#include "split/split.h"

#include "base/text.h"
#include "split/folder.h"
#include "split/index.h"
#include "split/result.h"
#include "split/value.h"

#include <math.h>

/* A part may miss its share by this much, or by less than one log. */
#define SHARE_TOLERANCE 0.02

typedef struct {
    size_t logs[VERCD_LEFT_OUT + 1];
    size_t placed, kept, largest_group;
} Tally;

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return strcmp((*(VercdLog *const *)a)->id, (*(VercdLog *const *)b)->id);
}

/* With no folder of logs to show that they are two, a1 and A1 may be one log in two parts. */
static bool check_spellings(const GPtrArray *logs, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < logs->len; i++) {
        char *id = ((VercdLog *)logs->pdata[i])->id, *folded = vercd_value_fold(id);
        const char *other = g_hash_table_lookup(seen, folded);
        g_hash_table_insert(seen, folded, id);
        if (other != NULL)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "'%s' and '%s' may be one log; spell them alike, or give --logs DIR "
                              "to show that they are two",
                              other, id);
    }
    return true;
}

static GPtrArray *select_logs(const VercdSplitRequest *request, json_t *notes, GError **error)
{
    g_autoptr(GHashTable) unselected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) listed = request->ids ? vercd_ids_read(request, error) : NULL;
    if (request->ids != NULL && listed == NULL)
        return NULL;
    g_autoptr(GPtrArray) logs = request->index
                                    ? vercd_index_read(request, listed, unselected, notes, error)
                                : listed ? g_steal_pointer(&listed)
                                         : vercd_folder_list_logs(request->logs, error);
    if (logs == NULL)
        return NULL;
    if (logs->len == 0 && request->filters->len > 0 && g_hash_table_size(unselected) > 0)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "no log in %s passes --where; check its values", request->index);
    if (logs->len == 0)
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "%s has no logs; add some",
                               request->ids && (!listed || listed->len == 0) ? request->ids
                               : request->index                              ? request->index
                                                                             : request->logs);
    g_ptr_array_sort(logs, compare_ids);
    bool found = request->logs ? vercd_folder_find_logs(request->logs, logs, unselected, error)
                               : check_spellings(logs, error);
    return found ? g_steal_pointer(&logs) : NULL;
}

static bool meets_ratios(const Tally *tally, const double *shares)
{
    for (VercdPart part = 0; part < VERCD_PARTS; part++) {
        double miss = fabs((double)tally->logs[part] - shares[part] * (double)tally->placed);
        if ((shares[part] > 0 && tally->logs[part] == 0) ||
            (miss >= 1 && miss > SHARE_TOLERANCE * (double)tally->placed + 1e-9))
            return false;
    }
    return true;
}

static json_t *explain_miss(const Tally *tally, const double *shares)
{
    g_autoptr(GString) text = g_string_new("the ratios cannot be met:");
    for (VercdPart part = 0; part < VERCD_PARTS; part++)
        g_string_append_printf(
            text, "%s %s has %.1f%% for %.3g%%", part ? "," : "", VERCD_PART_NAMES[part],
            100.0 * (double)tally->logs[part] / (double)tally->placed, 100 * shares[part]);
    if (tally->kept > 0)
        g_string_append_printf(text,
                               ". The previous split holds %zu of the %zu logs in place, with any "
                               "that are tied to them; add logs from elsewhere, or start afresh",
                               tally->kept, tally->placed);
    else if (tally->largest_group > 1)
        g_string_append_printf(text,
                               ". %zu of the %zu logs must stay together; use a shorter distance "
                               "or smaller groups, or cut off the stretches that many logs share",
                               tally->largest_group, tally->placed);
    else
        g_string_append_printf(text, ". That takes more than %s",
                               vercd_format_count(tally->placed, "log").text);
    return json_string(text->str);
}

static json_t *list_bridges(const GPtrArray *logs)
{
    json_t *bridges = json_array();
    for (guint i = 0; i < logs->len; i++) {
        const VercdLog *log = logs->pdata[i];
        if (log->part != VERCD_LEFT_OUT)
            continue;
        json_t *tied = json_object();
        for (VercdPart part = 0; part < VERCD_PARTS; part++)
            vercd_json_set_string(tied, VERCD_PART_NAMES[part],
                                  log->tied[part] ? log->tied[part]->id : NULL);
        json_array_append_new(bridges, json_pack("{ss so}", "id", log->id, "tied", tied));
    }
    return bridges;
}

/* Only what follows from the parts, so that an unchanged split is the same content. */
static json_t *make_stats(const Tally *tally, const double *shares)
{
    json_t *logs = json_object(), *share = json_object();
    for (VercdPart part = 0; part <= VERCD_LEFT_OUT; part++)
        vercd_json_set_int(logs, VERCD_PART_NAMES[part], (int64_t)tally->logs[part]);
    for (VercdPart part = 0; part < VERCD_PARTS; part++)
        json_object_set_new(share, VERCD_PART_NAMES[part],
                            json_real((double)tally->logs[part] / (double)tally->placed));
    return json_pack("{so so si}", "logs", logs, "share", share, "ratios_met",
                     meets_ratios(tally, shares));
}

json_t *vercd_split(const json_t *options, GError **error)
{
    g_auto(VercdSplitRequest) request = {0};
    if (!vercd_split_request_read(&request, options, error) ||
        !vercd_result_check_room(request.out, error))
        return NULL;
    g_autoptr(json_t) notes = json_array();
    g_autoptr(GPtrArray) logs = select_logs(&request, notes, error);
    bool recalls = request.previous != NULL && *request.previous != '\0';
    if (request.previous != NULL && !recalls)
        json_array_append_new(notes, json_string("--previous is empty, so all logs are new"));
    Tally tally = {0};
    if (logs == NULL || (recalls && !vercd_result_recall(request.previous, logs, error)) ||
        !vercd_assign(logs, &request.rules, &tally.largest_group, error))
        return NULL;
    for (guint i = 0; i < logs->len; i++) {
        const VercdLog *log = logs->pdata[i];
        tally.logs[log->part]++;
        tally.placed += log->part != VERCD_LEFT_OUT;
        tally.kept += log->is_old;
    }
    const double *shares = request.rules.shares;
    g_autoptr(json_t) result = make_stats(&tally, shares);
    if (!vercd_result_write(request.out, logs, request.logs, result, error))
        return NULL;

    if (recalls && tally.kept == 0)
        json_array_append_new(notes, json_string("none of the logs is in the previous split"));
    if (!meets_ratios(&tally, shares))
        json_array_append_new(notes, explain_miss(&tally, shares));
    json_object_update_new(result, json_pack("{sI so sO}", "kept", (json_int_t)tally.kept,
                                             "bridges", list_bridges(logs), "notes", notes));
    return g_steal_pointer(&result);
}
