/* A log, which is decoded and replayed into a catalog in memory. Each part of the input is an
 * entry's body, or one operation that is given an entry. Whatever they are, the catalog keeps its
 * promises. */
#include "base/text.h"
#include "meta/log.h"
#include "meta/rules.h"
#include "tests/fuzz/support.h"

#define OPERATION "{\"op\":"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Changing bytes seldom gives a new order of sound operations, so half the time one is repeated
 * elsewhere, or dropped, and perhaps aimed at another version. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    if (seed % 2 == 0)
        return LLVMFuzzerMutate(data, size, room);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) parts = split_input(data, size);
    int from = g_rand_int_range(random, 0, (int)parts->len);
    g_autofree char *copy = vercd_text_of(parts->pdata[from]);
    char *version = strstr(copy, "/v");
    if (version != NULL && version[2] != '\0' && g_rand_boolean(random))
        version[2] = (char)g_rand_int_range(random, '1', '4');
    g_ptr_array_insert(parts, g_rand_int_range(random, from / 2, (int)parts->len + 1),
                       g_bytes_new(copy, strlen(copy)));
    if (g_rand_boolean(random))
        g_ptr_array_remove_index(parts, g_rand_int_range(random, 0, (int)parts->len));
    g_autoptr(GString) joined = g_string_new(NULL);
    for (guint i = 0; i < parts->len; i++)
        g_string_append_len(g_string_append(joined, i > 0 ? SEPARATOR : ""),
                            g_bytes_get_data(parts->pdata[i], NULL),
                            (gssize)g_bytes_get_size(parts->pdata[i]));
    memcpy(data, joined->str, MIN(joined->len, room));
    return MIN(joined->len, room);
}

/* versions is by REF, as the entries before left them. */
static void check_change(const json_t *versions, const json_t *version)
{
    const json_t *before = json_object_get(versions, vercd_json_text(version, "ref"));
    bool is_built = vercd_json_is(version, "state", "built");
    g_assert_true(!is_built || vercd_json_string(version, "tree") != NULL);
    if (vercd_json_is(before, "state", "built"))
        g_assert_true(is_built && vercd_json_is(version, "tree", vercd_json_text(before, "tree")));
    if (before != NULL && !vercd_rules_keep_files(before))
        g_assert_false(vercd_rules_keep_files(version));
    if (json_object_size(json_object_get(version, "tags")) > 0 ||
        json_object_get(version, "releases") != NULL)
        g_assert_false(vercd_json_is(version, "lifecycle", "deleted"));
}

static void check_artifact(json_t *versions, const json_t *artifact)
{
    int64_t latest = 0;
    const char *ref = NULL, *alias = NULL;
    json_t *version = NULL, *input = NULL;
    json_object_foreach (versions, ref, version) {
        if (!vercd_json_is(version, "artifact", vercd_json_text(artifact, "artifact")) ||
            vercd_json_is(version, "lifecycle", "deleted"))
            continue;
        if (vercd_json_is(version, "lifecycle", "active") &&
            !vercd_json_bool(version, "experiment"))
            latest = MAX(latest, vercd_json_int(version, "number"));
        json_object_foreach (json_object_get(version, "inputs"), alias, input) {
            const json_t *used = json_object_get(versions, json_string_value(input));
            g_assert_true(used != NULL && !vercd_json_is(used, "lifecycle", "deleted"));
        }
    }
    g_assert_cmpint(vercd_json_int(artifact, "latest"), ==, latest);
}

static void replay(VercdCatalog *catalog, json_t *versions, const json_t *body)
{
    g_autoptr(VercdChanges) changes = vercd_changes_new(catalog);
    g_autoptr(GError) error = NULL;
    if (!vercd_rules_apply(changes, body, &error)) {
        /* Any other failure would keep every machine from reading past this entry. */
        if (error->code != VERCD_ERROR_UNSUPPORTED && error->code != VERCD_ERROR_COLLECTED)
            g_assert_error(error, VERCD_ERROR, VERCD_ERROR_CONFLICT);
        return;
    }
    g_autoptr(json_t) changed = vercd_changes_list(changes, VERCD_TABLE_VERSIONS);
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach (changed, index, record) {
        check_change(versions, record);
        json_object_set(versions, vercd_json_text(record, "ref"), record);
    }
    g_autoptr(json_t) artifacts = vercd_changes_list(changes, VERCD_TABLE_ARTIFACTS);
    json_array_foreach (artifacts, index, record)
        check_artifact(versions, record);
    g_assert_true(vercd_changes_write(changes, &error));
}

static GBytes *frame(GBytes *part, unsigned number)
{
    g_autofree char *text = vercd_text_of(part);
    g_autofree char *body =
        g_str_has_prefix(text, OPERATION)
            ? g_strdup_printf("{\"number\":%u,\"time\":9,\"by\":\"a\",\"ops\":[%s]}", number, text)
            : g_steal_pointer(&text);
    char *stored = g_strdup_printf("{\"sha256\":\"%s\",\"entry\":%s}\n",
                                   vercd_hash_hex(vercd_hash(body, strlen(body))).text, body);
    return g_bytes_new_take(stored, strlen(stored));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) parts = split_input(data, size);
    GError *error = NULL;
    g_autoptr(VercdLogEntry) unframed = vercd_log_decode(parts->pdata[0], 1, &error);
    check_outcome(unframed != NULL, &error);
    g_autoptr(json_t) versions = json_object();
    VercdCatalog *catalog = vercd_catalog_open("", NULL);
    for (guint i = 0; i < parts->len; i++) {
        g_autoptr(GBytes) stored = frame(parts->pdata[i], i + 1);
        g_autoptr(VercdLogEntry) entry = vercd_log_decode(stored, i + 1, &error);
        check_outcome(entry != NULL, &error);
        if (entry != NULL)
            replay(catalog, versions, entry->body);
    }
    vercd_catalog_free(catalog);
    return 0;
}
