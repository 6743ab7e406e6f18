/* store/webhdfs.c: a store in a folder of HDFS. A file is visible while it is written, and one
 * whose upload broke off looks finished, so each is written under a temporary name and renamed. */
#include "store/backend.h"

#include "store/webhdfs_client.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PATH_LIMIT 8000 /* HDFS's own */

typedef struct {
    VercdStore base;
    VercdHdfsClient *client;
    char *root;
} Hdfs;

typedef struct {
    bool is_folder;
    int64_t id, mtime;
    uint64_t size;
    char tag[64];
} Status;

static char *full_path(VercdStore *store, const char *key)
{
    return vercd_path_join(((Hdfs *)store)->root, key);
}

static VercdHdfsClient *client_of(VercdStore *store)
{
    return ((Hdfs *)store)->client;
}

static bool parse_status(const json_t *json, Status *status, GError **error)
{
    int64_t size = vercd_json_int(json, "length");
    int64_t milliseconds = vercd_json_int(json, "modificationTime");
    if (!vercd_json_string(json, "type") || !json_is_integer(json_object_get(json, "length")) ||
        size < 0)
        return vercd_fail(error, VERCD_ERROR_FAILED, "HDFS sent a malformed file status");
    *status = (Status){vercd_json_is(json, "type", "DIRECTORY"), vercd_json_int(json, "fileId"),
                       milliseconds / 1000, size};
    (void)snprintf(status->tag, sizeof status->tag, "%" PRId64 "-%" PRId64 "-%" PRId64, status->id,
                   size, milliseconds);
    return true;
}

/* A folder is VERCD_ERROR_NOT_FOUND. With no retry, this is a call of its own. */
static bool stat_file(VercdHdfsClient *client, const char *path, VercdRetry *retry, Status *status,
                      GError **error)
{
    g_auto(VercdHdfsCall) call = {"GET", path, "op=GETFILESTATUS", "FileStatus"};
    bool answered = retry ? vercd_hdfs_attempt(client, &call, retry, error)
                          : vercd_hdfs_send(client, &call, error);
    return answered && parse_status(json_object_get(call.json, "FileStatus"), status, error) &&
           (!status->is_folder || vercd_fail_absent(error));
}

typedef struct {
    VercdHdfsClient *client;
    const char *path;
    bool replace;
    uint64_t size;
    VercdStoreSource source;
    void *data;
    GError *source_error;
    VercdHdfsCall call;
    GPtrArray *drafts; /* temporary paths that may exist; the last is the present one */
    Status written;    /* of the present one */
} Write;

/* Keeps the source's error apart, so that it is not taken for a passing fault of the cluster. */
static bool read_source(VercdRange range, void *out, void *data, GError **error)
{
    Write *write = data;
    return write->source(range, out, write->data, &write->source_error) ||
           vercd_fail(error, VERCD_ERROR_FAILED, "the source failed");
}

static bool attempt_draft(VercdRetry *retry, void *data, GError **error)
{
    Write *write = data;
    /* A new name each time: a DataNode may still be writing to the last one. */
    const char *slash = strrchr(write->path, '/');
    char *draft = g_strdup_printf("%.*s" VERCD_TEMPORARY_PREFIX "%s",
                                  slash ? (int)(slash + 1 - write->path) : 0, write->path,
                                  vercd_random_hex().text);
    g_ptr_array_add(write->drafts, draft);
    VercdRequest transfer = {.size = write->size, .source = read_source, .source_data = write};
    write->call.method = "PUT";
    write->call.path = draft;
    /* Without sync_block, DataNodes do not sync what they acknowledge. */
    write->call.query = "op=CREATE&overwrite=false&createflag=create,sync_block";
    write->call.transfer = &transfer;
    g_autoptr(GError) problem = NULL;
    if (!vercd_hdfs_attempt(write->client, &write->call, retry, &problem)) {
        /* libcurl sends a request twice if the first reply is lost on a reused connection. */
        if (vercd_hdfs_call_failed_with(&write->call, "FileAlreadyExistsException"))
            problem->code = VERCD_ERROR_UNAVAILABLE;
        return vercd_propagate(error, &problem);
    }
    if (!stat_file(write->client, draft, retry, &write->written, &problem) &&
        !vercd_allow_absent(error, &problem))
        return false;
    return (problem == NULL && write->written.size == write->size) ||
           vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "HDFS did not keep all that it was sent");
}

static bool attempt_rename(VercdRetry *retry, void *data, GError **error)
{
    Write *write = data;
    g_autoptr(GString) query = g_string_new(NULL);
    g_string_printf(query, "op=RENAME&renameoptions=%s&destination=/",
                    write->replace ? "OVERWRITE" : "NONE");
    vercd_http_escape(query, write->path, "/");
    g_auto(VercdHdfsCall) call = {"PUT", write->drafts->pdata[write->drafts->len - 1], query->str};
    g_autoptr(GError) problem = NULL;
    /* A gateway that ignores renameoptions answers with a boolean instead of an exception. */
    if (vercd_hdfs_attempt(write->client, &call, retry, &problem) &&
        (call.json == NULL || vercd_json_bool(call.json, "boolean")))
        return true;
    if (problem != NULL && !vercd_error_is(problem, VERCD_ERROR_FAILED))
        return vercd_propagate(error, &problem);

    /* A file keeps its id when renamed, which shows up an earlier attempt that worked. */
    Status target;
    g_autoptr(GError) absence = NULL;
    if (stat_file(write->client, write->path, retry, &target, &absence)) {
        if (target.id != 0 && target.id == write->written.id)
            return true;
        if (!write->replace)
            return vercd_fail_exists(error);
    } else if (!vercd_error_is(absence, VERCD_ERROR_NOT_FOUND)) {
        return vercd_propagate(error, &absence);
    }
    return problem ? vercd_propagate(error, &problem)
                   : vercd_fail(error, VERCD_ERROR_FAILED, "HDFS refused to rename a file to it");
}

static bool attempt_discard(VercdRetry *retry, void *data, GError **error)
{
    const Write *write = data;
    /* The whole of this is one short attempt, however many drafts there are. */
    retry->furthest = UINT64_MAX;
    for (guint i = write->drafts->len; i-- > 0;) {
        g_auto(VercdHdfsCall) call = {"DELETE", write->drafts->pdata[i], "op=DELETE", "boolean"};
        if (!vercd_hdfs_attempt(write->client, &call, retry, error))
            return false;
    }
    return true;
}

static bool write_file(VercdStore *store, const char *key, Write *write, GError **error)
{
    g_autofree char *path = full_path(store, key);
    if (strchr(path, ':') != NULL)
        return vercd_fail(error, VERCD_ERROR_INVALID, "HDFS allows no ':' in a name");
    g_autoptr(GPtrArray) drafts = g_ptr_array_new_with_free_func(g_free);
    write->client = client_of(store);
    write->path = path;
    write->drafts = drafts;

    VercdHealth *health = vercd_hdfs_client_health(write->client);
    g_autoptr(GError) problem = NULL;
    bool written = vercd_retry(health, attempt_draft, write, &problem) &&
                   vercd_retry(health, attempt_rename, write, &problem);
    vercd_hdfs_call_clear(&write->call);
    if (written)
        g_ptr_array_remove_index(drafts, drafts->len - 1);
    vercd_retry_cleanup(health, attempt_discard, write);
    return written || vercd_propagate(error, write->source_error ? &write->source_error : &problem);
}

static bool hdfs_create(VercdStore *store, const char *key, GBytes *data, GError **error)
{
    Write write = {.size = g_bytes_get_size(data), .source = vercd_source_of_bytes, .data = data};
    return write_file(store, key, &write, error);
}

static bool hdfs_upload(VercdStore *store, const char *key, uint64_t size, VercdStoreSource source,
                        void *data, GError **error)
{
    Write write = {.replace = true, .size = size, .source = source, .data = data};
    return write_file(store, key, &write, error);
}

/* OPEN takes no precondition. One reply holds bytes of one file; those of several replies count as
 * one file's only if its status is the same before and after them. */
typedef struct {
    VercdHdfsClient *client;
    const char *path;
    const char *wanted; /* the caller's tag, or NULL */
    bool is_whole;
    size_t limit; /* if is_whole */
    VercdDownload download;
    VercdHdfsCall call;
    bool has_failed;
    Status before; /* its tag is empty until it is known */
} Fetch;

/* The file may have been replaced by one of another size since it was looked up. */
static bool accept_entire(const VercdReply *reply, void *data, GError **error)
{
    Fetch *fetch = data;
    uint64_t size;
    if (!vercd_parse_count(vercd_reply_header(reply, "content-length"), &size) ||
        size == fetch->before.size)
        return true;
    fetch->before.tag[0] = '\0';
    return vercd_download_allocate(&fetch->download, size, fetch->limit, error);
}

static bool open_rest(Fetch *fetch, bool is_entire, VercdRetry *retry, GError **error)
{
    VercdDownload *download = &fetch->download;
    if (download->done == download->range.length)
        return true;
    g_autofree char *ranged = g_strdup_printf("op=OPEN&offset=%" PRIu64 "&length=%" PRIu64,
                                              download->range.offset + download->done,
                                              download->range.length - download->done);
    VercdRequest transfer = {
        .download = download, .accept = is_entire ? accept_entire : NULL, .accept_data = fetch};
    fetch->call.method = "GET";
    fetch->call.path = fetch->path;
    fetch->call.query = is_entire ? "op=OPEN" : ranged;
    fetch->call.transfer = &transfer;
    if (!vercd_hdfs_attempt(fetch->client, &fetch->call, retry, error))
        return false;
    if (download->done == download->range.length)
        return true;
    /* A whole reply with too little in it may be anyone's page, so none of it is kept. */
    download->done = 0;
    return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "the reply ended early");
}

/* A reply with all of a file is whole if the file had that size just before it or just after. */
static bool check_entire(const Fetch *fetch, VercdRetry *retry, GError **error)
{
    Status status = fetch->before;
    if (status.size != fetch->download.done &&
        !stat_file(fetch->client, fetch->path, retry, &status, error))
        return false;
    return status.size == fetch->download.done ||
           vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "the reply is not as long as the file");
}

/* Compares the file with what the bytes so far came from, and starts again if it is another. */
static bool check_file(Fetch *fetch, VercdRetry *retry, GError **error)
{
    VercdDownload *download = &fetch->download;
    Status status;
    if (!stat_file(fetch->client, fetch->path, retry, &status, error))
        return false;
    if (fetch->wanted != NULL && !g_str_equal(status.tag, fetch->wanted))
        return vercd_fail_changed(error);
    if (fetch->wanted == NULL && !g_str_equal(status.tag, fetch->before.tag)) {
        fetch->before = status;
        download->done = 0;
        if (fetch->is_whole)
            return vercd_download_allocate(download, status.size, fetch->limit, error);
    }
    return status.size >= download->range.offset + download->range.length ||
           vercd_fail_too_short(error, download->range);
}

static bool attempt_fetch(VercdRetry *retry, void *data, GError **error)
{
    Fetch *fetch = data;
    bool is_checked = fetch->is_whole || fetch->has_failed;
    fetch->has_failed = true;
    if (is_checked && !check_file(fetch, retry, error))
        return false;

    bool is_entire = fetch->is_whole && fetch->download.done == 0;
    g_autoptr(GError) problem = NULL;
    if (!open_rest(fetch, is_entire, retry, &problem)) {
        /* Reading past the end looks like a passing fault, and there may be no second attempt. */
        g_autoptr(GError) cause = NULL;
        if (retry->is_brief && vercd_error_is(problem, VERCD_ERROR_UNAVAILABLE) &&
            vercd_retry_time_left(retry) > 0 && !check_file(fetch, retry, &cause))
            return vercd_propagate(error, &cause);
        return vercd_propagate(error, &problem);
    }
    if (is_entire)
        return check_entire(fetch, retry, error);
    if (!is_checked && fetch->wanted == NULL)
        return true;
    return check_file(fetch, retry, error) &&
           (fetch->download.done == fetch->download.range.length ||
            vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "it was replaced while it was being read"));
}

static bool run_fetch(VercdStore *store, const char *key, Fetch *fetch, GError **error)
{
    g_autofree char *path = full_path(store, key);
    fetch->client = client_of(store);
    fetch->path = path;
    bool fetched =
        vercd_retry(vercd_hdfs_client_health(fetch->client), attempt_fetch, fetch, error);
    vercd_hdfs_call_clear(&fetch->call);
    return fetched;
}

static GBytes *hdfs_get(VercdStore *store, const char *key, size_t limit, GError **error)
{
    Fetch fetch = {.is_whole = true, .limit = limit};
    if (run_fetch(store, key, &fetch, error))
        return g_bytes_new_take(fetch.download.out, fetch.download.done);
    g_free(fetch.download.out);
    return NULL;
}

static bool hdfs_read(VercdStore *store, const char *key, const char *tag, VercdRange range,
                      void *out, GError **error)
{
    return run_fetch(store, key, &(Fetch){.wanted = tag, .download = {range, out}}, error);
}

static bool visit_status(const char *key, const Status *status, VercdStoreVisit visit, void *data,
                         GError **error)
{
    VercdStoreItem item = {key, status->size, status->mtime, status->tag, status->is_folder};
    return visit(&item, data, error);
}

static bool hdfs_stat(VercdStore *store, const char *key, VercdStoreVisit visit, void *data,
                      GError **error)
{
    g_autofree char *path = full_path(store, key);
    Status status;
    return stat_file(client_of(store), path, NULL, &status, error) &&
           visit_status(key, &status, visit, data, error);
}

/* The listing of one folder. */
typedef struct {
    VercdStore *store;
    const char *folder;
    VercdStoreVisit visit;
    void *data;
    bool with_drafts, has_entries;
} Listing;

static bool walk(Listing *listing, GError **error);

static bool visit_entry(Listing *listing, const json_t *entry, GError **error)
{
    const char *name = vercd_json_string(entry, "pathSuffix");
    Status status;
    if (!parse_status(entry, &status, error))
        return false;
    if (name == NULL || strchr(name, '/') != NULL || !vercd_path_is_plain(name) ||
        strlen(listing->folder) > PATH_LIMIT)
        return vercd_fail(error, VERCD_ERROR_FAILED, "HDFS listed an impossible name");
    /* A file lists itself, with no name. */
    if (*name == '\0' || (!listing->with_drafts && g_str_has_prefix(name, VERCD_TEMPORARY_PREFIX)))
        return true;

    listing->has_entries = true;
    g_autofree char *key = vercd_path_join(listing->folder, name);
    Listing below = {listing->store, key, listing->visit, listing->data, listing->with_drafts};
    if (status.is_folder && !walk(&below, error))
        return false;
    return below.has_entries || visit_status(key, &status, listing->visit, listing->data, error);
}

/* Replaces *after with the last name of this page, or with NULL if no page follows. */
static bool list_page(Listing *listing, char **after, GError **error)
{
    g_autofree char *previous = g_steal_pointer(after);
    g_autofree char *path = full_path(listing->store, listing->folder);
    g_autoptr(GString) query = g_string_new("op=LISTSTATUS_BATCH");
    if (previous != NULL) {
        /* Hadoop 3.5.0 ignores the documented spelling, startAfter. */
        g_string_append(query, "&startafter=");
        vercd_http_escape(query, previous, NULL);
    }
    g_auto(VercdHdfsCall) call = {"GET", path, query->str, "DirectoryListing"};
    g_autoptr(GError) problem = NULL;
    if (!vercd_hdfs_send(client_of(listing->store), &call, &problem))
        return vercd_allow_absent(error, &problem);

    const json_t *page = json_object_get(call.json, "DirectoryListing");
    const json_t *remaining = json_object_get(page, "remainingEntries");
    const json_t *entries = json_object_get(
        json_object_get(json_object_get(page, "partialListing"), "FileStatuses"), "FileStatus");
    const char *last =
        vercd_json_text(json_array_get(entries, json_array_size(entries) - 1), "pathSuffix");
    bool has_more = json_integer_value(remaining) > 0;
    if (!json_is_array(entries) || !json_is_integer(remaining) ||
        (has_more && (*last == '\0' || g_strcmp0(last, previous) == 0)))
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "the listing is incomplete, and the server gives no way to continue it");
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (!visit_entry(listing, json_array_get(entries, i), error))
            return false;
    *after = has_more ? g_strdup(last) : NULL;
    return true;
}

static bool walk(Listing *listing, GError **error)
{
    g_autofree char *after = NULL;
    do {
        if (!list_page(listing, &after, error))
            return false;
    } while (after != NULL);
    return true;
}

static bool hdfs_list(VercdStore *store, const char *folder, VercdStoreVisit visit, void *data,
                      GError **error)
{
    return walk(&(Listing){store, folder, visit, data}, error);
}

static bool hdfs_list_with_drafts(VercdStore *store, VercdStoreVisit visit, void *data,
                                  GError **error)
{
    return walk(&(Listing){store, "", visit, data, .with_drafts = true}, error);
}

static bool hdfs_remove(VercdStore *store, const char *key, GError **error)
{
    g_autofree char *path = full_path(store, key);
    g_auto(VercdHdfsCall) call = {"DELETE", path, "op=DELETE&recursive=false", "boolean"};
    g_autoptr(GError) problem = NULL;
    return vercd_hdfs_send(client_of(store), &call, &problem) ||
           vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) ||
           vercd_hdfs_call_failed_with(&call, "PathIsNotEmptyDirectoryException") ||
           vercd_propagate(error, &problem);
}

static const char *hdfs_server(VercdStore *store)
{
    return vercd_hdfs_client_active(client_of(store));
}

static void hdfs_free(VercdStore *store)
{
    Hdfs *self = (Hdfs *)store;
    vercd_hdfs_client_free(self->client);
    g_free(self->root);
    g_free(self);
}

VercdStore *vercd_webhdfs_open(const VercdUrl *url)
{
    static const VercdStoreOps OPS = {hdfs_create, hdfs_upload, hdfs_get,
                                      hdfs_read,   hdfs_stat,   hdfs_list,
                                      hdfs_remove, hdfs_free,   hdfs_list_with_drafts,
                                      hdfs_server};
    Hdfs *self = g_new0(Hdfs, 1);
    self->base.ops = &OPS;
    self->client = vercd_hdfs_client_new(url, &self->base.closed);
    self->root = g_strdup(url->path);
    return &self->base;
}
