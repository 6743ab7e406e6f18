#include "tests/fuzz/support.h"

GPtrArray *split_input(const uint8_t *data, size_t size)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    const uint8_t *end = data + size;
    for (const uint8_t *next; (next = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR)));
         data = next + strlen(SEPARATOR))
        g_ptr_array_add(parts, g_bytes_new(data, next - data));
    g_ptr_array_add(parts, g_bytes_new(data, end - data));
    return parts;
}
