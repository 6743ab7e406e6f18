#include "cache/spent.h"

#include "base/io.h"
#include "base/sync.h"

#include <fcntl.h>
#include <string.h>

#define REST_SECONDS 0.5

typedef struct {
    VercdObjectId object;
    double last_read;
} Note;

struct VercdSpent {
    VercdStore *store;
    VercdDisk *disk;
    VercdTicker *ticker;
    pthread_mutex_t lock;
    GArray *notes; /* lock; few, and the latest last */
};

static bool take_rested(VercdSpent *self, VercdObjectId *object)
{
    VERCD_LOCK(&self->lock);
    if (self->notes->len == 0 ||
        vercd_now() - g_array_index(self->notes, Note, 0).last_read < REST_SECONDS)
        return false;
    *object = g_array_index(self->notes, Note, 0).object;
    g_array_remove_index(self->notes, 0);
    return true;
}

static void release_rested(void *data)
{
    VercdSpent *self = data;
    for (VercdObjectId object; take_rested(self, &object);) {
        vercd_disk_release_memory(self->disk, &object);
        g_autofree char *key = vercd_object_key(&object),
                        *path = vercd_store_join_url(self->store->url, key);
        vercd_autofd int fd =
            self->store->is_local ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        if (fd >= 0)
            posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    }
}

VercdSpent *vercd_spent_new(VercdStore *store, VercdDisk *disk)
{
    VercdSpent *self = g_new(VercdSpent, 1);
    *self = (VercdSpent){store, disk, NULL, PTHREAD_MUTEX_INITIALIZER,
                         g_array_new(FALSE, FALSE, sizeof(Note))};
    self->ticker = vercd_ticker_new("spent", 2 * REST_SECONDS, release_rested, self);
    return self;
}

void vercd_spent_free(VercdSpent *self)
{
    vercd_ticker_free(self->ticker);
    g_array_unref(self->notes);
    g_free(self);
}

void vercd_spent_note(VercdSpent *self, const VercdObjectId *object, bool is_finished)
{
    VERCD_LOCK(&self->lock);
    for (guint i = self->notes->len; i-- > 0;) {
        if (vercd_object_equal(&g_array_index(self->notes, Note, i).object, object)) {
            g_array_remove_index(self->notes, i);
            break;
        }
    }
    if (is_finished) {
        g_array_prepend_vals(self->notes, &(Note){*object, 0}, 1);
        vercd_ticker_poke(self->ticker);
    } else {
        g_array_append_vals(self->notes, &(Note){*object, vercd_now()}, 1);
    }
}
