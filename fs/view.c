#include "fs/view.h"

#include "fs/push.h"
#include "meta/version.h"

static void clear_view(void *data)
{
    VercdView *self = data;
    vercd_tree_unref(self->tree);
    vercd_pushes_free(self->pushes);
    g_free(self->path);
}

void vercd_view_unref(VercdView *self)
{
    g_atomic_rc_box_release_full(self, clear_view);
}

VercdView *vercd_view_open(VercdFs *fs, fuse_ino_t node, VercdWait wait, json_t **unbuilt,
                           GError **error)
{
    VercdHash key = {{0}};
    memcpy(&key, (uint32_t[]){(uint32_t)(node >> 32), fs->view_generation}, 2 * sizeof(uint32_t));
    VercdView *self = vercd_lru_get(fs->views, &key);
    if (self != NULL)
        return self;

    g_autoptr(json_t) version = vercd_version_by_serial(fs->meta, serial_of(node), error);
    if (version == NULL)
        return NULL;
    const char *ref = vercd_json_text(version, "ref");
    bool is_code = kind_of(node) == NODE_CODE;
    if ((!is_code || vercd_version_is_deleted(version)) &&
        !vercd_version_check_kept(version, error))
        return NULL;
    if (!is_code && !vercd_version_is_built(version)) {
        vercd_error_set(error, VERCD_ERROR_NOT_YET, "%s is not built", ref);
        if (unbuilt != NULL)
            *unbuilt = g_steal_pointer(&version);
        return NULL;
    }
    VercdTree *tree =
        is_code ? vercd_meta_open_tree(fs->meta, vercd_json_text(version, "code"), wait, error)
                : vercd_version_tree(fs->meta, version, wait, error);
    if (tree == NULL) {
        g_prefix_error(error, "cannot read %s: ", ref);
        return NULL;
    }
    self = g_atomic_rc_box_new(VercdView);
    *self = (VercdView){tree, node - position_of(node), vercd_json_int(version, "mtime"),
                        is_code ? g_strdup_printf("meta/%s/code", ref) : g_strdup(ref),
                        vercd_pushes_new()};
    vercd_lru_put(fs->views, &key, self, 1024 + 3 * vercd_tree_info(tree)->root.extent.length);
    return self;
}
