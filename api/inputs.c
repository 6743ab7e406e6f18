#include "api/inputs.h"

#include "api/home.h"
#include "builders/items.h"
#include "meta/unpack.h"
#include "meta/version.h"

struct VercdInputs {
    VercdDaemon *daemon;
    char *folder;
    pthread_mutex_t lock;
    VercdFs *fs;     /* lock; or NULL */
    unsigned leases; /* lock */
};

typedef struct {
    uint32_t serial;
    unsigned failures;
} Lease;

VercdInputs *vercd_inputs_new(VercdDaemon *daemon)
{
    VercdInputs *self = g_new(VercdInputs, 1);
    *self = (VercdInputs){daemon, vercd_home_inputs_folder(daemon->settings),
                          PTHREAD_MUTEX_INITIALIZER};
    return self;
}

static Lease *lease_mount(VercdInputs *self, uint32_t serial)
{
    VercdDaemon *daemon = self->daemon;
    VERCD_LOCK(&self->lock);
    if (self->fs != NULL && self->leases == 0 && !vercd_fs_is_mounted(self->fs))
        g_clear_pointer(&self->fs, vercd_fs_unmount);
    g_autoptr(GError) problem = NULL;
    if (self->fs == NULL)
        self->fs = vercd_fs_mount(self->folder,
                                  &(VercdFsOptions){&daemon->workshop, daemon->scheduler,
                                                    daemon->notices, .is_private = true},
                                  &problem);
    if (self->fs == NULL || !vercd_fs_is_mounted(self->fs)) {
        g_message("copying an input: %s",
                  problem ? problem->message : "the mount for inputs is lost");
        return NULL;
    }
    self->leases++;
    return g_memdup2(&(Lease){serial, vercd_fs_count_failures(self->fs, serial, NULL)},
                     sizeof(Lease));
}

static char *open_input(void *data, const json_t *version, const char *item, const char *spare,
                        VercdProgress *progress, void **lease, GError **error)
{
    VercdInputs *self = data;
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(VercdTree) tree =
        vercd_version_tree(self->daemon->workshop.meta, version, VERCD_FETCH, error);
    if (tree == NULL)
        return NULL;
    *lease = lease_mount(self, (uint32_t)vercd_json_int(version, "serial"));
    if (*lease != NULL)
        return g_build_filename(self->folder, ref, NULL);
    if (item != NULL) {
        g_auto(VercdEntry) entry = {0};
        return vercd_items_entry(tree, item, &entry, error) &&
                       vercd_unpack_entry(tree, &entry, spare, item, progress, error)
                   ? g_strdup(spare)
                   : NULL;
    }
    vercd_progress_begin(progress, vercd_tree_info(tree)->bytes, "bytes", "Copying %s", ref);
    return vercd_unpack(tree, spare, progress, error) ? g_strdup(spare) : NULL;
}

static bool close_input(void *data, void *held, GError **error)
{
    VercdInputs *self = data;
    g_autofree Lease *lease = held;
    if (lease == NULL)
        return true;
    VERCD_LOCK(&self->lock);
    self->leases--;
    if (!vercd_fs_is_mounted(self->fs))
        return vercd_fail(error, VERCD_ERROR_FAILED,
                          "its output is not used, because %s, through which it read its inputs, "
                          "was unmounted; build it again",
                          self->folder);
    g_autofree char *last = NULL;
    return vercd_fs_count_failures(self->fs, lease->serial, &last) == lease->failures ||
           vercd_fail(error, VERCD_ERROR_FAILED,
                      "its output is not used, because a read of an input failed: %s", last);
}

VercdPresenter vercd_inputs_presenter(VercdInputs *self)
{
    return (VercdPresenter){open_input, close_input, self};
}

void vercd_inputs_rest(VercdInputs *self)
{
    VERCD_LOCK(&self->lock);
    if (self->leases == 0)
        g_clear_pointer(&self->fs, vercd_fs_unmount);
}

void vercd_inputs_free(VercdInputs *self)
{
    vercd_inputs_rest(self);
    g_free(self->folder);
    g_free(self);
}
