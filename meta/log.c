#include "meta/log.h"

#include "base/io.h"
#include "base/sync.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define HEADER_KEY "vercd.json"
#define ENTRY_LIMIT (64 * VERCD_MIB)
#define SHARD 1000

/* The hash covers the exact bytes of the body, so that damage to the last entry shows too. */
#define BEFORE_HASH "{\"sha256\":\""
#define BEFORE_BODY "\",\"entry\":"
#define AFTER_BODY "}\n"

static bool check_format(const json_t *object, const char *what, GError **error)
{
    if (vercd_json_int(object, "format") > VERCD_FORMAT)
        return vercd_fail(error, VERCD_ERROR_UNSUPPORTED,
                          "%s is in format %" PRId64
                          ", and this vercd reads up to format %d; upgrade vercd",
                          what, vercd_json_int(object, "format"), VERCD_FORMAT);
    return true;
}

bool vercd_log_read_header(VercdStore *store, VercdTip *start, GError **error)
{
    g_autofree char *what = vercd_store_join_url(store->url, HEADER_KEY);
    g_autoptr(GBytes) data = vercd_store_get(store, HEADER_KEY, VERCD_MIB, error);
    g_autoptr(json_t) header = data ? vercd_json_decode(data, what, error) : NULL;
    if (header == NULL || !check_format(header, store->url, error))
        return false;
    uint8_t id[16];
    if (!vercd_unhex(vercd_json_string(header, "id"), id, sizeof id))
        return vercd_fail(error, VERCD_ERROR_DAMAGED,
                          "%s is not a store's header; restore it from a backup", what);
    *start = (VercdTip){vercd_hex(id, sizeof id), .is_replica = vercd_json_bool(header, "replica")};
    return true;
}

static bool note_any(const VercdStoreItem *item, void *found, GError **error)
{
    *(bool *)found |= !item->is_folder;
    return true;
}

bool vercd_log_create_header(VercdStore *store, const char *replica_of, GError **error)
{
    g_autoptr(GError) problem = NULL;
    bool has_log = false;
    if (!vercd_store_list(store, "log/000000", note_any, &has_log, error))
        return false;
    if (has_log) {
        /* Another machine may have just made the store. */
        if (vercd_log_read_header(store, &(VercdTip){0}, NULL))
            return true;
        return vercd_fail(error, VERCD_ERROR_DAMAGED,
                          "%s has a log but no " HEADER_KEY "; restore that file from a backup",
                          store->url);
    }
    g_autoptr(json_t) header = json_pack("{si ss}", "format", VERCD_FORMAT, "id",
                                         replica_of ? replica_of : vercd_random_hex().text);
    if (replica_of != NULL)
        json_object_set_new(header, "replica", json_true());
    g_autoptr(GBytes) data = vercd_json_encode(header);
    return vercd_store_create(store, HEADER_KEY, data, &problem) ||
           vercd_error_is(problem, VERCD_ERROR_EXISTS) || vercd_propagate(error, &problem);
}

char *vercd_log_key(uint64_t number)
{
    return g_strdup_printf("log/%06" PRIu64 "/%012" PRIu64 ".json", number / SHARD, number);
}

void vercd_log_entry_free(VercdLogEntry *self)
{
    json_decref(self->body);
    g_bytes_unref(self->stored);
    g_free(self);
}

static GBytes *wrap(GBytes *body, VercdHex *hash)
{
    *hash = vercd_hash_hex(vercd_hash_bytes(body));
    GString *text = g_string_new(NULL);
    g_string_printf(text, BEFORE_HASH "%s" BEFORE_BODY, hash->text);
    g_string_append_len(text, g_bytes_get_data(body, NULL), (gssize)g_bytes_get_size(body));
    return g_string_free_to_bytes(g_string_append(text, AFTER_BODY));
}

VercdLogEntry *vercd_log_decode(GBytes *stored, uint64_t number, GError **error)
{
    const size_t head = strlen(BEFORE_HASH BEFORE_BODY) + 64, frame = head + strlen(AFTER_BODY);
    g_autofree char *what = vercd_log_key(number);
    gsize size = g_bytes_get_size(stored);
    g_autoptr(GBytes) body =
        size > frame ? g_bytes_new_from_bytes(stored, head, size - frame) : g_bytes_new("", 0);
    g_autoptr(VercdLogEntry) self = g_new0(VercdLogEntry, 1);
    self->stored = wrap(body, &self->hash);
    if (!g_bytes_equal(self->stored, stored))
        return vercd_fail_null(error, VERCD_ERROR_DAMAGED,
                               "%s in the store is damaged; restore it from a backup or a replica",
                               what);
    self->body = vercd_json_decode(body, what, error);
    return self->body && check_format(self->body, what, error) ? g_steal_pointer(&self) : NULL;
}

VercdLogEntry *vercd_log_read(VercdStore *store, uint64_t number, GError **error)
{
    g_autofree char *key = vercd_log_key(number);
    g_autoptr(GBytes) stored = vercd_store_get(store, key, ENTRY_LIMIT, error);
    return stored ? vercd_log_decode(stored, number, error) : NULL;
}

char *vercd_log_writer(void)
{
    g_autofree char *name = g_strdup_printf("%s@%s", g_get_user_name(), g_get_host_name());
    return g_utf8_make_valid(name, -1);
}

VercdLogEntry *vercd_log_entry_new(const VercdTip *tip, json_t *ops, GError **error)
{
    g_autofree char *writer = vercd_log_writer();
    g_autoptr(json_t) body = json_pack(
        "{si ss sI ss ss sI ss sO}", "format", VERCD_FORMAT, "store", tip->store.text, "number",
        (json_int_t)tip->number + 1, "previous", tip->hash.text, "transaction",
        vercd_random_hex().text, "time", (json_int_t)vercd_wall_time(), "by", writer, "ops", ops);
    g_autoptr(GBytes) encoded = vercd_json_encode(body);
    VercdHex hash;
    g_autoptr(GBytes) stored = wrap(encoded, &hash);
    if (g_bytes_get_size(stored) > ENTRY_LIMIT)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "this change would take over %s in the log; make it in parts",
                               vercd_format_size(ENTRY_LIMIT).text);
    /* Decoded again, so that its writer applies exactly what every reader will. */
    return vercd_log_decode(stored, tip->number + 1, error);
}

bool vercd_log_entry_follows(const VercdLogEntry *self, const VercdTip *tip)
{
    return vercd_json_is(self->body, "store", tip->store.text) &&
           vercd_json_is(self->body, "previous", tip->hash.text) &&
           (uint64_t)vercd_json_int(self->body, "number") == tip->number + 1;
}

typedef struct {
    const char *key;
    bool *found;
} Beyond;

static bool note_later(const VercdStoreItem *item, void *data, GError **error)
{
    const Beyond *beyond = data;
    *beyond->found |= g_str_has_suffix(item->key, ".json") && strcmp(item->key, beyond->key) > 0;
    return true;
}

bool vercd_log_goes_past(VercdStore *store, uint64_t number, bool *found, GError **error)
{
    g_autofree char *key = vercd_log_key(number);
    g_autofree char *next = vercd_log_key(number + 1);
    g_autofree char *folder = g_path_get_dirname(next);
    *found = false;
    return vercd_store_list(store, folder, note_later, &(Beyond){key, found}, error);
}
