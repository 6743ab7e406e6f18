#include "builders/yaml.h"

#include "base/text.h"

#include <string.h>
#include <yaml.h>

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

/* How much there would be if every alias were written out. */
typedef struct {
    size_t values, bytes;
    unsigned depth;
} Extent;

typedef struct {
    VercdYaml public;
    Extent extent;
    bool is_merge_key;
    bool is_open; /* its end has not been read yet */
} Node;

typedef struct {
    yaml_parser_t parser;
    GBytes *text;
    const char *file;
    GHashTable *anchors; /* name to Node */
    Extent total;        /* so far; depth is that of the node being read */
} Reader;

static void node_clear(void *data)
{
    VercdYaml *self = data;
    g_free(self->text);
    g_clear_pointer(&self->values, g_ptr_array_unref);
    g_clear_pointer(&self->keys, g_ptr_array_unref);
}

static void node_release(void *node)
{
    g_rc_box_release_full(node, node_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Node, node_release)

void vercd_yaml_free(VercdYaml *self)
{
    node_release(self);
}

bool vercd_yaml_fail(const char *file, unsigned line, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *shown = vercd_printable(message);
    return vercd_fail(error, VERCD_ERROR_INVALID, "%s:%u: %s", file, line, shown);
}

static unsigned line_of(yaml_mark_t mark)
{
    return (unsigned)mark.line + 1;
}

/* For a mistake in the encoding, libyaml gives an offset and no line. */
static bool fail_encoding(const Reader *reader, GError **error)
{
    const yaml_parser_t *parser = &reader->parser;
    gsize size = 0;
    const guint8 *data = g_bytes_get_data(reader->text, &size);
    size_t width = parser->encoding == YAML_UTF8_ENCODING ? 1 : 2;
    size_t low = parser->encoding == YAML_UTF16BE_ENCODING;
    unsigned line = 1;
    for (size_t i = 0; i + width <= MIN(size, parser->problem_offset); i += width)
        line += data[i + low] == '\n' && (width == 1 || data[i + !low] == 0);
    if (g_str_has_prefix(parser->problem, "control characters"))
        return vercd_yaml_fail(reader->file, line, error,
                               "%s (U+%04X) is not allowed; remove it, and save the file as UTF-8",
                               parser->problem_value == 0 ? "a NUL" : "a control character",
                               (unsigned)parser->problem_value);
    return vercd_yaml_fail(reader->file, line, error, "%s; save the file as UTF-8",
                           parser->problem);
}

static const char *advice_for(const char *problem)
{
    static const struct {
        const char *problem, *advice;
    } ADVICE[] = {
        {"mapping values", "check the indentation, and quote any text that holds ': '"},
        {"expected ':'", "write KEY: VALUE, with a space after the colon"},
        {"unexpected end of stream", "close the quotation marks"},
        {"escape", "use single quotes around text that holds a backslash"},
        {"hexdecimal", "use single quotes around text that holds a backslash"},
        {"cannot start any token", "quote text that starts with '@', '`' or '%'"},
        {"alphabetic or numeric", "quote text that starts with '*' or '&'"},
        {"expected ','", "close the bracket, and quote text that holds brackets or commas"},
        {"expected key", "check the indentation, and that any quotes go around a whole value"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ADVICE); i++)
        if (strstr(problem, ADVICE[i].problem))
            return ADVICE[i].advice;
    return "check the indentation and the quotes";
}

/* The first line with a no-break space where YAML wants a space, as in text from a web page; or 0.
 */
static unsigned line_of_false_space(GBytes *data)
{
    g_autofree char *text = vercd_text_of(data);
    unsigned line = 1;
    for (const char *cursor = text; *cursor; cursor++) {
        line += *cursor == '\n';
        if (strchr(":- \n", *cursor) && g_str_has_prefix(cursor + 1, "\u00a0"))
            return line;
    }
    return 0;
}

static bool fail_syntax(const Reader *reader, GError **error)
{
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem ? parser->problem : "cannot be read";
    unsigned line = line_of(parser->problem_mark), start = line_of(parser->context_mark);
    bool scanning = parser->error == YAML_SCANNER_ERROR;
    if (scanning && *parser->buffer.pointer == '\t')
        return vercd_yaml_fail(reader->file, line, error,
                               "YAML does not allow a tab here; indent with spaces");
    if (scanning && parser->unread >= 3 && memcmp(parser->buffer.pointer, "```", 3) == 0)
        return vercd_yaml_fail(reader->file, line, error,
                               "``` is Markdown and no part of YAML; remove the line");
    unsigned suspect = line_of_false_space(reader->text);
    if (suspect != 0 && suspect <= line)
        return vercd_yaml_fail(reader->file, suspect, error,
                               "a no-break space here may be why line %u fails (%s); type the "
                               "spaces again",
                               line, problem);
    if (parser->context == NULL || start == line)
        return vercd_yaml_fail(reader->file, line, error, "%s; %s", problem, advice_for(problem));
    /* An unfinished token is noticed only on a later line, where nothing is wrong. */
    if (scanning)
        return vercd_yaml_fail(reader->file, start, error, "%s by line %u; %s", problem, line,
                               advice_for(problem));
    return vercd_yaml_fail(reader->file, line, error, "%s %s that starts on line %u; %s", problem,
                           parser->context, start, advice_for(problem));
}

static bool next_event(Reader *reader, yaml_event_t *event, GError **error)
{
    if (yaml_parser_parse(&reader->parser, event))
        return true;
    return reader->parser.error == YAML_READER_ERROR ? fail_encoding(reader, error)
                                                     : fail_syntax(reader, error);
}

static bool charge(Reader *reader, Extent extent, unsigned line, GError **error)
{
    reader->total.values += extent.values;
    reader->total.bytes += extent.bytes;
    if (reader->total.depth + extent.depth > VERCD_YAML_DEPTH_LIMIT)
        return vercd_yaml_fail(reader->file, line, error,
                               "lists and mappings nest more than %d deep; flatten them",
                               VERCD_YAML_DEPTH_LIMIT);
    if (reader->total.values > VERCD_YAML_VALUE_LIMIT ||
        reader->total.bytes > VERCD_YAML_TEXT_LIMIT)
        return vercd_yaml_fail(reader->file, line, error,
                               "with its aliases written out, the file holds more than %d values "
                               "or %s of text; split it",
                               VERCD_YAML_VALUE_LIMIT,
                               vercd_format_size(VERCD_YAML_TEXT_LIMIT).text);
    return true;
}

/* Any other tag would be dropped in silence, and `! grep ...` would lose its meaning. */
static bool check_tag(const Reader *reader, const char *tag, unsigned line, GError **error)
{
    static const char *const PLAIN[] = {YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG,
                                        YAML_NULL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG,   NULL};
    return tag == NULL || g_strv_contains(PLAIN, tag) ||
           vercd_yaml_fail(reader->file, line, error,
                           "the YAML tag '%s' is not supported; quote text that starts with '!'",
                           tag);
}

static Node *node_new(Reader *reader, VercdYamlType type, unsigned line, const yaml_char_t *anchor)
{
    Node *node = g_rc_box_new0(Node);
    node->public.type = type;
    node->public.line = line;
    if (anchor != NULL)
        g_hash_table_insert(reader->anchors, g_strdup((const char *)anchor),
                            g_rc_box_acquire(node));
    return node;
}

static Node *read_alias(Reader *reader, const yaml_event_t *event, GError **error)
{
    const char *name = (const char *)event->data.alias.anchor;
    unsigned line = line_of(event->start_mark);
    Node *node = g_hash_table_lookup(reader->anchors, name);
    if (node == NULL)
        vercd_yaml_fail(reader->file, line, error,
                        "the alias *%s has no anchor &%s above it; add one, or quote the text",
                        name, name);
    else if (node->is_open)
        vercd_yaml_fail(reader->file, line, error,
                        "the alias *%s is inside its own anchor; move it out", name);
    else if (charge(reader, node->extent, line, error))
        return g_rc_box_acquire(node);
    return NULL;
}

static Node *read_scalar(Reader *reader, const yaml_event_t *event, GError **error)
{
    static const char *const NULLS[] = {"", "~", "null", "Null", "NULL", NULL};
    const char *text = (const char *)event->data.scalar.value;
    const char *tag = (const char *)event->data.scalar.tag;
    unsigned line = line_of(event->start_mark);
    Extent extent = {.values = 1, .bytes = event->data.scalar.length};
    if (!check_tag(reader, tag, line, error) || !charge(reader, extent, line, error))
        return NULL;
    if (strlen(text) != extent.bytes) {
        vercd_yaml_fail(reader->file, line, error,
                        "text may not hold a NUL; use single quotes to keep a backslash");
        return NULL;
    }
    bool bare = tag == NULL && event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool null = bare ? g_strv_contains(NULLS, text) : g_strcmp0(tag, YAML_NULL_TAG) == 0;
    Node *node =
        node_new(reader, null ? VERCD_YAML_NULL : VERCD_YAML_TEXT, line, event->data.scalar.anchor);
    node->public.text = g_strdup(text);
    node->extent = extent;
    node->is_merge_key = bare && strcmp(text, "<<") == 0;
    return node;
}

static void add_pair(VercdYaml *map, VercdYaml *key, VercdYaml *value)
{
    g_ptr_array_add(map->keys, g_rc_box_acquire(key));
    g_ptr_array_add(map->values, g_rc_box_acquire(value));
}

/* Adds the pairs of from whose keys are not in seen, so that whatever came first wins. */
static bool merge(VercdYaml *map, const VercdYaml *from, GHashTable *seen)
{
    if (from->type != VERCD_YAML_MAP)
        return false;
    for (guint i = 0; i < from->keys->len; i++) {
        VercdYaml *key = from->keys->pdata[i];
        if (g_hash_table_insert(seen, key->text, key))
            add_pair(map, key, from->values->pdata[i]);
    }
    return true;
}

/* children holds keys and values in turn. */
static bool fill_map(const Reader *reader, VercdYaml *map, const GPtrArray *children,
                     GError **error)
{
    map->keys = g_ptr_array_new_with_free_func(node_release);
    map->values = g_ptr_array_new_with_free_func(node_release);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const VercdYaml *merged = NULL;
    unsigned merge_line = 0;
    for (guint i = 0; i + 1 < children->len; i += 2) {
        VercdYaml *key = children->pdata[i];
        if (key->text == NULL)
            return vercd_yaml_fail(reader->file, key->line, error,
                                   "a key may not be a list or a mapping; quote text that starts "
                                   "with '{' or '['");
        const VercdYaml *earlier = g_hash_table_lookup(seen, key->text);
        if (earlier != NULL)
            return vercd_yaml_fail(reader->file, key->line, error,
                                   "the key '%s' is already on line %u; %s", key->text,
                                   earlier->line,
                                   ((Node *)key)->is_merge_key ? "merge several as <<: [*a, *b]"
                                                               : "remove or rename one");
        g_hash_table_insert(seen, key->text, key);
        if (((Node *)key)->is_merge_key) {
            merged = children->pdata[i + 1];
            merge_line = key->line;
        } else {
            add_pair(map, key, children->pdata[i + 1]);
        }
    }
    if (merged == NULL || merge(map, merged, seen))
        return true;
    bool valid = merged->type == VERCD_YAML_LIST;
    for (guint i = 0; valid && i < merged->values->len; i++)
        valid = merge(map, merged->values->pdata[i], seen);
    return valid || vercd_yaml_fail(reader->file, merge_line, error,
                                    "'<<' merges mappings; write <<: *name or <<: [*a, *b]");
}

static Node *read_node(Reader *reader, const yaml_event_t *event, GError **error);

static GPtrArray *read_children(Reader *reader, GError **error)
{
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func(node_release);
    for (;;) {
        g_auto(yaml_event_t) event = {0};
        if (!next_event(reader, &event, error))
            return NULL;
        if (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT)
            return g_steal_pointer(&children);
        Node *child = read_node(reader, &event, error);
        if (child == NULL)
            return NULL;
        g_ptr_array_add(children, child);
    }
}

static Node *read_collection(Reader *reader, const yaml_event_t *event, GError **error)
{
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *tag =
        is_map ? event->data.mapping_start.tag : event->data.sequence_start.tag;
    const yaml_char_t *anchor =
        is_map ? event->data.mapping_start.anchor : event->data.sequence_start.anchor;
    unsigned line = line_of(event->start_mark);
    Extent before = reader->total;
    if (!check_tag(reader, (const char *)tag, line, error) ||
        !charge(reader, (Extent){.values = 1, .depth = 1}, line, error))
        return NULL;

    g_autoptr(Node) node =
        node_new(reader, is_map ? VERCD_YAML_MAP : VERCD_YAML_LIST, line, anchor);
    node->is_open = true;
    reader->total.depth++;
    g_autoptr(GPtrArray) children = read_children(reader, error);
    reader->total.depth--;
    node->is_open = false;
    if (children == NULL)
        return NULL;

    node->extent =
        (Extent){reader->total.values - before.values, reader->total.bytes - before.bytes, 1};
    for (guint i = 0; i < children->len; i++)
        node->extent.depth =
            MAX(node->extent.depth, ((Node *)children->pdata[i])->extent.depth + 1);
    if (!is_map)
        node->public.values = g_steal_pointer(&children);
    else if (!fill_map(reader, &node->public, children, error))
        return NULL;
    return g_steal_pointer(&node);
}

static Node *read_node(Reader *reader, const yaml_event_t *event, GError **error)
{
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, event, error);
    if (event->type == YAML_SCALAR_EVENT)
        return read_scalar(reader, event, error);
    return read_collection(reader, event, error);
}

/* Empty documents, such as a last `---` makes, are passed over. */
static Node *read_stream(Reader *reader, GError **error)
{
    g_autoptr(Node) root = node_new(reader, VERCD_YAML_NULL, 1, NULL);
    root->public.text = g_strdup("");
    unsigned start = 1;
    for (;;) {
        g_auto(yaml_event_t) event = {0};
        if (!next_event(reader, &event, error))
            return NULL;
        if (event.type == YAML_STREAM_END_EVENT)
            return g_steal_pointer(&root);
        if (event.type == YAML_DOCUMENT_START_EVENT)
            start = line_of(event.start_mark);
        if (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
            event.type == YAML_DOCUMENT_END_EVENT ||
            (event.type == YAML_SCALAR_EVENT && event.data.scalar.length == 0))
            continue;
        if (root->public.type != VERCD_YAML_NULL) {
            vercd_yaml_fail(reader->file, start, error,
                            "a second document starts here; remove the '---' to make them one");
            return NULL;
        }
        g_clear_pointer(&root, node_release);
        root = read_node(reader, &event, error);
        if (root == NULL)
            return NULL;
    }
}

VercdYaml *vercd_yaml_parse(GBytes *text, const char *file, GError **error)
{
    Reader reader = {.text = text, .file = file};
    if (!yaml_parser_initialize(&reader.parser))
        g_error("out of memory");
    gsize size = 0;
    const void *data = g_bytes_get_data(text, &size);
    yaml_parser_set_input_string(&reader.parser, size ? data : "", size);
    reader.anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, node_release);
    Node *root = read_stream(&reader, error);
    g_hash_table_unref(reader.anchors);
    yaml_parser_delete(&reader.parser);
    return (VercdYaml *)root;
}
