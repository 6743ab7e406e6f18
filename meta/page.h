/* meta/page.h: the bytes of a manifest, as docs/format.md gives them: a root that lists pages, and
 * pages that list entries. Entries are numbered by position, breadth first from the top folder at
 * 0, which sorts them by (parent, name). Decoding trusts nothing. */
#pragma once
#include "cache/pack.h"

#define VERCD_FILE_NAME_LIMIT 255
#define VERCD_LINK_LIMIT 4095
#define VERCD_DEPTH_LIMIT 256
#define VERCD_ENTRY_LIMIT 50000000U

typedef enum {
    VERCD_FOLDER = 'd',
    VERCD_FILE = 'f',
    VERCD_EXECUTABLE = 'x',
    VERCD_SYMLINK = 'l',
    VERCD_PINNED = 'p',
} VercdEntryType;

typedef struct {
    uint32_t parent;
    const char *name;
} VercdEntryKey;

typedef struct VercdPage VercdPage;

/* One entry. Its pointers lead into page, of which it holds a reference. Start it as {0}. */
typedef struct {
    uint32_t position, parent;
    VercdEntryType type;
    const char *name;
    uint64_t size;      /* of a file's content or a symlink's target */
    VercdHash id;       /* of a folder or a stored file */
    const char *target; /* of a symlink */
    VercdPin pin;       /* of a pinned file */
    const uint8_t *extents, *extents_end;
    VercdPage *page;
} VercdEntry;

typedef struct {
    uint32_t first, count;
    VercdEntryKey key; /* of its first entry */
    VercdBlob blob;
} VercdPageInfo;

static inline bool vercd_is_file(VercdEntryType type)
{
    return type != VERCD_FOLDER && type != VERCD_SYMLINK;
}

bool vercd_file_name_is_safe(const char *name);
int vercd_entry_key_compare(VercdEntryKey a, VercdEntryKey b);
VercdHash vercd_pin_id(const VercdPin *pin);

void vercd_entry_clear(VercdEntry *entry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VercdEntry, vercd_entry_clear)

/* Steps through the extents of a file: `for (VercdExtents all = {entry};
 * vercd_extents_next(&all);)` */
typedef struct {
    const VercdEntry *entry;
    const uint8_t *next;
    uint64_t start; /* of extent, within the file */
    VercdExtent extent;
} VercdExtents;
bool vercd_extents_next(VercdExtents *self);

/* Appends entry, whose extents (VercdExtent) are given apart. */
void vercd_page_append(GByteArray *page, const VercdEntry *entry, const GArray *extents);
/* next is the key that starts the following page, or NULL. Fails with VERCD_ERROR_DAMAGED. */
VercdPage *vercd_page_decode(GBytes *data, const VercdPageInfo *info, const VercdEntryKey *next,
                             GError **error);
void vercd_page_unref(VercdPage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdPage, vercd_page_unref)
bool vercd_page_holds(const VercdPage *self, uint32_t position);
void vercd_page_entry(VercdPage *self, uint32_t position, VercdEntry *entry);
/* The position of the first entry that is not below key; it may be the one after the page. */
uint32_t vercd_page_seek(const VercdPage *self, VercdEntryKey key);

/* pages is an array of VercdPageInfo. The decoded names point into data. */
GBytes *vercd_root_encode(const GArray *pages);
GArray *vercd_root_decode(GBytes *data, GError **error);
