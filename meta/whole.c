#include "meta/whole.h"

static bool collect(const void *part, size_t size, void *bytes, GError **error)
{
    g_byte_array_append(bytes, part, size);
    return true;
}

GBytes *vercd_whole_read(VercdTree *tree, const VercdEntry *entry, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(entry->size + 1);
    return vercd_content_stream(tree, entry, collect, bytes, error)
               ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes))
               : NULL;
}
