/* The folders above the versions, and the links beside them: under the root, and under meta/. */
#include "fs/reply.h"
#include "fs/walkers.h"
#include "meta/ref.h"
#include "meta/version.h"

/* `latest` is also invalidated when it moves; this bounds the harm if that comes late. */
#define CHANGING_SECONDS 1

static const char *const LINKS[] = {"latest", "ready", NULL};

static bool is_under_meta(fuse_ino_t node)
{
    return kind_of(node) == NODE_TOP
               ? position_of(node) == TOP_META || position_of(node) >= TOP_META_KINDS
               : position_of(node) & 1;
}

/* Whether a folder lists artifacts or namespaces. */
static bool lists_names(fuse_ino_t node)
{
    return kind_of(node) == NODE_TOP ? node == TOP_PRODUCTION || node >= TOP_KINDS
                                     : position_of(node) == NAMESPACE_POSITION;
}

/* What the keys of those start with. */
static char *prefix_of(const Request *request, GError **error)
{
    fuse_ino_t node = request->node;
    if (kind_of(node) == NODE_TOP)
        return g_strconcat(node == TOP_PRODUCTION
                               ? VERCD_PRODUCTION
                               : VERCD_KINDS[(node - TOP_KINDS) % VERCD_KIND_COUNT],
                           "/", NULL);
    g_autoptr(json_t) record = vercd_version_by_serial(request->fs->meta, serial_of(node), error);
    return record ? g_strconcat(vercd_json_text(record, "artifact"), "/", NULL) : NULL;
}

static VercdTable table_listed_by(fuse_ino_t node)
{
    return node == TOP_PRODUCTION ? VERCD_TABLE_NAMESPACES : VERCD_TABLE_ARTIFACTS;
}

/* 0 for an artifact whose versions have all been deleted. */
static fuse_ino_t name_node(fuse_ino_t parent, const json_t *record)
{
    if (parent != TOP_PRODUCTION && vercd_json_int(record, "live") == 0)
        return 0;
    return node_of(NODE_ARTIFACT, vercd_json_int(record, "serial"),
                   parent == TOP_PRODUCTION ? NAMESPACE_POSITION : is_under_meta(parent));
}

/* The fixed name at index within the root or meta/, with its node; NULL after the last. */
static const char *fixed_name(fuse_ino_t folder, unsigned index, fuse_ino_t *node)
{
    if (index >= VERCD_KIND_COUNT + (folder == TOP_ROOT ? 2 : 0))
        return NULL;
    if (index >= VERCD_KIND_COUNT) {
        *node = TOP_META + index - VERCD_KIND_COUNT;
        return *node == TOP_META ? "meta" : VERCD_PRODUCTION;
    }
    *node = (folder == TOP_ROOT ? TOP_KINDS : TOP_META_KINDS) + index;
    return VERCD_KINDS[index];
}

static const char *folder_name(const json_t *version)
{
    const char *slash = strrchr(vercd_json_text(version, "ref"), '/');
    return slash ? slash + 1 : "";
}

static struct stat link_attributes(const VercdFs *fs, fuse_ino_t node, const json_t *version)
{
    return vercd_attributes(fs, node, S_IFLNK | 0777, strlen(folder_name(version)),
                            vercd_json_int(version, "mtime"));
}

static fuse_ino_t version_node(fuse_ino_t parent, const json_t *version)
{
    return node_of(is_under_meta(parent) ? NODE_META_VERSION : NODE_FILE,
                   vercd_json_int(version, "serial"), 0);
}

static fuse_ino_t link_node(fuse_ino_t parent, const json_t *version, const char *name)
{
    uint32_t index = (uint32_t)vercd_checksum(name, strlen(name), 0);
    return node_of(NODE_LINK, vercd_json_int(version, "serial"), 2 * index + is_under_meta(parent));
}

/* Once the store has turned out to be another, no name can be vouched for. */
static bool check_store(const Request *request, GError **error)
{
    g_autoptr(GError) problem = NULL;
    vercd_meta_check_health(request->fs->meta, &problem);
    return !vercd_error_is(problem, VERCD_ERROR_DIVERGED) || vercd_propagate(error, &problem);
}

static bool look_up_name(const Request *request, GError **error)
{
    g_autofree char *prefix = prefix_of(request, error),
                    *composed = g_utf8_normalize(request->name, -1, G_NORMALIZE_NFC),
                    *key = g_strconcat(prefix, composed, NULL);
    g_autoptr(json_t) record = prefix
                                   ? vercd_catalog_get(vercd_meta_catalog(request->fs->meta),
                                                       table_listed_by(request->node), key, error)
                                   : NULL;
    if (record == NULL)
        return false;
    struct stat status = vercd_folder_attributes(request->fs, name_node(request->node, record),
                                                 vercd_json_int(record, "mtime"));
    return status.st_ino != 0 ? vercd_reply_entry(request, &status, FOREVER)
                              : vercd_fail(error, VERCD_ERROR_NOT_FOUND, "it was deleted");
}

static bool look_up_version(const Request *request, GError **error)
{
    g_autofree char *prefix = prefix_of(request, error),
                    *ref = g_strconcat(prefix, request->name, NULL);
    g_autoptr(json_t) version =
        prefix ? vercd_version_resolve(request->fs->meta, ref, error) : NULL;
    if (version == NULL)
        return false;
    if (strcmp(request->name, folder_name(version)) != 0) {
        struct stat status =
            link_attributes(request->fs, link_node(request->node, version, request->name), version);
        /* Nothing says which tag a version has lost, so the kernel keeps none. */
        return vercd_reply_entry(request, &status,
                                 g_strv_contains(LINKS, request->name) ? CHANGING_SECONDS : 0);
    }
    struct stat status = vercd_folder_attributes(request->fs, version_node(request->node, version),
                                                 vercd_json_int(version, "mtime"));
    return vercd_reply_entry(request, &status, FOREVER);
}

static bool look_up_fixed(const Request *request, GError **error)
{
    fuse_ino_t node = 0;
    const char *name = NULL;
    for (unsigned i = 0; (name = fixed_name(request->node, i, &node)) != NULL; i++) {
        struct stat status = vercd_folder_attributes(request->fs, node, request->fs->mounted_at);
        if (strcmp(name, request->name) == 0)
            return vercd_reply_entry(request, &status, FOREVER);
    }
    return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "no such name");
}

static bool look_up(const Request *request, GError **error)
{
    if (request->node == TOP_ROOT || request->node == TOP_META)
        return look_up_fixed(request, error);
    if (!vercd_name_check(request->name, NULL))
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "no such name");
    if (request->wait == VERCD_FETCH ? !vercd_meta_catch_up(request->fs->meta, error)
                                     : !check_store(request, error))
        return false;
    g_autoptr(GError) problem = NULL;
    if (lists_names(request->node) ? look_up_name(request, &problem)
                                   : look_up_version(request, &problem))
        return true;
    /* A name that the catalog lacks may yet be in the log. */
    if (request->wait == VERCD_LOCAL_ONLY && vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail(error, VERCD_ERROR_WOULD_FETCH, "the store must be asked");
    return vercd_propagate(error, &problem);
}

static bool get_attributes(const Request *request, GError **error)
{
    const VercdFs *fs = request->fs;
    g_autoptr(json_t) record =
        kind_of(request->node) == NODE_TOP
            ? json_pack("{sI}", "mtime", (json_int_t)fs->mounted_at)
            : vercd_version_by_serial(fs->meta, serial_of(request->node), error);
    struct stat status =
        kind_of(request->node) == NODE_LINK
            ? link_attributes(fs, request->node, record)
            : vercd_folder_attributes(fs, request->node, vercd_json_int(record, "mtime"));
    return record && vercd_reply_attributes(request, &status, FOREVER);
}

static bool read_link(const Request *request, GError **error)
{
    g_autoptr(json_t) version =
        vercd_version_by_serial(request->fs->meta, serial_of(request->node), error);
    if (version != NULL)
        fuse_reply_readlink(request->req, folder_name(version));
    return version != NULL;
}

static bool list_names(const Request *request, GArray *snapshot, GError **error)
{
    g_autofree char *prefix = prefix_of(request, error);
    if (prefix == NULL)
        return false;
    g_autoptr(json_t) records = vercd_catalog_list(vercd_meta_catalog(request->fs->meta),
                                                   table_listed_by(request->node), prefix, error);
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach (records, index, record)
        if (name_node(request->node, record) != 0)
            vercd_snapshot_add(snapshot, vercd_json_text(record, "artifact") + strlen(prefix),
                               name_node(request->node, record), S_IFDIR);
    return records != NULL;
}

static void list_version(fuse_ino_t folder, const json_t *artifact, const json_t *version,
                         GArray *snapshot)
{
    vercd_snapshot_add(snapshot, folder_name(version), version_node(folder, version), S_IFDIR);
    for (const char *const *link = LINKS; *link; link++)
        if (vercd_json_int(version, "number") == vercd_json_int(artifact, *link))
            vercd_snapshot_add(snapshot, *link, link_node(folder, version, *link), S_IFLNK);
    const char *tag = NULL;
    json_t *unused = NULL;
    json_object_foreach (json_object_get(version, "tags"), tag, unused)
        vercd_snapshot_add(snapshot, tag, link_node(folder, version, tag), S_IFLNK);
}

static bool list_versions(const Request *request, GArray *snapshot, GError **error)
{
    VercdFs *fs = request->fs;
    g_autoptr(json_t) artifact = vercd_version_by_serial(fs->meta, serial_of(request->node), error);
    g_autofree char *prefix = g_strconcat(vercd_json_text(artifact, "artifact"), "/", NULL);
    g_autoptr(json_t) versions = artifact ? vercd_catalog_list(vercd_meta_catalog(fs->meta),
                                                               VERCD_TABLE_VERSIONS, prefix, error)
                                          : NULL;
    if (versions == NULL)
        return false;
    if (!is_under_meta(request->node))
        vercd_walkers_note_listing(fs->walkers, fuse_req_ctx(request->req)->pid,
                                   vercd_json_text(artifact, "artifact"));
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (versions, index, version)
        if (!vercd_version_is_deleted(version))
            list_version(request->node, artifact, version, snapshot);
    return true;
}

static bool fill(const Request *request, GArray *snapshot, GError **error)
{
    /* A walk of the cache folder must not wander into a private mount. */
    if (request->fs->options.is_private)
        return true;
    if (lists_names(request->node))
        return check_store(request, error) && list_names(request, snapshot, error);
    if (kind_of(request->node) == NODE_ARTIFACT)
        return check_store(request, error) && list_versions(request, snapshot, error);
    fuse_ino_t node = 0;
    const char *name = NULL;
    for (unsigned i = 0; (name = fixed_name(request->node, i, &node)) != NULL; i++)
        vercd_snapshot_add(snapshot, name, node, S_IFDIR);
    return true;
}

static bool open_folder(const Request *request, GError **error)
{
    return vercd_reply_open_listing(request);
}

static bool read_folder(const Request *request, GError **error)
{
    return vercd_snapshot_reply(request, fill, error);
}

const NodeOps VERCD_NAME_OPS = {look_up, get_attributes, read_link, NULL, open_folder, read_folder};

static void forget(struct fuse_session *session, fuse_ino_t folder, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    fuse_lowlevel_notify_inval_entry(session, folder, name, strlen(name));
}

void vercd_names_invalidate(VercdFs *fs, struct fuse_session *session, const char *name,
                            const char *gone)
{
    g_autoptr(json_t) artifact =
        vercd_catalog_get(vercd_meta_catalog(fs->meta), VERCD_TABLE_ARTIFACTS, name, NULL);
    for (uint32_t under_meta = 0; artifact != NULL && under_meta <= 1; under_meta++) {
        fuse_ino_t folder = node_of(NODE_ARTIFACT, vercd_json_int(artifact, "serial"), under_meta);
        if (fuse_lowlevel_notify_inval_inode(session, folder, -1, 0) != 0)
            continue;
        for (const char *const *link = LINKS; *link; link++)
            forget(session, folder, *link);
        if (gone != NULL)
            forget(session, folder, gone);
        for (unsigned i = 0; i < VERCD_KIND_COUNT && vercd_json_int(artifact, "live") == 0; i++)
            if (vercd_path_below(name, VERCD_KINDS[i]))
                forget(session, (under_meta ? TOP_META_KINDS : TOP_KINDS) + i, name);
    }
}
