#include "api/embedded.h"

#include <string.h>

GBytes *vercd_embedded_bytes(const char *name)
{
    for (const VercdEmbedded *file = VERCD_EMBEDDED; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return g_bytes_new_static(file->data, file->size);
    return NULL;
}

VercdBody *vercd_embedded_page(const char *path)
{
    static const char *const TYPES[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"},
                                           {".png", "image/png"}};
    g_autofree char *name = g_strconcat("web", strcmp(path, "/") == 0 ? "/index.html" : path, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++) {
        GBytes *bytes = g_str_has_suffix(name, TYPES[i][0]) ? vercd_embedded_bytes(name) : NULL;
        if (bytes != NULL)
            return vercd_body_of_bytes(TYPES[i][1], bytes);
    }
    return NULL;
}
