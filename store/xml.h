/* store/xml.h: S3's replies as a tree, by Expat. Private to store/. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *name;
    GString *text;
    GPtrArray *children; /* of VercdXml */
} VercdXml;

/* The root element, or NULL if text is not whole, well-formed and of modest size and depth. */
VercdXml *vercd_xml_parse(const char *text, size_t size);
void vercd_xml_free(VercdXml *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdXml, vercd_xml_free)

/* In both of these, self may be NULL. */
bool vercd_xml_is(const VercdXml *self, const char *name);
/* The text of the first child of that name, or "". */
const char *vercd_xml_text(const VercdXml *self, const char *name);
