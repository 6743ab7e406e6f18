#include "cache/pack.h"

#include "base/sync.h"
#include "base/text.h"
#include "base/work.h"

#define PACK_SIZE (32 * VERCD_MIB)
#define UPLOAD_THREADS 3

struct VercdPacker {
    VercdCache *cache;
    VercdWork *uploads;
    VercdObjectId object;
    GByteArray *pack; /* NULL between objects */
    uint64_t last_size;
    pthread_mutex_t lock;
    GError *error;         /* lock; of the first upload that failed */
    GPtrArray *unfinished; /* lock; the keys that were written since the last finish */
};

typedef struct {
    VercdPacker *packer;
    VercdObjectId object;
    GBytes *data;
} Upload;

VercdPacker *vercd_packer_new(VercdCache *cache)
{
    VercdPacker *self = g_new(VercdPacker, 1);
    *self = (VercdPacker){cache, vercd_work_new("upload", UPLOAD_THREADS),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .unfinished = g_ptr_array_new_with_free_func(g_free)};
    return self;
}

void vercd_packer_free(VercdPacker *self)
{
    vercd_work_free(self->uploads);
    /* A store that is full may have no room even for the log entry that collection starts with. */
    bool gives_back = vercd_error_is(self->error, VERCD_ERROR_NO_SPACE);
    for (guint i = 0; gives_back && i < self->unfinished->len; i++)
        gives_back =
            vercd_store_remove(vercd_cache_store(self->cache), self->unfinished->pdata[i], NULL);
    g_ptr_array_unref(self->unfinished);
    g_clear_pointer(&self->pack, g_byte_array_unref);
    g_clear_error(&self->error);
    g_free(self);
}

static void upload(void *data)
{
    g_autofree Upload *task = data;
    g_autoptr(GBytes) bytes = task->data;
    VercdPacker *self = task->packer;
    g_autofree char *key = vercd_object_key(&task->object);
    g_autoptr(GError) problem = NULL;
    /* The name is new and random, so one that exists is our own, from a reply that was lost. */
    if (vercd_store_create(vercd_cache_store(self->cache), key, bytes, &problem) ||
        vercd_error_is(problem, VERCD_ERROR_EXISTS)) {
        if (vercd_cache_is_needed(self->cache, NULL))
            vercd_disk_write(vercd_cache_disk(self->cache),
                             &(VercdPlace){task->object, {0, g_bytes_get_size(bytes)}},
                             g_bytes_get_data(bytes, NULL));
        VERCD_LOCK(&self->lock);
        g_ptr_array_add(self->unfinished, g_steal_pointer(&key));
        return;
    }
    VERCD_LOCK(&self->lock);
    if (self->error == NULL && vercd_error_is(problem, VERCD_ERROR_NO_SPACE))
        vercd_error_set(&self->error, VERCD_ERROR_NO_SPACE,
                        "%s; make room in the store, and try again", problem->message);
    else if (self->error == NULL)
        self->error = g_steal_pointer(&problem);
}

/* Sends off the open pack, and waits until at most `unfinished` uploads are left. */
static bool close_pack(VercdPacker *self, unsigned unfinished, GError **error)
{
    if (self->pack != NULL) {
        self->last_size = self->pack->len;
        Upload task = {self, self->object,
                       g_byte_array_free_to_bytes(g_steal_pointer(&self->pack))};
        vercd_work_push(self->uploads, upload, g_memdup2(&task, sizeof task));
    }
    vercd_work_wait(self->uploads, unfinished);
    VERCD_LOCK(&self->lock);
    return vercd_check_kept(self->error, error);
}

/* Appends all of data to one pack, and says where. */
static bool append(VercdPacker *self, const uint8_t *data, size_t size, VercdExtent *extent,
                   GError **error)
{
    uint64_t room = vercd_blocks_size(size);
    if (self->pack != NULL && self->pack->len + room > PACK_SIZE &&
        !close_pack(self, UPLOAD_THREADS, error))
        return false;
    if (self->pack == NULL) {
        vercd_random(&self->object, sizeof self->object);
        self->pack = g_byte_array_sized_new(self->last_size >= PACK_SIZE / 2 ? PACK_SIZE : 0);
    }
    uint64_t offset = self->pack->len;
    *extent = (VercdExtent){self->object, offset, size};
    g_byte_array_set_size(self->pack, offset + room);
    for (size_t done = 0; done < size; done += VERCD_BLOCK_SIZE) {
        uint32_t length = MIN(VERCD_BLOCK_SIZE, size - done);
        memcpy(self->pack->data + offset + VERCD_BLOCK_HEADER, data + done, length);
        vercd_block_seal(&self->object, offset, self->pack->data + offset, length);
        offset += VERCD_BLOCK_HEADER + length;
    }
    return true;
}

bool vercd_packer_add(VercdPacker *self, const void *data, size_t size, GArray *extents,
                      GError **error)
{
    VercdExtent added;
    if (size == 0)
        return true;
    if (!append(self, data, size, &added, error))
        return false;
    VercdExtent *last =
        extents->len > 0 ? &g_array_index(extents, VercdExtent, extents->len - 1) : NULL;
    if (last != NULL && vercd_object_equal(&last->object, &added.object))
        last->length += added.length;
    else
        g_array_append_val(extents, added);
    return true;
}

bool vercd_packer_add_blob(VercdPacker *self, GBytes *data, VercdBlob *blob, GError **error)
{
    gsize size = 0;
    const void *content = g_bytes_get_data(data, &size);
    g_assert(size > 0);
    if (size > VERCD_BLOB_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID, "a record of %s is over the limit of %s",
                          vercd_format_size(size).text, vercd_format_size(VERCD_BLOB_LIMIT).text);
    blob->hash = vercd_hash(content, size);
    return append(self, content, size, &blob->extent, error);
}

bool vercd_packer_finish(VercdPacker *self, GError **error)
{
    if (!close_pack(self, 0, error))
        return false;
    VERCD_LOCK(&self->lock);
    g_ptr_array_set_size(self->unfinished, 0);
    return true;
}

bool vercd_packer_cut(VercdPacker *self, GError **error)
{
    return close_pack(self, UPLOAD_THREADS, error);
}

GBytes *vercd_blob_read(VercdCache *cache, const VercdBlob *blob, VercdWait wait, GError **error)
{
    uint64_t size = blob->extent.length;
    g_autofree void *data = g_malloc(size);
    if (!vercd_cache_read(cache, &blob->extent, (VercdRange){0, size}, data, wait, error))
        return NULL;
    VercdHash hash = vercd_hash(data, size);
    if (!vercd_hash_equal(&hash, &blob->hash)) {
        VercdPlace place = vercd_extent_place(&blob->extent, (VercdRange){0, size});
        vercd_disk_drop(vercd_cache_disk(cache), &place, true);
        return vercd_fail_null(
            error, VERCD_ERROR_DAMAGED,
            "the object %s has been altered: its SHA-256 is not the recorded one",
            vercd_object_hex(&blob->extent.object).text);
    }
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

json_t *vercd_blob_to_json(const VercdBlob *blob)
{
    return json_pack("{ss sI sI ss}", "object", vercd_object_hex(&blob->extent.object).text,
                     "offset", (json_int_t)blob->extent.offset, "length",
                     (json_int_t)blob->extent.length, "sha256", vercd_hash_hex(blob->hash).text);
}

bool vercd_blob_from_json(const json_t *value, VercdBlob *blob, GError **error)
{
    *blob = (VercdBlob){
        {.offset = vercd_json_int(value, "offset"), .length = vercd_json_int(value, "length")}};
    if (!vercd_unhex(vercd_json_string(value, "object"), &blob->extent.object,
                     sizeof blob->extent.object) ||
        !vercd_unhex(vercd_json_string(value, "sha256"), &blob->hash, sizeof blob->hash) ||
        blob->extent.offset > (uint64_t)1 << 60 || blob->extent.length == 0 ||
        blob->extent.length > VERCD_BLOB_LIMIT)
        return vercd_fail(error, VERCD_ERROR_DAMAGED, "a reference to an object is malformed");
    return true;
}
