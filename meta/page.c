#include "meta/page.h"

#include <string.h>

static const char ROOT_MAGIC[8] = "vercdmf1";
#define SIZE_LIMIT ((uint64_t)1 << 56)
#define EXTENT_LIMIT VERCD_BLOB_LIMIT

struct VercdPage {
    GBytes *data;
    const uint8_t *start, *end;
    uint32_t first, count;
    uint32_t *offsets;
};

/* Reading past the end sets `bad` and gives zeros, so that callers check once. */
typedef struct {
    const uint8_t *at, *end;
    bool bad;
} Cursor;

static uint64_t take_number(Cursor *cursor, uint64_t limit)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 63 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80 && value <= limit)
            return value;
        if (byte < 0x80)
            break;
    }
    cursor->bad = true;
    return 0;
}

static void take_bytes(Cursor *cursor, void *out, size_t size)
{
    if ((size_t)(cursor->end - cursor->at) < size) {
        cursor->bad = true;
        memset(out, 0, size);
        return;
    }
    memcpy(out, cursor->at, size);
    cursor->at += size;
}

static const char *take_text(Cursor *cursor)
{
    const uint8_t *text = cursor->at, *end = memchr(text, '\0', cursor->end - text);
    if (end == NULL) {
        cursor->bad = true;
        return "";
    }
    cursor->at = end + 1;
    return (const char *)text;
}

static VercdExtent take_extent(Cursor *cursor)
{
    VercdExtent extent = {0};
    take_bytes(cursor, &extent.object, sizeof extent.object);
    extent.offset = take_number(cursor, SIZE_LIMIT);
    extent.length = take_number(cursor, EXTENT_LIMIT);
    cursor->bad |= extent.length == 0;
    return extent;
}

static void put_number(GByteArray *out, uint64_t value)
{
    uint8_t bytes[10];
    guint size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    g_byte_array_append(out, bytes, size);
}

static void put_text(GByteArray *out, const char *text)
{
    g_byte_array_append(out, (const uint8_t *)text, strlen(text) + 1);
}

static void put_extent(GByteArray *out, const VercdExtent *extent)
{
    g_byte_array_append(out, extent->object.bytes, sizeof extent->object);
    put_number(out, extent->offset);
    put_number(out, extent->length);
}

bool vercd_file_name_is_safe(const char *name)
{
    size_t length = strcspn(name, "/");
    return length > 0 && length <= VERCD_FILE_NAME_LIMIT && name[length] == '\0' &&
           strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

int vercd_entry_key_compare(VercdEntryKey a, VercdEntryKey b)
{
    if (a.parent != b.parent)
        return a.parent < b.parent ? -1 : 1;
    return strcmp(a.name, b.name);
}

VercdHash vercd_pin_id(const VercdPin *pin)
{
    g_autoptr(GByteArray) text = g_byte_array_new();
    put_text(text, pin->url);
    put_text(text, pin->tag);
    put_number(text, pin->size);
    return vercd_hash(text->data, text->len);
}

/* The extent that stands for the whole of a pinned object. */
static VercdExtent pin_extent(const VercdPin *pin)
{
    VercdExtent extent = {.length = pin->size, .pin = pin};
    VercdHash id = vercd_pin_id(pin);
    memcpy(&extent.object, &id, sizeof extent.object);
    return extent;
}

void vercd_entry_clear(VercdEntry *entry)
{
    g_clear_pointer(&entry->page, vercd_page_unref);
}

bool vercd_extents_next(VercdExtents *self)
{
    const VercdEntry *entry = self->entry;
    self->start += self->extent.length;
    if (!vercd_is_file(entry->type) || self->start >= entry->size)
        return false;
    if (entry->type == VERCD_PINNED) {
        self->extent = pin_extent(&entry->pin);
        return true;
    }
    Cursor cursor = {self->next ? self->next : entry->extents, entry->extents_end};
    self->extent = take_extent(&cursor);
    self->next = cursor.at;
    return true;
}

void vercd_page_append(GByteArray *page, const VercdEntry *entry, const GArray *extents)
{
    put_number(page, entry->parent);
    put_text(page, entry->name);
    g_byte_array_append(page, &(uint8_t){entry->type}, 1);
    if (entry->type == VERCD_SYMLINK) {
        put_text(page, entry->target);
    } else if (entry->type == VERCD_PINNED) {
        put_number(page, entry->size);
        put_text(page, entry->pin.url);
        put_text(page, entry->pin.tag);
    } else {
        g_byte_array_append(page, entry->id.bytes, sizeof entry->id);
        if (entry->type != VERCD_FOLDER)
            put_number(page, entry->size);
        for (guint i = 0; extents && i < extents->len; i++)
            put_extent(page, &g_array_index(extents, VercdExtent, i));
    }
}

static VercdEntryKey take_key(Cursor *cursor)
{
    uint32_t parent = take_number(cursor, VERCD_ENTRY_LIMIT);
    return (VercdEntryKey){parent, take_text(cursor)};
}

/* Stops before a file's extents, which may be many. */
static void take_entry(Cursor *cursor, VercdEntry *entry)
{
    VercdEntryKey key = take_key(cursor);
    uint8_t type = 0;
    take_bytes(cursor, &type, 1);
    *entry = (VercdEntry){.parent = key.parent, .name = key.name, .type = type};
    switch (entry->type) {
    case VERCD_FOLDER:
        take_bytes(cursor, &entry->id, sizeof entry->id);
        break;
    case VERCD_SYMLINK:
        entry->target = take_text(cursor);
        entry->size = strlen(entry->target);
        cursor->bad |= entry->size == 0 || entry->size > VERCD_LINK_LIMIT;
        break;
    case VERCD_PINNED:
        entry->size = entry->pin.size = take_number(cursor, SIZE_LIMIT);
        entry->pin.url = take_text(cursor);
        entry->pin.tag = take_text(cursor);
        break;
    case VERCD_FILE:
    case VERCD_EXECUTABLE:
        take_bytes(cursor, &entry->id, sizeof entry->id);
        entry->size = take_number(cursor, SIZE_LIMIT);
        entry->extents = cursor->at;
        entry->extents_end = cursor->end;
        break;
    default:
        cursor->bad = true;
    }
}

static void skip_extents(Cursor *cursor, const VercdEntry *entry)
{
    uint64_t covered = 0;
    while (entry->extents != NULL && covered < entry->size && !cursor->bad)
        covered += take_extent(cursor).length;
    cursor->bad |= entry->extents != NULL && covered != entry->size;
}

static bool is_well_placed(const VercdEntry *entry, uint32_t position)
{
    if (position == 0)
        return entry->type == VERCD_FOLDER && entry->parent == 0 && entry->name[0] == '\0';
    return entry->parent < position && vercd_file_name_is_safe(entry->name);
}

VercdPage *vercd_page_decode(GBytes *data, const VercdPageInfo *info, const VercdEntryKey *next,
                             GError **error)
{
    gsize size = 0;
    const uint8_t *start = g_bytes_get_data(data, &size);
    g_autoptr(VercdPage) self = g_atomic_rc_box_new(VercdPage);
    *self = (VercdPage){g_bytes_ref(data), start,       start + size,
                        info->first,       info->count, g_new(uint32_t, MIN(info->count, size))};

    Cursor cursor = {self->start, self->end, info->count > size};
    VercdEntryKey previous = info->key;
    for (uint32_t i = 0; i < info->count && !cursor.bad; i++) {
        self->offsets[i] = cursor.at - start;
        VercdEntry entry;
        take_entry(&cursor, &entry);
        skip_extents(&cursor, &entry);
        VercdEntryKey key = {entry.parent, entry.name};
        int order = vercd_entry_key_compare(previous, key);
        cursor.bad |=
            !is_well_placed(&entry, info->first + i) || (i == 0 ? order != 0 : order >= 0);
        previous = key;
    }
    if (cursor.bad || cursor.at != cursor.end ||
        (next && vercd_entry_key_compare(previous, *next) >= 0))
        return vercd_fail_null(
            error, VERCD_ERROR_DAMAGED,
            "the manifest in the object %s is malformed, or has unsafe or repeated names",
            vercd_object_hex(&info->blob.extent.object).text);
    return g_steal_pointer(&self);
}

static void clear_page(void *data)
{
    VercdPage *self = data;
    g_bytes_unref(self->data);
    g_free(self->offsets);
}

void vercd_page_unref(VercdPage *self)
{
    g_atomic_rc_box_release_full(self, clear_page);
}

bool vercd_page_holds(const VercdPage *self, uint32_t position)
{
    return position >= self->first && position - self->first < self->count;
}

void vercd_page_entry(VercdPage *self, uint32_t position, VercdEntry *entry)
{
    VercdPage *held = entry->page;
    take_entry(&(Cursor){self->start + self->offsets[position - self->first], self->end}, entry);
    entry->position = position;
    entry->page = held == self ? held : g_atomic_rc_box_acquire(self);
    if (held != NULL && held != self)
        vercd_page_unref(held);
}

uint32_t vercd_page_seek(const VercdPage *self, VercdEntryKey key)
{
    uint32_t low = 0, high = self->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (vercd_entry_key_compare(
                take_key(&(Cursor){self->start + self->offsets[middle], self->end}), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return self->first + low;
}

GBytes *vercd_root_encode(const GArray *pages)
{
    GByteArray *root =
        g_byte_array_append(g_byte_array_new(), (const uint8_t *)ROOT_MAGIC, sizeof ROOT_MAGIC);
    for (guint i = 0; i < pages->len; i++) {
        const VercdPageInfo *info = &g_array_index(pages, VercdPageInfo, i);
        put_number(root, info->count);
        put_number(root, info->key.parent);
        put_text(root, info->key.name);
        put_extent(root, &info->blob.extent);
        g_byte_array_append(root, info->blob.hash.bytes, sizeof info->blob.hash);
    }
    return g_byte_array_free_to_bytes(root);
}

GArray *vercd_root_decode(GBytes *data, GError **error)
{
    gsize size = 0;
    const uint8_t *start = g_bytes_get_data(data, &size);
    if (size <= sizeof ROOT_MAGIC || memcmp(start, ROOT_MAGIC, sizeof ROOT_MAGIC) != 0)
        return vercd_fail_null(error, VERCD_ERROR_DAMAGED, "a manifest does not start as one");
    Cursor cursor = {start + sizeof ROOT_MAGIC, start + size};
    g_autoptr(GArray) pages = g_array_new(FALSE, FALSE, sizeof(VercdPageInfo));
    for (VercdPageInfo last = {.key.name = ""}; cursor.at < cursor.end && !cursor.bad;) {
        VercdPageInfo info = {.first = last.first + last.count};
        info.count = take_number(&cursor, VERCD_ENTRY_LIMIT - info.first);
        info.key = take_key(&cursor);
        info.blob.extent = take_extent(&cursor);
        take_bytes(&cursor, &info.blob.hash, sizeof info.blob.hash);
        cursor.bad |=
            info.count == 0 || (pages->len > 0 && vercd_entry_key_compare(last.key, info.key) >= 0);
        g_array_append_val(pages, info);
        last = info;
    }
    if (cursor.bad)
        return vercd_fail_null(error, VERCD_ERROR_DAMAGED, "the root of a manifest is malformed");
    return g_steal_pointer(&pages);
}
