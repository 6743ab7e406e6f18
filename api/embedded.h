/* api/embedded.h: the files that make builds into the program: api/openapi.yaml and api/web/. */
#pragma once
#include "api/body.h"

typedef struct {
    const char *name; /* from api/ */
    const unsigned char *data;
    size_t size;
} VercdEmbedded;

/* Written by scripts/embed. It ends with an empty entry. */
extern const VercdEmbedded VERCD_EMBEDDED[];

/* NULL if there is no such file. */
GBytes *vercd_embedded_bytes(const char *name);
/* The file of the web page that a request's path names, or NULL. */
VercdBody *vercd_embedded_page(const char *path);
