/* Options of `vercd split` as lines of NAME=VALUE, then its index, and perhaps a list of ids. The
 * logs that are read are then dealt to the parts. */
#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"
#include "split/index.h"
#include "tests/fuzz/support.h"

static json_t *read_options(GBytes *part)
{
    g_autofree char *text = vercd_text_of(part);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    json_t *options = json_pack("{ss}", "out", "unused");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) pair = g_strsplit(*line, "=", 2);
        if (g_strv_length(pair) < 2)
            continue;
        if (g_strv_contains(VERCD_KEYS("distance", "ratios", "group", "decimal"), pair[0]))
            vercd_json_set_string(options, pair[0], pair[1]);
        if (g_strv_contains(VERCD_KEYS("where", "column"), pair[0]))
            json_object_set_new(options, pair[0], json_pack("[o]", vercd_json_message(pair[1])));
    }
    return options;
}

static int offer(json_t *options, const char *key, GBytes *text)
{
    int fd = vercd_memory_file(g_bytes_get_data(text, NULL), g_bytes_get_size(text), NULL);
    json_object_set_new(options, key, json_sprintf("/proc/self/fd/%d", fd));
    return fd;
}

static int compare_ids(gconstpointer a, gconstpointer b)
{
    return strcmp((*(VercdLog *const *)a)->id, (*(VercdLog *const *)b)->id);
}

static void check_logs(GPtrArray *logs, const VercdRules *rules)
{
    g_ptr_array_sort(logs, compare_ids);
    g_assert_true(vercd_assign(logs, rules, &(size_t){0}, NULL));
    for (guint i = 0; i < logs->len; i++) {
        const VercdLog *log = logs->pdata[i];
        g_assert_true(vercd_id_check(log->id, NULL));
        g_assert_true(i == 0 || compare_ids(&logs->pdata[i - 1], &logs->pdata[i]) < 0);
        g_assert_cmpint(log->part, <, VERCD_PARTS);
        for (guint j = 0; log->track && j < log->track->len; j++) {
            const VercdVector *at = &g_array_index(log->track, VercdFix, j).at;
            g_assert_cmpfloat_with_epsilon(vercd_vector_dot(at, at), 1, 1e-9);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) parts = split_input(data, size);
    if (parts->len < 2)
        return 0;
    g_autoptr(json_t) options = read_options(parts->pdata[0]), notes = json_array();
    G_GNUC_UNUSED vercd_autofd int index = offer(options, "index", parts->pdata[1]);
    vercd_autofd int ids = parts->len > 2 ? offer(options, "ids", parts->pdata[2]) : -1;
    GError *error = NULL;
    g_auto(VercdSplitRequest) request = {0};
    if (!check_outcome(vercd_split_request_read(&request, options, &error), &error))
        return 0;
    g_autoptr(GPtrArray) listed = ids < 0 ? NULL : vercd_ids_read(&request, &error);
    if (ids >= 0 && !check_outcome(listed != NULL, &error))
        return 0;
    g_autoptr(GHashTable) unselected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) logs = vercd_index_read(&request, listed, unselected, notes, &error);
    if (check_outcome(logs != NULL, &error) && logs->len > 0)
        check_logs(logs, &request.rules);
    return 0;
}
