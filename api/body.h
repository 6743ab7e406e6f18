/* api/body.h: a reply that is not JSON: bytes of a known size, read in parts as they are sent. */
#pragma once
#include "base/json.h"
#include "store/store.h"

typedef struct VercdBody VercdBody;

/* Each kind embeds this as its first member. */
struct VercdBody {
    const char *type; /* its media type */
    uint64_t size;
    VercdHex tag; /* names these very bytes, so that ranges can be asked for; or empty */
    /* Fills out with range, which lies within size. */
    bool (*read)(VercdBody *self, VercdRange range, void *out, GError **error);
    void (*free)(VercdBody *self);
};

/* Takes bytes. */
VercdBody *vercd_body_of_bytes(const char *type, GBytes *bytes);
VercdBody *vercd_body_of_json(const json_t *value);
void vercd_body_free(VercdBody *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdBody, vercd_body_free)
