/* Drives one store for the tests in tests/store/. Usage: tool_store URL
 *
 * Each line of input is a JSON array, an operation and its arguments. Each is answered with a line
 * of JSON: "value", or "error" and "message". Object data passes through files. */
#include "base/io.h"
#include "base/json.h"
#include "base/sync.h"
#include "store/store.h"

#include <stdio.h>
#include <string.h>

static const char *text_at(const json_t *command, size_t index)
{
    return json_string_value(json_array_get(command, index));
}

static uint64_t number_at(const json_t *command, size_t index)
{
    return json_integer_value(json_array_get(command, index));
}

static bool note_item(const VercdStoreItem *item, void *items, GError **error)
{
    json_array_append_new(items, json_pack("{ss sI sI ss sb}", "key", item->key, "size",
                                           (json_int_t)item->size, "mtime", (json_int_t)item->mtime,
                                           "tag", item->tag, "is_folder", item->is_folder));
    return true;
}

/* ["create" or "replace", KEY, FILE] */
static bool write_object(VercdStore *store, const json_t *command, GError **error)
{
    g_autoptr(GBytes) data = vercd_read_file(text_at(command, 2), VERCD_GIB, error);
    if (data == NULL)
        return false;
    return g_str_equal(text_at(command, 0), "create")
               ? vercd_store_create(store, text_at(command, 1), data, error)
               : vercd_store_replace(store, text_at(command, 1), data, error);
}

/* ["get", KEY, FILE] */
static bool get_object(VercdStore *store, const json_t *command, GError **error)
{
    g_autoptr(GBytes) data = vercd_store_get(store, text_at(command, 1), VERCD_GIB, error);
    return data != NULL && vercd_replace_file(text_at(command, 2), g_bytes_get_data(data, NULL),
                                              g_bytes_get_size(data), error);
}

/* ["read", KEY, FILE, OFFSET, LENGTH, TAG or null] */
static bool read_range(VercdStore *store, const json_t *command, GError **error)
{
    VercdRange range = {number_at(command, 3), number_at(command, 4)};
    g_autofree char *out = g_malloc(range.length);
    return vercd_store_read(store, text_at(command, 1), text_at(command, 5), range, out, error) &&
           vercd_replace_file(text_at(command, 2), out, range.length, error);
}

static void interrupt(void *store)
{
    vercd_store_interrupt(store);
}

static bool run(VercdStore *store, const json_t *command, json_t *items, GError **error)
{
    const char *operation = text_at(command, 0), *key = text_at(command, 1);
    if (g_str_equal(operation, "create") || g_str_equal(operation, "replace"))
        return write_object(store, command, error);
    if (g_str_equal(operation, "get"))
        return get_object(store, command, error);
    if (g_str_equal(operation, "read"))
        return read_range(store, command, error);
    if (g_str_equal(operation, "stat"))
        return vercd_store_stat(store, key, note_item, items, error);
    if (g_str_equal(operation, "list"))
        return vercd_store_list(store, key, note_item, items, error);
    if (g_str_equal(operation, "remove"))
        return vercd_store_remove(store, key, error);
    if (g_str_equal(operation, "sweep"))
        return vercd_store_sweep(store, (int64_t)number_at(command, 1), &(uint64_t){0}, error);
    if (g_str_equal(operation, "probe"))
        return vercd_store_probe(store, error);
    if (g_str_equal(operation, "interrupted-stat")) {
        G_GNUC_UNUSED g_autoptr(VercdTicker) ticker =
            vercd_ticker_new("interrupt", 0.5, interrupt, store);
        return vercd_store_stat(store, key, note_item, items, error);
    }
    return vercd_fail(error, VERCD_ERROR_USAGE, "unknown operation '%s'", operation);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, ==, 2);
    vercd_store_init();
    g_autoptr(GError) unopened = NULL;
    g_autoptr(VercdStore) store = vercd_store_open(argv[1], &unopened);
    char line[8192];
    while (fgets(line, sizeof line, stdin) != NULL) {
        g_autoptr(json_t) command = json_loads(line, 0, NULL);
        g_autoptr(json_t) items = json_array();
        g_autoptr(GError) error = unopened ? g_error_copy(unopened) : NULL;
        if (store != NULL)
            run(store, command, items, &error);
        g_autoptr(json_t) reply = error == NULL
                                      ? json_pack("{sO}", "value", items)
                                      : json_pack("{ss so}", "error", vercd_error_name(error),
                                                  "message", vercd_json_message(error->message));
        json_dumpf(reply, stdout, JSON_COMPACT);
        putchar('\n');
        (void)fflush(stdout);
    }
    return 0;
}
