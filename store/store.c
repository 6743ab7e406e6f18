#include "store/backend.h"

#include "store/http.h"

void vercd_store_init(void)
{
    vercd_http_init();
}

static VercdStore *open_backend(const char *url, GError **error)
{
    if (*url == '/')
        return vercd_folder_open();
    g_autoptr(VercdUrl) parts = vercd_url_parse(url, error);
    if (parts == NULL)
        return NULL;
    return g_str_equal(parts->scheme, "s3") ? vercd_s3_open(parts, error)
                                            : vercd_webhdfs_open(parts);
}

VercdStore *vercd_store_open(const char *url, GError **error)
{
    g_autofree char *canonical = vercd_store_canonical_url(url, error);
    if (canonical == NULL)
        return NULL;
    VercdStore *self = open_backend(canonical, error);
    if (self == NULL) {
        g_prefix_error(error, "cannot open %s: ", canonical);
        return NULL;
    }
    self->url = g_steal_pointer(&canonical);
    return self;
}

void vercd_store_interrupt(VercdStore *self)
{
    self->closed = true;
}

void vercd_store_free(VercdStore *self)
{
    g_free(self->url);
    self->ops->free(self);
}

/* Keys come from manifests, which anyone may have written: none may lead out of the store. */
static bool check_folder(const char *key, GError **error)
{
    return vercd_path_is_plain(key) ||
           vercd_fail(error, VERCD_ERROR_INVALID, "the key has an empty, '.' or '..' part");
}

static bool check_key(const char *key, GError **error)
{
    return *key ? check_folder(key, error)
                : vercd_fail(error, VERCD_ERROR_INVALID, "it is a folder");
}

/* Says what failed, and on what. Returns false. */
static bool explain(VercdStore *self, const char *action, const char *key, GError **error)
{
    if (error != NULL) {
        g_autofree char *url = vercd_store_join_url(self->url, key);
        g_prefix_error(error, "cannot %s %s: ", action, url);
    }
    return false;
}

bool vercd_store_create(VercdStore *self, const char *key, GBytes *data, GError **error)
{
    return (check_key(key, error) && self->ops->create(self, key, data, error)) ||
           explain(self, "create", key, error);
}

bool vercd_store_upload(VercdStore *self, const char *key, uint64_t size, VercdStoreSource source,
                        void *data, GError **error)
{
    return (check_key(key, error) && self->ops->upload(self, key, size, source, data, error)) ||
           explain(self, "write", key, error);
}

bool vercd_store_replace(VercdStore *self, const char *key, GBytes *data, GError **error)
{
    return vercd_store_upload(self, key, g_bytes_get_size(data), vercd_source_of_bytes, data,
                              error);
}

GBytes *vercd_store_get(VercdStore *self, const char *key, size_t limit, GError **error)
{
    GBytes *data = check_key(key, error) ? self->ops->get(self, key, limit, error) : NULL;
    if (data == NULL)
        explain(self, "read", key, error);
    return data;
}

static bool check_range(VercdRange range, GError **error)
{
    return (range.length > 0 && range.length <= INT64_MAX &&
            range.offset <= INT64_MAX - range.length) ||
           vercd_fail(error, VERCD_ERROR_INVALID, "the range is empty or out of bounds");
}

bool vercd_store_read(VercdStore *self, const char *key, const char *tag, VercdRange range,
                      void *out, GError **error)
{
    return (check_key(key, error) && check_range(range, error) &&
            self->ops->read(self, key, tag, range, out, error)) ||
           explain(self, "read", key, error);
}

bool vercd_store_stat(VercdStore *self, const char *key, VercdStoreVisit visit, void *data,
                      GError **error)
{
    bool found = *key ? check_key(key, error) && self->ops->stat(self, key, visit, data, error)
                      : vercd_fail_absent(error);
    return found || explain(self, "look up", key, error);
}

static bool note_size(const VercdStoreItem *item, void *size, GError **error)
{
    *(uint64_t *)size = item->size;
    return true;
}

bool vercd_store_size(VercdStore *self, const char *key, uint64_t *size, GError **error)
{
    return vercd_store_stat(self, key, note_size, size, error);
}

bool vercd_store_list(VercdStore *self, const char *folder, VercdStoreVisit visit, void *data,
                      GError **error)
{
    return (check_folder(folder, error) && self->ops->list(self, folder, visit, data, error)) ||
           explain(self, "list", folder, error);
}

bool vercd_store_remove(VercdStore *self, const char *key, GError **error)
{
    return (check_key(key, error) && self->ops->remove(self, key, error)) ||
           explain(self, "remove", key, error);
}

typedef struct {
    VercdStore *store;
    int64_t before;
    uint64_t bytes;
} Sweep;

static bool sweep_item(const VercdStoreItem *item, void *data, GError **error)
{
    Sweep *sweep = data;
    g_autofree char *name = g_path_get_basename(item->key);
    if (item->is_folder || !g_str_has_prefix(name, VERCD_TEMPORARY_PREFIX) ||
        item->mtime >= sweep->before)
        return true;
    if (!vercd_store_remove(sweep->store, item->key, error))
        return false;
    sweep->bytes += item->size;
    return true;
}

bool vercd_store_sweep(VercdStore *self, int64_t before, uint64_t *bytes, GError **error)
{
    Sweep sweep = {self, before};
    bool swept = self->ops->list_with_drafts == NULL ||
                 self->ops->list_with_drafts(self, sweep_item, &sweep, error);
    *bytes += sweep.bytes;
    return swept || explain(self, "sweep", "", error);
}
