#include "builders/source.h"

#include "base/mounts.h"
#include "base/work.h"
#include "builders/code.h"
#include "meta/scan.h"

#include <fcntl.h>

#define COPY_THREADS 16

char *vercd_source_path(const json_t *source, const char *folder)
{
    const char *path = vercd_json_string(source, "path") ? vercd_json_text(source, "path")
                                                         : vercd_json_text(source, "url");
    if (json_object_get(source, "url") != NULL && path[0] != '/')
        return NULL;
    g_autofree char *expanded = vercd_path_expand_home(path);
    return expanded[0] == '/' ? g_steal_pointer(&expanded)
                              : g_build_filename(folder, expanded, NULL);
}

static bool overlaps(const char *a, const char *b)
{
    return vercd_path_below(a, b) || vercd_path_below(b, a);
}

/* Reading a mount would start builds, and reading the store would copy it into itself. */
static bool check_apart(const VercdWorkshop *workshop, const char *path, GError **error)
{
    g_autoptr(GPtrArray) mounts = vercd_mounts_list(VERCD_MOUNT_PUBLIC, false);
    for (guint i = 0; i < mounts->len; i++)
        if (overlaps(path, mounts->pdata[i]))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s overlaps the mount %s; use a version as an input instead, or "
                              "name a folder apart from the mount",
                              path, (const char *)mounts->pdata[i]);
    for (const char *const *own = workshop->hidden; *own; own++)
        if (overlaps(path, *own) && g_file_test(*own, G_FILE_TEST_EXISTS))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s overlaps vercd's own folder %s; name a folder apart from it",
                              path, *own);
    return true;
}

/* Links to places within the source are made relative, since it will be read elsewhere. Those that
 * leave it are kept as they are, never followed, and collected in `leaving`. */
static void settle_links(VercdNode *folder, const char *path, const char *top, GPtrArray *leaving)
{
    g_autoptr(GPtrArray) children = vercd_node_children(folder);
    for (guint i = 0; i < children->len; i++) {
        VercdNode *child = children->pdata[i];
        g_autofree char *below = child->type == VERCD_FOLDER || child->type == VERCD_SYMLINK
                                     ? g_build_filename(path, child->name, NULL)
                                     : NULL;
        if (child->type == VERCD_FOLDER)
            settle_links(child, below, top, leaving);
        if (child->type != VERCD_SYMLINK)
            continue;
        g_autofree char *target = g_canonicalize_filename(child->target, path);
        if (!vercd_path_below(target, top)) {
            g_ptr_array_add(leaving, g_steal_pointer(&below));
        } else if (child->target[0] == '/') {
            g_autofree char *relative = vercd_path_relative(target, path);
            vercd_node_set(folder, child->name, vercd_node_new_symlink(relative));
        }
    }
}

static VercdNode *read_path(const VercdWorkshop *workshop, const char *path,
                            VercdProgress *progress, GError **error)
{
    g_autofree char *plain = g_canonicalize_filename(path, NULL);
    if (!check_apart(workshop, plain, error))
        return NULL;
    g_autofree char *real = vercd_path_real(path);
    g_autoptr(VercdNode) top =
        check_apart(workshop, real, error) ? vercd_scan(path, plain, progress, error) : NULL;
    if (top == NULL || !vercd_scan_hash(top, workshop->stamps, plain, progress, error))
        return NULL;
    g_autoptr(GPtrArray) leaving = g_ptr_array_new_with_free_func(g_free);
    settle_links(top, real, real, leaving);
    g_autofree char *names = vercd_code_name_some(leaving);
    if (leaving->len > 0)
        vercd_progress_note(progress,
                            "warning: symlinks that lead out of the source are kept as links, "
                            "without what they point to ('cp -rL' makes a copy that has it): %s",
                            names);
    return g_steal_pointer(&top);
}

typedef struct {
    VercdStore *store;
    const char *prefix; /* what to leave off each key */
    VercdNode *top;
    GPtrArray *refused;
    VercdProgress *progress;
    uint32_t count;
} Listing;

static bool pin_item(const VercdStoreItem *item, void *data, GError **error)
{
    Listing *listing = data;
    if (++listing->count >= VERCD_ENTRY_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "it holds more than the %u entries that a version may; name a narrower "
                          "prefix",
                          VERCD_ENTRY_LIMIT);
    if (strlen(item->key) < strlen(listing->prefix))
        return true;
    g_autofree char *url = vercd_store_join_url(listing->store->url, item->key);
    VercdNode *node = item->is_folder
                          ? vercd_node_new(VERCD_FOLDER)
                          : vercd_node_new_pinned(&(VercdPin){url, item->tag, item->size});
    /* A later read goes by the URL, so it must lead back to this very key. */
    g_autofree char *again = vercd_store_canonical_url(url, NULL);
    if (!vercd_node_insert(listing->top, item->key + strlen(listing->prefix), node, NULL) ||
        g_strcmp0(again, url) != 0)
        g_ptr_array_add(listing->refused, g_strdup(item->key));
    return vercd_progress_add(listing->progress, 1, error);
}

/* All below url, or with is_file the one object that it names. */
static VercdNode *list_url(VercdRemotes *remotes, const char *url, bool is_file,
                           VercdProgress *progress, GError **error)
{
    g_autofree char *key = NULL;
    VercdStore *store = vercd_remotes_locate(remotes, url, &key, error);
    if (store == NULL)
        return NULL;
    g_autoptr(VercdNode) top = vercd_node_new(VERCD_FOLDER);
    g_autoptr(GPtrArray) refused = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *as_folder = g_strconcat(key, *key ? "/" : "", NULL);
    g_autofree char *as_file = g_strndup(key, strrchr(key, '/') ? strrchr(key, '/') + 1 - key : 0);
    Listing listing = {store, is_file ? as_file : as_folder, top, refused, progress};
    vercd_progress_begin(progress, 0, "objects", "Listing %s", url);
    g_autoptr(GError) problem = NULL;
    if (!is_file)
        vercd_store_list(store, key, pin_item, &listing, &problem);
    else if (*key != '\0' && !vercd_store_stat(store, key, pin_item, &listing, &problem) &&
             vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        g_clear_error(&problem);
    if (problem != NULL) {
        vercd_propagate(error, &problem);
        return NULL;
    }
    g_autofree char *names = vercd_code_name_some(refused);
    if (refused->len > 0)
        return vercd_fail_null(
            error, VERCD_ERROR_INVALID,
            "these keys in %s cannot be paths of files, since a part is empty, '.', '..' or over "
            "%d bytes, or one name is both a file and a folder: %s; rename them, or name a "
            "narrower prefix",
            url, VERCD_FILE_NAME_LIMIT, names);
    return g_steal_pointer(&top);
}

VercdNode *vercd_source_list(VercdRemotes *remotes, const char *url, VercdProgress *progress,
                             GError **error)
{
    return list_url(remotes, url, false, progress, error);
}

static VercdNode *pin_url(const VercdWorkshop *workshop, const char *url, VercdProgress *progress,
                          GError **error)
{
    const char *own = vercd_cache_store(vercd_meta_cache(workshop->meta))->url;
    if (vercd_store_url_lies_in(url, own) || vercd_store_url_lies_in(own, url))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s overlaps the store %s; name a place apart from it", url, own);
    if (!vercd_remotes_allow(workshop->remotes, url, error))
        return NULL;
    for (int is_file = 0; is_file <= 1; is_file++) {
        g_autoptr(VercdNode) top = list_url(workshop->remotes, url, is_file, progress, error);
        if (top == NULL || g_hash_table_size(top->children) > 0)
            return g_steal_pointer(&top);
    }
    return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "there is nothing at %s; check the URL",
                           url);
}

bool vercd_source_fetch(VercdRemotes *remotes, const VercdPin *pin, const char *path,
                        VercdProgress *progress, GError **error)
{
    g_autofree char *key = NULL;
    VercdStore *store = vercd_remotes_locate(remotes, pin->url, &key, error);
    vercd_autofd int fd = store ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return store ? vercd_fail_errno(error, "cannot create %s", path) : false;
    g_autofree void *part = g_malloc(MIN(pin->size, VERCD_FETCH_LIMIT));
    for (uint64_t at = 0; at < pin->size; at += VERCD_FETCH_LIMIT) {
        VercdRange range = {at, MIN(VERCD_FETCH_LIMIT, pin->size - at)};
        if (!vercd_store_read(store, key, pin->tag, range, part, error) ||
            !vercd_progress_add(progress, range.length, error))
            return false;
        if (!vercd_write_all(fd, part, range.length))
            return vercd_fail_errno(error, "cannot keep %s as %s", pin->url, path);
    }
    return true;
}

typedef struct {
    const VercdWorkshop *workshop;
    GPtrArray *nodes;
    const char *spool;
    VercdProgress *progress;
} Copying;

/* Turns a pinned node into one for a file in the spool. */
static bool copy_object(size_t index, void *data, GError **error)
{
    const Copying *copying = data;
    VercdNode *node = copying->nodes->pdata[index];
    if (node->type != VERCD_PINNED)
        return true;
    g_autofree char *path = g_strdup_printf("%s/%zu", copying->spool, index);
    return vercd_source_fetch(copying->workshop->remotes, node->pin, path, copying->progress,
                              error) &&
           vercd_scan_adopt(node, path, error);
}

static bool copy_objects(const VercdWorkshop *workshop, VercdNode *top, const char *url,
                         const char *spool, VercdProgress *progress, GError **error)
{
    g_autoptr(GPtrArray) nodes = vercd_node_flatten(top, NULL);
    uint64_t total = 0;
    for (guint i = 0; i < nodes->len; i++)
        total += ((VercdNode *)nodes->pdata[i])->size;
    vercd_progress_begin(progress, total, "bytes", "Fetching %s", url);
    return vercd_make_folder(spool, 0700, error) &&
           vercd_parallel(nodes->len, COPY_THREADS, copy_object,
                          &(Copying){workshop, nodes, spool, progress}, error) &&
           vercd_scan_hash(top, NULL, url, progress, error);
}

VercdNode *vercd_source_read(const VercdWorkshop *workshop, const json_t *source,
                             const char *folder, VercdProgress *progress, json_t **record,
                             char **spool, GError **error)
{
    g_autofree char *path = vercd_source_path(source, folder);
    g_autofree char *url = path ? g_canonicalize_filename(path, NULL)
                                : vercd_store_canonical_url(vercd_json_text(source, "url"), error);
    if (url == NULL)
        return NULL;
    g_autoptr(VercdNode) top =
        path ? read_path(workshop, path, progress, error) : pin_url(workshop, url, progress, error);
    if (top == NULL)
        return NULL;
    bool pinned = path == NULL && !vercd_json_bool(source, "copy");
    if (path == NULL && !pinned) {
        *spool = g_build_filename(workshop->folder, "benches", vercd_random_hex().text, NULL);
        if (!copy_objects(workshop, top, url, *spool, progress, error))
            return NULL;
    }
    vercd_node_seal(top);
    *record = json_pack("{so sb}", "url", vercd_json_message(url), "pinned", pinned);
    return g_steal_pointer(&top);
}
