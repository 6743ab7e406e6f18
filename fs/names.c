/* The folders above the versions, and the links beside them: under the root, and under meta/. */
#include "fs/reply.h"
#include "fs/walkers.h"
#include "meta/ref.h"
#include "meta/version.h"

#include <inttypes.h>

/* `latest` is also invalidated when it moves; this bounds the harm if that comes late. */
#define CHANGING_SECONDS 1

static const char *const LINKS[] = {"latest", "ready"};

static bool is_under_meta(fuse_ino_t node)
{
    return kind_of(node) == NODE_TOP
               ? position_of(node) == TOP_META || position_of(node) >= TOP_META_KINDS
               : position_of(node) & 1;
}

/* The kind that a folder at the top lists, or NULL. */
static const char *kind_listed_by(fuse_ino_t node)
{
    return position_of(node) >= TOP_KINDS
               ? VERCD_KINDS[(position_of(node) - TOP_KINDS) % VERCD_KIND_COUNT]
               : NULL;
}

/* The fixed name at index within the root or meta/, with its node; NULL after the last. */
static const char *fixed_name(fuse_ino_t folder, unsigned index, fuse_ino_t *node)
{
    if (folder == TOP_PRODUCTION || index >= VERCD_KIND_COUNT + (folder == TOP_ROOT ? 2 : 0))
        return NULL;
    if (index >= VERCD_KIND_COUNT) {
        *node = TOP_META + index - VERCD_KIND_COUNT;
        return *node == TOP_META ? "meta" : "production";
    }
    *node = (folder == TOP_ROOT ? TOP_KINDS : TOP_META_KINDS) + index;
    return VERCD_KINDS[index];
}

static struct stat link_attributes(const VercdFs *fs, fuse_ino_t node, const json_t *version)
{
    return vercd_attributes(fs, node, S_IFLNK | 0777,
                            g_snprintf(NULL, 0, "v%" PRId64, vercd_json_int(version, "number")),
                            vercd_json_int(version, "mtime"));
}

static fuse_ino_t version_node(fuse_ino_t parent, const json_t *version)
{
    return node_of(is_under_meta(parent) ? NODE_META_VERSION : NODE_FILE,
                   vercd_json_int(version, "serial"), 0);
}

static fuse_ino_t link_node(fuse_ino_t parent, const json_t *version, unsigned index)
{
    return node_of(NODE_LINK, vercd_json_int(version, "serial"), 2 * index + is_under_meta(parent));
}

/* Once the store has turned out to be another, no name can be vouched for. */
static bool check_store(const Request *request, GError **error)
{
    g_autoptr(GError) problem = NULL;
    vercd_meta_check_health(request->fs->meta, &problem);
    return !vercd_error_is(problem, VERCD_ERROR_DIVERGED) || vercd_propagate(error, &problem);
}

static bool look_up_artifact(const Request *request, GError **error)
{
    g_autofree char *name = g_strjoin("/", kind_listed_by(request->node), request->name, NULL);
    g_autoptr(VercdRef) ref = vercd_ref_parse(name, error);
    g_autoptr(json_t) artifact =
        ref ? vercd_catalog_get(vercd_meta_catalog(request->fs->meta), VERCD_TABLE_ARTIFACTS,
                                ref->artifact, error)
            : NULL;
    if (artifact == NULL)
        return false;
    struct stat status = vercd_folder_attributes(
        request->fs,
        node_of(NODE_ARTIFACT, vercd_json_int(artifact, "serial"), is_under_meta(request->node)),
        vercd_json_int(artifact, "mtime"));
    return vercd_reply_entry(request, &status, FOREVER);
}

static bool look_up_version(const Request *request, GError **error)
{
    g_autoptr(json_t) artifact =
        vercd_version_by_serial(request->fs->meta, serial_of(request->node), error);
    g_autofree char *ref =
        g_strjoin("/", vercd_json_text(artifact, "artifact"), request->name, NULL);
    g_autoptr(json_t) version =
        artifact ? vercd_version_resolve(request->fs->meta, ref, error) : NULL;
    if (version == NULL)
        return false;
    for (unsigned i = 0; i < G_N_ELEMENTS(LINKS); i++) {
        struct stat status =
            link_attributes(request->fs, link_node(request->node, version, i), version);
        if (strcmp(request->name, LINKS[i]) == 0)
            return vercd_reply_entry(request, &status, CHANGING_SECONDS);
    }
    struct stat status = vercd_folder_attributes(request->fs, version_node(request->node, version),
                                                 vercd_json_int(version, "mtime"));
    return vercd_reply_entry(request, &status, FOREVER);
}

/* Whether a name that the catalog lacks may yet be in the log. */
static bool could_exist(const Request *request)
{
    if (kind_of(request->node) == NODE_TOP)
        return vercd_name_check(request->name, NULL);
    return vercd_version_number(request->name) > 0 || strcmp(request->name, LINKS[0]) == 0 ||
           strcmp(request->name, LINKS[1]) == 0;
}

static bool look_up(const Request *request, GError **error)
{
    if (kind_of(request->node) == NODE_TOP && kind_listed_by(request->node) == NULL) {
        fuse_ino_t node = 0;
        const char *name = NULL;
        for (unsigned i = 0; (name = fixed_name(request->node, i, &node)) != NULL; i++) {
            struct stat status =
                vercd_folder_attributes(request->fs, node, request->fs->mounted_at);
            if (strcmp(name, request->name) == 0)
                return vercd_reply_entry(request, &status, FOREVER);
        }
    }
    if ((kind_of(request->node) == NODE_TOP && kind_listed_by(request->node) == NULL) ||
        !could_exist(request))
        return vercd_fail(error, VERCD_ERROR_NOT_FOUND, "no such name");
    if (request->wait == VERCD_FETCH ? !vercd_meta_catch_up(request->fs->meta, error)
                                     : !check_store(request, error))
        return false;
    g_autoptr(GError) problem = NULL;
    if (kind_of(request->node) == NODE_TOP ? look_up_artifact(request, &problem)
                                           : look_up_version(request, &problem))
        return true;
    if (request->wait == VERCD_LOCAL_ONLY && vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        problem->code = VERCD_ERROR_WOULD_FETCH;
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
        fuse_reply_readlink(request->req, strrchr(vercd_json_text(version, "ref"), '/') + 1);
    return version != NULL;
}

static bool list_artifacts(const Request *request, GArray *snapshot, GError **error)
{
    g_autofree char *prefix = g_strconcat(kind_listed_by(request->node), "/", NULL);
    g_autoptr(json_t) artifacts = vercd_catalog_list(vercd_meta_catalog(request->fs->meta),
                                                     VERCD_TABLE_ARTIFACTS, prefix, error);
    size_t index = 0;
    json_t *artifact = NULL;
    json_array_foreach (artifacts, index, artifact)
        vercd_snapshot_add(snapshot, vercd_json_text(artifact, "artifact") + strlen(prefix),
                           node_of(NODE_ARTIFACT, vercd_json_int(artifact, "serial"),
                                   is_under_meta(request->node)),
                           S_IFDIR);
    return artifacts != NULL;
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
    json_array_foreach (versions, index, version) {
        vercd_snapshot_add(snapshot, vercd_json_text(version, "ref") + strlen(prefix),
                           version_node(request->node, version), S_IFDIR);
        for (unsigned i = 0; i < G_N_ELEMENTS(LINKS); i++)
            if (vercd_json_int(version, "number") == vercd_json_int(artifact, LINKS[i]))
                vercd_snapshot_add(snapshot, LINKS[i], link_node(request->node, version, i),
                                   S_IFLNK);
    }
    return true;
}

static bool fill(const Request *request, GArray *snapshot, GError **error)
{
    /* A walk of the cache folder must not wander into a private mount. */
    if (request->fs->options.is_private)
        return true;
    if (kind_of(request->node) == NODE_ARTIFACT)
        return check_store(request, error) && list_versions(request, snapshot, error);
    if (kind_listed_by(request->node) != NULL)
        return check_store(request, error) && list_artifacts(request, snapshot, error);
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

void vercd_names_invalidate(VercdFs *fs, struct fuse_session *session, const char *name)
{
    g_autoptr(json_t) artifact =
        vercd_catalog_get(vercd_meta_catalog(fs->meta), VERCD_TABLE_ARTIFACTS, name, NULL);
    for (uint32_t under_meta = 0; artifact != NULL && under_meta <= 1; under_meta++) {
        fuse_ino_t folder = node_of(NODE_ARTIFACT, vercd_json_int(artifact, "serial"), under_meta);
        if (fuse_lowlevel_notify_inval_inode(session, folder, -1, 0) != 0)
            continue;
        for (unsigned i = 0; i < G_N_ELEMENTS(LINKS); i++)
            fuse_lowlevel_notify_inval_entry(session, folder, LINKS[i], strlen(LINKS[i]));
    }
}
