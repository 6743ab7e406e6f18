/* A version's files for those who have no mount, and what the server says of itself. */
#include "api/metrics.h"
#include "api/routes.h"
#include "api/server.h"
#include "meta/content.h"
#include "meta/version.h"

#define USUAL_LIMIT 1000

/* The file or folder that a call names. */
typedef struct {
    VercdBody body;
    json_t *version;
    VercdTree *tree;
    VercdEntry entry;
} Found;

static void free_found(Found *self)
{
    vercd_entry_clear(&self->entry);
    g_clear_pointer(&self->tree, vercd_tree_unref);
    json_decref(self->version);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Found, free_found)

static bool check_built(const json_t *version, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    if (!vercd_version_check_kept(version, error))
        return false;
    if (vercd_version_has_ended(version))
        return vercd_version_fail_ended(version, error);
    return vercd_version_is_built(version) ||
           vercd_fail(error, VERCD_ERROR_NOT_YET,
                      "%s is not built, so it has no files yet; 'vercd build %s' builds it", ref,
                      ref);
}

static const char *path_of(const VercdCall *call)
{
    const char *path = vercd_json_text(call->arguments, "path");
    return path + strspn(path, "/");
}

static VercdTree *open_tree(const VercdCall *call, const json_t *version, GError **error)
{
    VercdMeta *meta = call->daemon->workshop.meta;
    if (!vercd_json_bool(call->arguments, "code"))
        return check_built(version, error) ? vercd_version_tree(meta, version, VERCD_FETCH, error)
                                           : NULL;
    if (vercd_json_string(version, "code") == NULL)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "%s has no recorded code",
                               vercd_json_text(version, "ref"));
    return vercd_meta_open_tree(meta, vercd_json_text(version, "code"), VERCD_FETCH, error);
}

static Found *find(const VercdCall *call, GError **error)
{
    g_autoptr(Found) self = g_new0(Found, 1);
    self->version = vercd_call_version(call, error);
    self->tree = self->version ? open_tree(call, self->version, error) : NULL;
    if (self->tree == NULL)
        return NULL;
    g_autoptr(GError) problem = NULL;
    if (vercd_tree_resolve(self->tree, 0, path_of(call), &self->entry, &problem))
        return g_steal_pointer(&self);
    if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "%s has no '%s'",
                               vercd_json_text(self->version, "ref"), path_of(call));
    vercd_propagate(error, &problem);
    return NULL;
}

/* Names are bytes, which JSON cannot hold; so "path" is percent-encoded. */
static json_t *describe_entry(const VercdEntry *entry, const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    json_t *described = json_pack(
        "{so ss ss sI sb}", "name", vercd_json_message(entry->name), "path", escaped, "type",
        vercd_is_file(entry->type)    ? "file"
        : entry->type == VERCD_FOLDER ? "folder"
                                      : "symlink",
        "size", (json_int_t)(entry->type == VERCD_FOLDER ? 0 : entry->size), "executable",
        entry->type == VERCD_EXECUTABLE);
    if (entry->type == VERCD_FILE || entry->type == VERCD_EXECUTABLE)
        vercd_json_set_string(described, "sha256", vercd_hash_hex(entry->id).text);
    vercd_json_set_string(described, "target", entry->target);
    return described;
}

/* A page starts after so many entries, which is stable since a version never changes. */
static json_t *list_folder(const VercdCall *call, GError **error)
{
    g_autoptr(Found) found = find(call, error);
    VercdPositions all = {0};
    if (found == NULL ||
        (found->entry.type == VERCD_FOLDER &&
         !vercd_tree_children(found->tree, found->entry.position, &all, VERCD_FETCH, error)))
        return NULL;
    uint64_t total = all.end > all.first ? all.end - all.first : 0,
             limit = (uint64_t)vercd_json_int(call->arguments, "limit"),
             start = g_ascii_strtoull(vercd_json_text(call->arguments, "after"), NULL, 10),
             end = MIN(total, MIN(start, total) + (limit ? limit : USUAL_LIMIT));
    g_autoptr(json_t) entries = json_array();
    g_auto(VercdEntry) entry = {0};
    for (uint64_t i = start; i < end; i++) {
        if (!vercd_tree_at(found->tree, all.first + i, &entry, VERCD_FETCH, error))
            return NULL;
        g_autofree char *path = g_build_filename(path_of(call), entry.name, NULL);
        json_array_append_new(entries, describe_entry(&entry, path));
    }
    return json_pack("{ss sI so sI sO so}", "ref", vercd_json_text(found->version, "ref"), "inode",
                     (json_int_t)found->entry.position, "entry",
                     describe_entry(&found->entry, path_of(call)), "total", (json_int_t)total,
                     "entries", entries, "next",
                     end < total ? json_sprintf("%" G_GUINT64_FORMAT, end) : json_null());
}

static bool read_content(VercdBody *body, VercdRange range, void *out, GError **error)
{
    Found *self = (Found *)body;
    if (vercd_content_read(self->tree, &self->entry, range, out, VERCD_FETCH, error))
        return true;
    g_prefix_error(error, "cannot read '%s' of %s: ", self->entry.name,
                   vercd_json_text(self->version, "ref"));
    return false;
}

static void free_content(VercdBody *body)
{
    free_found((Found *)body);
}

static VercdBody *open_content(const VercdCall *call, GError **error)
{
    g_autoptr(Found) found = find(call, error);
    if (found == NULL)
        return NULL;
    const VercdEntry *entry = &found->entry;
    if (!vercd_is_file(entry->type))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "'%s' is a folder; GET /v1/%s/files lists it", path_of(call),
                               vercd_json_text(found->version, "ref"));
    found->body = (VercdBody){
        "application/octet-stream", entry->size,
        vercd_hash_hex(entry->type == VERCD_PINNED ? vercd_pin_id(&entry->pin) : entry->id),
        read_content, free_content};
    return &g_steal_pointer(&found)->body;
}

static VercdBody *open_metrics(const VercdCall *call, GError **error)
{
    GBytes *text = vercd_metrics_report(call->daemon, error);
    return text ? vercd_body_of_bytes("text/plain; version=0.0.4; charset=utf-8", text) : NULL;
}

static VercdBody *open_document(const VercdCall *call, GError **error)
{
    return vercd_body_of_json(vercd_server_document(call->server));
}

static json_t *open_page(const VercdCall *call, GError **error)
{
    const VercdDoor *door = vercd_server_open_page(
        call->server, (unsigned)vercd_json_int(call->arguments, "port"), error);
    return door ? json_pack("{so}", "url",
                            json_sprintf("%s/#token=%s", door->url, door->page_token.text))
                : NULL;
}

const VercdRoute VERCD_FILE_ROUTES[] = {
    {"GET", "/v1/{ref}/files", list_folder},
    {"GET", "/v1/{ref}/content", .open = open_content},
    {"GET", "/metrics", .open = open_metrics},
    {"GET", "/v1/openapi.json", .open = open_document},
    {"POST", "/v1/ui", open_page},
    {0},
};
