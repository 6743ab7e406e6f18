/* store/s3.c: a store under a prefix of an S3 bucket. A tag is an ETag without its quotes. */
#include "store/backend.h"

#include "store/s3_client.h"
#include "store/s3_upload.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    VercdStore base;
    VercdS3Client *client;
    char *prefix; /* empty, or ending in a slash */
} S3;

static char *full_key(VercdStore *store, const char *key)
{
    return g_strconcat(((S3 *)store)->prefix, key, NULL);
}

static VercdS3Client *client_of(VercdStore *store)
{
    return ((S3 *)store)->client;
}

/* NULL if etag is missing or unfit to be sent back. */
static char *tag_of(const char *etag)
{
    if (etag == NULL || *etag == '\0' || !vercd_http_is_token(etag))
        return NULL;
    /* A proxy that compresses marks the store's ETag as weak. */
    if (g_str_has_prefix(etag, "W/"))
        etag += strlen("W/");
    etag += *etag == '"';
    return g_strndup(etag, strcspn(etag, "\""));
}

/* What the headers of a reply to GET say. */
typedef struct {
    uint64_t start, size; /* where the body starts, and the whole object's size */
    char *tag;
} Object;

static void object_clear(Object *object)
{
    g_free(object->tag);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Object, object_clear)

static bool describe(const VercdReply *reply, Object *object, GError **error)
{
    bool has_size;
    if (reply->status == 206) {
        const char *range = vercd_reply_header(reply, "content-range");
        g_auto(GStrv) parts = g_strsplit_set(range ? range : "", " -/", -1);
        has_size = g_strv_length(parts) == 4 && vercd_parse_count(parts[1], &object->start) &&
                   vercd_parse_count(parts[3], &object->size);
    } else {
        has_size = vercd_parse_count(vercd_reply_header(reply, "content-length"), &object->size);
    }
    object->tag = tag_of(vercd_reply_header(reply, "etag"));
    return (has_size && object->tag != NULL) ||
           vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "the reply lacks the object's size or ETag");
}

static bool s3_create(VercdStore *store, const char *key, GBytes *data, GError **error)
{
    g_autofree char *full = full_key(store, key);
    g_auto(VercdS3Call) call = {
        .method = "PUT", .key = full, .headers = {"if-none-match: *"}, .body = data};
    g_autoptr(GError) problem = NULL;
    if (vercd_s3_send(client_of(store), &call, &problem))
        return true;
    return call.reply.status == 412 ? vercd_fail_exists(error) : vercd_propagate(error, &problem);
}

static bool s3_upload(VercdStore *store, const char *key, uint64_t size, VercdStoreSource source,
                      void *data, GError **error)
{
    g_autofree char *full = full_key(store, key);
    return vercd_s3_upload(client_of(store), full, size, source, data, error);
}

typedef struct {
    VercdS3Client *client;
    const char *key;
    const char *wanted; /* the caller's tag, or NULL */
    bool is_whole;
    size_t limit; /* if is_whole */
    VercdDownload download;
    char *seen; /* the tag of the bytes that have come so far */
} Fetch;

static const char *expected_tag(const Fetch *fetch)
{
    return fetch->wanted ? fetch->wanted : fetch->download.done > 0 ? fetch->seen : NULL;
}

static bool fail_replaced(Fetch *fetch, GError **error)
{
    if (fetch->wanted != NULL)
        return vercd_fail_changed(error);
    fetch->download.done = 0;
    return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "it was replaced while it was being read");
}

static bool accept_object(const VercdReply *reply, void *data, GError **error)
{
    Fetch *fetch = data;
    VercdDownload *download = &fetch->download;
    g_auto(Object) object = {0};
    if (!describe(reply, &object, error))
        return false;
    /* Not every server honours If-Match. */
    if (expected_tag(fetch) != NULL && !g_str_equal(object.tag, expected_tag(fetch)))
        return fail_replaced(fetch, error);
    g_free(fetch->seen);
    fetch->seen = g_steal_pointer(&object.tag);

    if (fetch->is_whole && download->done == 0 &&
        !vercd_download_allocate(download, object.size, fetch->limit, error))
        return false;
    if (object.size < download->range.offset + download->range.length)
        return vercd_fail_too_short(error, download->range);
    if (object.start != download->range.offset + download->done)
        return vercd_fail(error, VERCD_ERROR_UNSUPPORTED, "the server ignores the Range header");
    return true;
}

static bool attempt_fetch(VercdRetry *retry, void *data, GError **error)
{
    Fetch *fetch = data;
    VercdDownload *download = &fetch->download;
    if (download->done > 0 && download->done == download->range.length)
        return true;
    /* Even a whole object is asked for as a range: Content-Range then shows up a short body. */
    g_autoptr(GString) range = g_string_new(NULL);
    g_string_printf(range, "range: bytes=%" PRIu64 "-", download->range.offset + download->done);
    if (!fetch->is_whole)
        g_string_append_printf(range, "%" PRIu64,
                               download->range.offset + download->range.length - 1);
    const char *tag = expected_tag(fetch);
    g_autofree char *condition = tag ? g_strdup_printf("if-match: \"%s\"", tag) : NULL;
    g_auto(VercdS3Call) call = {.method = "GET",
                                .key = fetch->key,
                                .headers = {range->str, condition},
                                .download = download,
                                .accept = accept_object,
                                .accept_data = fetch};
    g_autoptr(GError) problem = NULL;
    if (vercd_s3_attempt(fetch->client, &call, retry, &problem))
        return download->done == download->range.length ||
               vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "the reply ended early");

    bool is_past_end = vercd_s3_call_failed_with(&call, "InvalidRange");
    if (call.reply.status == 412 || (is_past_end && download->done > 0))
        return fail_replaced(fetch, error);
    if (!is_past_end)
        return vercd_propagate(error, &problem);
    return fetch->is_whole ? vercd_download_allocate(download, 0, fetch->limit, error)
                           : vercd_fail_too_short(error, download->range);
}

static bool run_fetch(VercdStore *store, const char *key, Fetch *fetch, GError **error)
{
    g_autofree char *full = full_key(store, key);
    fetch->client = client_of(store);
    fetch->key = full;
    bool fetched = vercd_retry(vercd_s3_client_health(fetch->client), attempt_fetch, fetch, error);
    g_free(fetch->seen);
    return fetched;
}

static GBytes *s3_get(VercdStore *store, const char *key, size_t limit, GError **error)
{
    Fetch fetch = {.is_whole = true, .limit = limit};
    if (run_fetch(store, key, &fetch, error))
        return g_bytes_new_take(fetch.download.out, fetch.download.done);
    g_free(fetch.download.out);
    return NULL;
}

/* Asks with GET, since the answer to HEAD does not tell a missing key from a missing bucket. */
static bool s3_stat(VercdStore *store, const char *key, VercdStoreVisit visit, void *data,
                    GError **error)
{
    g_autofree char *full = full_key(store, key);
    g_auto(VercdS3Call) call = {.method = "GET", .key = full, .headers = {"range: bytes=0-0"}};
    g_autoptr(GError) problem = NULL;
    if (!vercd_s3_send(client_of(store), &call, &problem)) {
        if (!vercd_s3_call_failed_with(&call, "InvalidRange"))
            return vercd_propagate(error, &problem);
        call.headers[0] = NULL; /* an empty object has no first byte */
        if (!vercd_s3_send(client_of(store), &call, error))
            return false;
    }
    g_auto(Object) object = {0};
    if (!describe(&call.reply, &object, error))
        return false;
    int64_t mtime = vercd_reply_mtime(&call.reply);
    if (mtime < 0)
        return vercd_fail(error, VERCD_ERROR_FAILED, "the reply lacks the object's time");
    return visit(&(VercdStoreItem){key, object.size, mtime, object.tag}, data, error);
}

static bool require_tag(const VercdStoreItem *item, void *tag, GError **error)
{
    return g_str_equal(item->tag, tag) || vercd_fail_changed(error);
}

static bool s3_read(VercdStore *store, const char *key, const char *tag, VercdRange range,
                    void *out, GError **error)
{
    if (tag != NULL && !vercd_http_is_token(tag))
        return vercd_fail_changed(error);
    Fetch fetch = {.wanted = tag, .download = {range, out}};
    g_autoptr(GError) problem = NULL;
    if (run_fetch(store, key, &fetch, &problem))
        return true;
    /* A server may judge the range before the tag. */
    if (tag != NULL && vercd_error_is(problem, VERCD_ERROR_DAMAGED) &&
        !s3_stat(store, key, require_tag, (void *)tag, error))
        return false;
    return vercd_propagate(error, &problem);
}

typedef struct {
    const char *prefix; /* of the listing */
    size_t hidden;      /* how much of it is the store's own */
    VercdStoreVisit visit;
    void *data;
} Listing;

static bool visit_entry(const Listing *listing, const VercdXml *entry, bool is_escaped,
                        GError **error)
{
    g_autofree char *raw = g_strdup(vercd_xml_text(entry, "Key"));
    g_autofree char *key =
        is_escaped ? g_uri_unescape_string(g_strdelimit(raw, "+", ' '), NULL) : g_strdup(raw);
    g_autofree char *tag = tag_of(vercd_xml_text(entry, "ETag"));
    VercdStoreItem item = {.mtime =
                               vercd_seconds_of_iso_time(vercd_xml_text(entry, "LastModified")),
                           .tag = tag ? tag : ""};
    bool is_sound = key != NULL && g_str_has_prefix(key, listing->prefix) && item.mtime >= 0 &&
                    vercd_parse_count(vercd_xml_text(entry, "Size"), &item.size);
    item.is_folder = is_sound && item.size == 0 && g_str_has_suffix(key, "/");
    if (!is_sound || (tag == NULL && !item.is_folder)) {
        g_autofree char *name = vercd_quote_server(raw, NULL);
        return vercd_fail(error, VERCD_ERROR_FAILED, "the listing's entry for '%s' is malformed",
                          name);
    }
    if (item.is_folder && g_str_equal(key, listing->prefix))
        return true;
    if (item.is_folder)
        key[strlen(key) - 1] = '\0';
    item.key = key + listing->hidden;
    return listing->visit(&item, listing->data, error);
}

/* Replaces *token with that of the next page, or with NULL after the last. */
static bool list_page(VercdS3Client *client, const Listing *listing, char **token, GError **error)
{
    g_autofree char *previous = g_steal_pointer(token);
    g_autoptr(GString) query = g_string_new(NULL);
    if (previous != NULL) {
        g_string_append(query, "continuation-token=");
        vercd_http_escape(query, previous, NULL);
        g_string_append_c(query, '&');
    }
    g_string_append(query, "encoding-type=url&list-type=2&prefix=");
    vercd_http_escape(query, listing->prefix, NULL);
    g_auto(VercdS3Call) call = {.method = "GET", .query = query->str, .result = "ListBucketResult"};
    if (!vercd_s3_send(client, &call, error))
        return false;

    const VercdXml *page = call.document;
    bool is_escaped = g_str_equal(vercd_xml_text(page, "EncodingType"), "url");
    for (guint i = 0; i < page->children->len; i++) {
        const VercdXml *entry = page->children->pdata[i];
        if (vercd_xml_is(entry, "Contents") && !visit_entry(listing, entry, is_escaped, error))
            return false;
    }
    if (g_str_equal(vercd_xml_text(page, "IsTruncated"), "false"))
        return true;
    const char *next = vercd_xml_text(page, "NextContinuationToken");
    if (*next == '\0' || g_strcmp0(next, previous) == 0)
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "the listing is incomplete, and the server gives no way to continue it");
    *token = g_strdup(next);
    return true;
}

static bool s3_list(VercdStore *store, const char *folder, VercdStoreVisit visit, void *data,
                    GError **error)
{
    const S3 *self = (S3 *)store;
    g_autofree char *prefix = g_strconcat(self->prefix, folder, *folder ? "/" : "", NULL);
    Listing listing = {prefix, strlen(self->prefix), visit, data};
    g_autofree char *token = NULL;
    do {
        if (!list_page(self->client, &listing, &token, error))
            return false;
    } while (token != NULL);
    return true;
}

static bool s3_remove(VercdStore *store, const char *key, GError **error)
{
    g_autofree char *full = full_key(store, key);
    g_auto(VercdS3Call) call = {.method = "DELETE", .key = full};
    g_autoptr(GError) problem = NULL;
    return vercd_s3_send(client_of(store), &call, &problem) || vercd_allow_absent(error, &problem);
}

static void s3_free(VercdStore *store)
{
    S3 *self = (S3 *)store;
    vercd_s3_client_free(self->client);
    g_free(self->prefix);
    g_free(self);
}

VercdStore *vercd_s3_open(const VercdUrl *url, GError **error)
{
    static const VercdStoreOps OPS = {s3_create, s3_upload, s3_get,    s3_read,
                                      s3_stat,   s3_list,   s3_remove, s3_free};
    g_autofree S3 *self = g_new0(S3, 1);
    self->base.ops = &OPS;
    self->client = vercd_s3_client_new(url, &self->base.closed, error);
    if (self->client == NULL)
        return NULL;
    self->prefix = g_strconcat(url->path, *url->path ? "/" : "", NULL);
    return &g_steal_pointer(&self)->base;
}
