#include "meta/export.h"

#include "base/work.h"
#include "meta/unpack.h"
#include "meta/version.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define UPLOAD_THREADS 8
#define LINK_DEPTH 8

static bool fail_occupied(const char *url, GError **error)
{
    return vercd_fail(error, VERCD_ERROR_EXISTS,
                      "%s is not empty; export to a new place, or empty it first", url);
}

static bool export_to_folder(VercdTree *tree, const char *path, VercdProgress *progress,
                             GError **error)
{
    g_autoptr(GPtrArray) names = vercd_list_folder(path, NULL);
    if (names ? names->len > 0 : g_file_test(path, G_FILE_TEST_EXISTS))
        return fail_occupied(path, error);
    /* An empty folder that is there already may be a mount point or someone's working folder, so it
     * is filled, not replaced. */
    g_autofree char *parent = names ? g_strdup(path) : g_path_get_dirname(path);
    g_autofree char *partial =
        g_strdup_printf("%s/.vercd-export-%.8s", parent, vercd_random_hex().text);
    bool done =
        vercd_make_folder(partial, 0777, error) && vercd_unpack(tree, partial, progress, error);
    vercd_autofd int fd = open(partial, O_RDONLY | O_CLOEXEC);
    done = done && (syncfs(fd) == 0 || vercd_fail_errno(error, "cannot write %s", path));
    g_autoptr(GPtrArray) made = done && names ? vercd_list_folder(partial, error) : NULL;
    for (guint i = 0; done && made && i < made->len; i++) {
        g_autofree char *to = g_build_filename(path, made->pdata[i], NULL);
        done = renameat(fd, made->pdata[i], AT_FDCWD, to) == 0 ||
               vercd_fail_errno(error, "cannot create %s", to);
    }
    if (done && made == NULL)
        done = names == NULL &&
               (rename(partial, path) == 0 || vercd_fail_errno(error, "cannot create %s", path));
    vercd_remove_tree(partial, NULL);
    return done;
}

typedef struct {
    VercdTree *tree;
    VercdStore *target;
    VercdProgress *progress;
    GPtrArray *keys;
    GArray *positions;
    json_t *sizes;
    uint64_t *bytes;
    const char *folder; /* which the keys are below */
    uint32_t top;       /* the entry that no symlink may leave */
    const char *prefix;
    int depth;
} Upload;

static bool list_entry(const VercdEntry *entry, const char *path, void *data, GError **error)
{
    const Upload *self = data;
    g_autofree char *key = g_build_filename(self->prefix, path, NULL);
    if (!g_utf8_validate(key, -1, NULL))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the name %s is not UTF-8, which S3 and HDFS require", key);
    g_auto(VercdEntry) named = {0};
    if (entry->type == VERCD_SYMLINK) {
        g_autoptr(GError) problem = NULL;
        bool found = vercd_tree_resolve_within(self->tree, self->top, entry->parent, entry->target,
                                               &named, &problem);
        if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND) || self->depth == LINK_DEPTH)
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "the symlink %s leads out of the version or in a circle, and S3 and "
                              "HDFS have no symlinks",
                              key);
        if (!found)
            return vercd_propagate(error, &problem);
        Upload below = *self;
        below.prefix = key;
        below.depth++;
        if (named.type == VERCD_FOLDER)
            return vercd_tree_walk(self->tree, named.position, list_entry, &below, error);
        entry = &named;
    }
    if (entry->type != VERCD_FOLDER) {
        vercd_json_set_int(self->sizes, key, (int64_t)entry->size);
        g_ptr_array_add(self->keys, g_steal_pointer(&key));
        g_array_append_val(self->positions, entry->position);
        *self->bytes += entry->size;
    }
    return self->keys->len < VERCD_ENTRY_LIMIT ||
           vercd_fail(error, VERCD_ERROR_INVALID, "its symlinks lead to more than %u files",
                      VERCD_ENTRY_LIMIT);
}

typedef struct {
    const Upload *upload;
    VercdEntry entry;
} OneFile;

static bool read_range(VercdRange range, void *out, void *data, GError **error)
{
    const OneFile *file = data;
    for (uint64_t at = 0; at < range.length; at += VERCD_MIB) {
        VercdRange part = {range.offset + at, MIN(VERCD_MIB, range.length - at)};
        if (!vercd_content_read(file->upload->tree, &file->entry, part, (char *)out + at,
                                VERCD_FETCH, error))
            return false;
    }
    return vercd_progress_add(file->upload->progress, range.length, error);
}

static bool upload_file(size_t index, void *data, GError **error)
{
    const Upload *self = data;
    OneFile file = {self};
    g_autofree char *key = g_build_filename(self->folder, self->keys->pdata[index], NULL);
    bool done = vercd_tree_at(self->tree, g_array_index(self->positions, uint32_t, index),
                              &file.entry, VERCD_FETCH, error) &&
                vercd_store_upload(self->target, key, file.entry.size, read_range, &file, error);
    vercd_entry_clear(&file.entry);
    return done;
}

static bool refuse_any(const VercdStoreItem *item, void *target, GError **error)
{
    return item->is_folder || fail_occupied(((VercdStore *)target)->url, error);
}

json_t *vercd_export_entry(VercdTree *tree, const VercdEntry *entry, VercdStore *target,
                           const char *folder, const char *name, VercdProgress *progress,
                           GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(json_t) sizes = json_object();
    uint64_t bytes = 0;
    Upload self = {tree,   target, progress,        keys, positions, sizes,
                   &bytes, folder, entry->position, name};
    if (!(entry->type == VERCD_FOLDER
              ? vercd_tree_walk(tree, entry->position, list_entry, &self, error)
              : list_entry(entry, "", &self, error)))
        return NULL;
    vercd_progress_begin(progress, bytes, "bytes", "Writing %s", target->url);
    return vercd_parallel(keys->len, UPLOAD_THREADS, upload_file, &self, error)
               ? g_steal_pointer(&sizes)
               : NULL;
}

static bool export_to_store(VercdTree *tree, VercdStore *target, VercdProgress *progress,
                            GError **error)
{
    if (!vercd_store_list(target, "", refuse_any, target, error))
        return false;
    g_autoptr(GError) problem = NULL;
    g_autoptr(json_t) written = vercd_export_entry(tree, &(VercdEntry){.type = VERCD_FOLDER},
                                                   target, "", "", progress, &problem);
    if (written != NULL)
        return true;
    if (vercd_error_is(problem, VERCD_ERROR_INVALID))
        return vercd_fail(error, VERCD_ERROR_INVALID, "%s; export to a folder instead",
                          problem->message);
    g_prefix_error(&problem, "%s is incomplete; empty it before trying again: ", target->url);
    return vercd_propagate(error, &problem);
}

bool vercd_export_record(VercdMeta *meta, const char *const *refs, const char *type,
                         const char *url, VercdProgress *progress, GError **error)
{
    json_t *ops = json_array();
    for (; *refs; refs++)
        json_array_append_new(ops, json_pack("{ss ss ss so}", "op", "location", "version", *refs,
                                             "type", type, "url", vercd_json_message(url)));
    g_autoptr(GError) problem = NULL;
    if (vercd_meta_commit(meta, ops, &problem))
        return true;
    if (vercd_error_is(problem, VERCD_ERROR_DENIED)) {
        vercd_progress_note(progress,
                            "warning: the copy is whole, but it is not recorded in the store: %s",
                            problem->message);
        return true;
    }
    g_prefix_error(&problem, "the copy in %s is whole, but it is not recorded in the store: ", url);
    return vercd_propagate(error, &problem);
}

bool vercd_export(VercdMeta *meta, const json_t *version, VercdStore *target,
                  VercdProgress *progress, GError **error)
{
    g_autoptr(VercdTree) tree = vercd_version_tree(meta, version, VERCD_FETCH, error);
    if (tree == NULL)
        return false;
    vercd_progress_begin(progress, vercd_tree_info(tree)->bytes, "bytes", "Writing %s",
                         target->url);
    return (target->is_local ? export_to_folder(tree, target->url, progress, error)
                             : export_to_store(tree, target, progress, error)) &&
           vercd_export_record(meta, (const char *[]){vercd_json_text(version, "ref"), NULL},
                               "export", target->url, progress, error);
}
