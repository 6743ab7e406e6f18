/* The bodies of a log's entries, which are framed with the right hash, decoded and replayed into a
 * catalog. That is kept in memory here, so that each input starts from nothing. */
#include "meta/log.h"
#include "meta/rules.h"
#include "tests/fuzz/support.h"

static void check_versions(const json_t *before, const json_t *versions)
{
    size_t index = 0, other = 0;
    json_t *version = NULL, *earlier = NULL;
    json_array_foreach (versions, index, version) {
        bool is_built = vercd_json_is(version, "state", "built");
        g_assert_true(!is_built || vercd_json_string(version, "tree") != NULL);
        json_array_foreach (before, other, earlier) {
            bool is_same = vercd_json_is(version, "ref", vercd_json_text(earlier, "ref"));
            g_assert_cmpint(vercd_json_int(version, "serial") == vercd_json_int(earlier, "serial"),
                            ==, is_same);
            if (is_same && vercd_json_is(earlier, "state", "built"))
                g_assert_true(is_built &&
                              vercd_json_is(version, "tree", vercd_json_text(earlier, "tree")));
        }
    }
}

static void replay(VercdCatalog *catalog, const json_t *body)
{
    g_autoptr(json_t) before = vercd_catalog_list(catalog, VERCD_TABLE_VERSIONS, "", NULL);
    g_assert_nonnull(before);
    g_autoptr(VercdChanges) changes = vercd_changes_new(catalog);
    g_autoptr(GError) error = NULL;
    if (!vercd_rules_apply(changes, body, &error)) {
        /* Any other failure would keep every machine from reading past this entry. */
        if (!vercd_error_is(error, VERCD_ERROR_UNSUPPORTED))
            g_assert_error(error, VERCD_ERROR, VERCD_ERROR_CONFLICT);
        return;
    }
    g_autoptr(json_t) changed = vercd_changes_list(changes, VERCD_TABLE_VERSIONS);
    check_versions(before, changed);
    g_assert_true(vercd_changes_write(changes, &error));
}

static GBytes *frame(GBytes *body)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "{\"sha256\":\"%s\",\"entry\":", vercd_hash_hex(vercd_hash_bytes(body)).text);
    g_string_append_len(text, g_bytes_get_data(body, NULL), (gssize)g_bytes_get_size(body));
    return g_string_free_to_bytes(g_string_append(text, "}\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) bodies = split_input(data, size);
    GError *error = NULL;
    g_autoptr(VercdLogEntry) unframed = vercd_log_decode(bodies->pdata[0], 1, &error);
    check_outcome(unframed != NULL, &error);
    VercdCatalog *catalog = vercd_catalog_open("", NULL);
    for (guint i = 0; i < bodies->len; i++) {
        g_autoptr(GBytes) stored = frame(bodies->pdata[i]);
        g_autoptr(VercdLogEntry) entry = vercd_log_decode(stored, i + 1, &error);
        if (check_outcome(entry != NULL, &error))
            replay(catalog, entry->body);
    }
    vercd_catalog_free(catalog);
    return 0;
}
