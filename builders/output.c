#include "builders/output.h"

#include "meta/scan.h"
#include "meta/version.h"

#include <sys/stat.h>

#define LINK_HOPS 40

typedef struct {
    VercdMeta *meta;
    const json_t *recipe;
    const char *top; /* as the recipe saw it, as are the next two */
    char *out;
    json_t *aliases;
    GHashTable *trees; /* by alias */
    uint32_t grafted;
} Output;

static void clear_output(Output *self)
{
    g_free(self->out);
    json_decref(self->aliases);
    g_hash_table_unref(self->trees);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, clear_output)

static VercdTree *input_tree(Output *self, const char *alias, GError **error)
{
    VercdTree *tree = g_hash_table_lookup(self->trees, alias);
    if (tree != NULL)
        return tree;
    g_autoptr(json_t) version = vercd_version_get(
        self->meta, vercd_json_text(json_object_get(self->recipe, "inputs"), alias), error);
    tree = version ? vercd_version_tree(self->meta, version, VERCD_FETCH, error) : NULL;
    if (tree != NULL)
        g_hash_table_insert(self->trees, (char *)alias, tree);
    return tree;
}

/* Whether a link that lies `depth` folders below some top ever leads above it. */
static bool climbs_out(const char *target, int depth)
{
    g_auto(GStrv) parts = g_strsplit(target, "/", -1);
    for (char **part = parts; *part && depth >= 0; part++)
        depth += strcmp(*part, "..") == 0 ? -1 : **part != '\0' && strcmp(*part, ".") != 0;
    return depth < 0;
}

/* Copies the names below entry, which lies `inside` folders below what is being linked to and
 * `depth` below the output's top. A link that would lose its target is replaced by it. */
static VercdNode *graft(Output *self, VercdTree *tree, const VercdEntry *entry, int inside,
                        int depth, GError **error)
{
    if (depth > VERCD_DEPTH_LIMIT || ++self->grafted > VERCD_ENTRY_LIMIT)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "it leads in a circle, or past the limits of a version");
    g_auto(VercdEntry) other = {0};
    if (entry->type == VERCD_SYMLINK && entry->target[0] != '/' &&
        climbs_out(entry->target, inside - 1)) {
        g_autoptr(GError) problem = NULL;
        if (vercd_tree_resolve(tree, entry->parent, entry->target, &other, &problem))
            return graft(self, tree, &other, 0, depth, error);
        if (!vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)) {
            vercd_propagate(error, &problem);
            return NULL;
        }
    }
    g_autoptr(VercdNode) node = vercd_node_new_stored(entry);
    VercdPositions children = {0};
    if (entry->type == VERCD_FOLDER &&
        !vercd_tree_children(tree, entry->position, &children, VERCD_FETCH, error))
        return NULL;
    for (uint32_t position = children.first; position < children.end; position++) {
        VercdNode *child = vercd_tree_at(tree, position, &other, VERCD_FETCH, error)
                               ? graft(self, tree, &other, inside + 1, depth + 1, error)
                               : NULL;
        if (child == NULL)
            return NULL;
        vercd_node_set(node, other.name, child);
    }
    return g_steal_pointer(&node);
}

static VercdNode *graft_path(Output *self, const char *alias, const char *path, int depth,
                             GError **error)
{
    VercdTree *tree = input_tree(self, alias, error);
    g_auto(VercdEntry) entry = {0};
    g_autoptr(GError) problem = NULL;
    if (tree == NULL)
        return NULL;
    if (vercd_tree_resolve(tree, 0, path, &entry, &problem))
        return graft(self, tree, &entry, 0, depth, error);
    if (vercd_error_is(problem, VERCD_ERROR_NOT_FOUND))
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "the input '%s' has no %s", alias, path);
    vercd_propagate(error, &problem);
    return NULL;
}

/* What to publish for a link in `folder`: another node, or NULL with no error to keep the link. */
static VercdNode *settle_link(Output *self, const VercdNode *link, const char *folder, int depth,
                              GError **error)
{
    g_assert(link->target != NULL);
    /* Within an input, ".." must be left to its tree, since it may follow a symlink there. */
    for (const char *rest = link->target; rest != NULL;) {
        rest = strchr(rest + 1, '/');
        g_autofree char *start =
            rest ? g_strndup(link->target, rest - link->target) : g_strdup(link->target);
        g_autofree char *reached = g_canonicalize_filename(start, folder);
        const char *alias = vercd_json_string(self->aliases, reached);
        if (alias != NULL)
            return graft_path(self, alias, rest ? rest + strspn(rest, "/") : "", depth, error);
    }
    g_autofree char *target = g_canonicalize_filename(link->target, folder);
    if (vercd_path_below(target, self->out)) {
        g_autofree char *relative = vercd_path_relative(target, folder);
        return link->target[0] == '/' || climbs_out(link->target, depth - 1)
                   ? vercd_node_new_symlink(relative)
                   : NULL;
    }
    if (vercd_path_below(target, self->top))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "that will be gone after the build; copy it instead");
    return NULL;
}

static bool settle_links(Output *self, VercdNode *folder, const char *path, int depth,
                         GError **error)
{
    g_autoptr(GPtrArray) children = vercd_node_children(folder);
    for (guint i = 0; i < children->len; i++) {
        VercdNode *child = children->pdata[i];
        if (vercd_is_file(child->type))
            continue;
        g_autofree char *below = g_build_filename(path, child->name, NULL);
        if (child->type == VERCD_FOLDER) {
            if (!settle_links(self, child, below, depth + 1, error))
                return false;
            continue;
        }
        g_autoptr(GError) problem = NULL;
        VercdNode *replacement = settle_link(self, child, path, depth + 1, &problem);
        if (problem != NULL) {
            g_prefix_error(&problem,
                           "the output %s is a link to %s: ", vercd_path_below(below, self->out),
                           child->target);
            return vercd_propagate(error, &problem);
        }
        if (replacement != NULL)
            vercd_node_set(folder, child->name, replacement);
    }
    return true;
}

/* Whatever is wrong with the files is the recipe's doing; messages name them as it saw them. */
static VercdNode *scan_output(const char *folder, const char *label, VercdProgress *progress,
                              GError **error)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "VERCD_OUT is no longer a folder; put the output inside it");
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdNode) top = vercd_scan(folder, label, progress, &problem);
    if (top != NULL && vercd_scan_hash(top, NULL, label, progress, &problem))
        return g_steal_pointer(&top);
    g_autoptr(GString) message = g_string_new(problem->message);
    g_string_replace(message, folder, "$VERCD_OUT", 0);
    return vercd_fail_null(
        error, vercd_error_is(problem, VERCD_ERROR_DENIED) ? VERCD_ERROR_INVALID : problem->code,
        "%s", message->str);
}

/* Follows links, as a reader of the version will. */
static bool leads_somewhere(VercdNode *top, const char *path)
{
    g_autofree char *wanted = g_canonicalize_filename(path, "/top");
    for (int hop = 0; hop < LINK_HOPS && vercd_path_below(wanted, "/top"); hop++) {
        g_autofree char *prefix = g_strdup(wanted);
        const VercdNode *node = NULL;
        while ((node = vercd_node_find(top, vercd_path_below(prefix, "/top"))) == NULL)
            *strrchr(prefix, '/') = '\0';
        if (node->type != VERCD_SYMLINK || node->target[0] == '/')
            return node->type != VERCD_SYMLINK && strcmp(prefix, wanted) == 0;
        g_autofree char *next =
            g_build_filename(prefix, "..", node->target, wanted + strlen(prefix), NULL);
        g_free(wanted);
        wanted = g_canonicalize_filename(next, "/");
    }
    return false;
}

static bool fail_missing(const char *output, GError **error)
{
    return vercd_fail(
        error, VERCD_ERROR_INVALID,
        "its command exited with status 0, but left no '%s' in VERCD_OUT, which 'outputs' requires",
        output);
}

static bool check_outputs(VercdNode *top, const json_t *recipe, GError **error)
{
    g_autofree const char **outputs = vercd_json_strings(json_object_get(recipe, "outputs"));
    for (const char **output = outputs; *output; output++)
        if (!leads_somewhere(top, *output))
            return fail_missing(*output, error);
    return true;
}

VercdNode *vercd_output_read(VercdMeta *meta, const json_t *recipe, const char *folder,
                             const json_t *paths, VercdProgress *progress, GError **error)
{
    const char *seen_top = vercd_json_text(paths, "top"), *alias = NULL;
    g_auto(Output) self = {
        meta,
        recipe,
        seen_top,
        g_build_filename(seen_top, "out", NULL),
        json_copy(json_object_get(paths, "aliases")),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)vercd_tree_unref)};
    json_t *ref = NULL;
    json_object_foreach (json_object_get(recipe, "inputs"), alias, ref) {
        g_autofree char *path = g_build_filename(seen_top, "in", alias, NULL);
        vercd_json_set_string(self.aliases, path, alias);
    }
    g_autoptr(VercdNode) top = scan_output(folder, "the output", progress, error);
    if (top == NULL || !settle_links(&self, top, self.out, 0, error) ||
        !check_outputs(top, recipe, error))
        return NULL;
    vercd_node_seal(top);
    return g_steal_pointer(&top);
}

bool vercd_output_check_stored(VercdTree *tree, const json_t *recipe, GError **error)
{
    g_autofree const char **outputs = vercd_json_strings(json_object_get(recipe, "outputs"));
    for (const char **output = outputs; *output; output++) {
        g_auto(VercdEntry) entry = {0};
        g_autoptr(GError) problem = NULL;
        if (!vercd_tree_resolve(tree, 0, *output, &entry, &problem))
            return vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)
                       ? fail_missing(*output, error)
                       : vercd_propagate(error, &problem);
    }
    return true;
}
