#include "store/xml.h"

#include <expat.h>
#include <limits.h>

#define DEPTH_LIMIT 16
#define ELEMENT_LIMIT 200000

typedef struct {
    XML_Parser parser;
    VercdXml *open[DEPTH_LIMIT]; /* the root first */
    unsigned depth, count;
} Builder;

void vercd_xml_free(VercdXml *self)
{
    g_free(self->name);
    g_string_free(self->text, TRUE);
    g_ptr_array_unref(self->children);
    g_free(self);
}

static void free_child(void *child)
{
    vercd_xml_free(child);
}

static void on_start(void *data, const char *name, const char **attributes)
{
    Builder *builder = data;
    if (builder->depth == DEPTH_LIMIT || ++builder->count > ELEMENT_LIMIT) {
        XML_StopParser(builder->parser, XML_FALSE);
        return;
    }
    VercdXml *element = g_new(VercdXml, 1);
    *element =
        (VercdXml){g_strdup(name), g_string_new(NULL), g_ptr_array_new_with_free_func(free_child)};
    if (builder->depth > 0)
        g_ptr_array_add(builder->open[builder->depth - 1]->children, element);
    builder->open[builder->depth++] = element;
}

static void on_end(void *data, const char *name)
{
    Builder *builder = data;
    builder->depth--;
}

static void on_text(void *data, const char *text, int length)
{
    Builder *builder = data;
    if (builder->depth > 0)
        g_string_append_len(builder->open[builder->depth - 1]->text, text, length);
}

/* S3 sends no document type, and one could define entities that expand without end. */
static void on_doctype(void *data, const char *name, const char *system, const char *public,
                       int has_subset)
{
    Builder *builder = data;
    XML_StopParser(builder->parser, XML_FALSE);
}

VercdXml *vercd_xml_parse(const char *text, size_t size)
{
    /* A server that is slow to finish an upload sends white space first. */
    for (; size > 0 && g_ascii_isspace(*text); size--)
        text++;
    if (size == 0 || size > INT_MAX)
        return NULL;
    Builder builder = {.parser = XML_ParserCreate(NULL)};
    if (builder.parser == NULL)
        g_error("out of memory for Expat");
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, on_start, on_end);
    XML_SetCharacterDataHandler(builder.parser, on_text);
    XML_SetStartDoctypeDeclHandler(builder.parser, on_doctype);
    bool parsed = XML_Parse(builder.parser, text, (int)size, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(builder.parser);
    g_autoptr(VercdXml) root = builder.open[0];
    return parsed ? g_steal_pointer(&root) : NULL;
}

bool vercd_xml_is(const VercdXml *self, const char *name)
{
    return self != NULL && g_str_equal(self->name, name);
}

const char *vercd_xml_text(const VercdXml *self, const char *name)
{
    for (guint i = 0; self != NULL && i < self->children->len; i++) {
        const VercdXml *child = self->children->pdata[i];
        if (vercd_xml_is(child, name))
            return child->text->str;
    }
    return "";
}
