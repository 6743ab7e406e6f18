#include "api/body.h"

#include <string.h>

typedef struct {
    VercdBody body;
    GBytes *bytes;
} BytesBody;

static bool read_bytes(VercdBody *body, VercdRange range, void *out, GError **error)
{
    const uint8_t *data = g_bytes_get_data(((BytesBody *)body)->bytes, NULL);
    memcpy(out, data + range.offset, range.length);
    return true;
}

static void free_bytes(VercdBody *body)
{
    g_bytes_unref(((BytesBody *)body)->bytes);
    g_free(body);
}

VercdBody *vercd_body_of_bytes(const char *type, GBytes *bytes)
{
    BytesBody *self = g_new(BytesBody, 1);
    *self = (BytesBody){{type, g_bytes_get_size(bytes), {""}, read_bytes, free_bytes}, bytes};
    return &self->body;
}

VercdBody *vercd_body_of_json(const json_t *value)
{
    return vercd_body_of_bytes("application/json", vercd_json_encode(value));
}

void vercd_body_free(VercdBody *self)
{
    self->free(self);
}
