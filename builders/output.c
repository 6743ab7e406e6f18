#include "builders/output.h"

#include "builders/items.h"
#include "builders/recipe.h"
#include "meta/scan.h"

#include <sys/stat.h>

#define LINK_HOPS 40

typedef struct {
    VercdMeta *meta;
    const json_t *recipe;
    const char *item; /* or NULL */
    const char *top;  /* as the recipe saw it, as are the next two */
    char *out;
    json_t *aliases;
    GHashTable *trees; /* by alias */
    /* The first pass over the links only counts, so that too many are refused in little memory. */
    bool is_counting;
    uint64_t entries;
    json_t *counts; /* of what a link stands for, by tree and position */
} Output;

static void clear_output(Output *self)
{
    g_free(self->out);
    json_decref(self->aliases);
    json_decref(self->counts);
    g_hash_table_unref(self->trees);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, clear_output)

static VercdTree *input_tree(Output *self, const char *alias, GError **error)
{
    VercdTree *tree = g_hash_table_lookup(self->trees, alias);
    if (tree != NULL)
        return tree;
    tree = vercd_recipe_input(self->meta, self->recipe, alias, error);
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

/* What a run saw of an input: all below one of its entries. */
typedef struct {
    VercdTree *tree;
    uint32_t top;
} View;

static bool graft_linked(Output *self, View view, const VercdEntry *entry, int depth,
                         VercdNode **copy, GError **error);

/* Copies the names below entry, which lies `inside` folders below what is being linked to and
 * `depth` below the output's top. A link that would lose its target is replaced by it. */
static bool graft(Output *self, View view, const VercdEntry *entry, int inside, int depth,
                  VercdNode **copy, GError **error)
{
    if (depth > VERCD_DEPTH_LIMIT)
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "it leads in a circle, or to folders more than %d deep",
                          VERCD_DEPTH_LIMIT);
    g_auto(VercdEntry) other = {0};
    if (entry->type == VERCD_SYMLINK && entry->target[0] != '/' &&
        climbs_out(entry->target, inside - 1)) {
        g_autoptr(GError) problem = NULL;
        if (vercd_tree_resolve_within(view.tree, view.top, entry->parent, entry->target, &other,
                                      &problem))
            return graft_linked(self, view, &other, depth, copy, error);
        if (!vercd_allow_absent(error, &problem))
            return false;
    }
    g_autoptr(VercdNode) node = self->is_counting ? NULL : vercd_node_new_stored(entry);
    VercdPositions children = {0};
    if (entry->type == VERCD_FOLDER &&
        !vercd_tree_children(view.tree, entry->position, &children, VERCD_FETCH, error))
        return false;
    self->entries += children.end - children.first;
    for (uint32_t position = children.first; position < children.end; position++) {
        VercdNode *child = NULL;
        if (!vercd_tree_at(view.tree, position, &other, VERCD_FETCH, error) ||
            !graft(self, view, &other, inside + 1, depth + 1, &child, error))
            return false;
        if (node != NULL)
            vercd_node_set(node, other.name, child);
    }
    *copy = g_steal_pointer(&node);
    return true;
}

/* What many links lead to is counted once. */
static bool graft_linked(Output *self, View view, const VercdEntry *entry, int depth,
                         VercdNode **copy, GError **error)
{
    if (!self->is_counting || entry->type != VERCD_FOLDER)
        return graft(self, view, entry, 0, depth, copy, error);
    g_autofree char *key =
        g_strdup_printf("%p %u %u", (void *)view.tree, view.top, entry->position);
    uint64_t before = self->entries;
    if (json_object_get(self->counts, key) == NULL &&
        !graft(self, view, entry, 0, depth, copy, error))
        return false;
    self->entries += vercd_json_int(self->counts, key);
    vercd_json_set_int(self->counts, key, (int64_t)(self->entries - before));
    return self->entries <= VERCD_ENTRY_LIMIT ||
           vercd_fail(error, VERCD_ERROR_INVALID,
                      "with it, the output has more than the %u entries that a version may; link "
                      "to less",
                      VERCD_ENTRY_LIMIT);
}

static bool graft_within(Output *self, View view, const char *path, int depth, VercdNode **copy,
                         GError **error)
{
    g_auto(VercdEntry) entry = {0};
    return vercd_tree_resolve_within(view.tree, view.top, view.top, path, &entry, error) &&
           graft_linked(self, view, &entry, depth, copy, error);
}

/* The run's key covers its item alone, so nothing else of that input may reach its output. */
static bool graft_item(Output *self, VercdTree *tree, const char *path, int depth, VercdNode **copy,
                       GError **error)
{
    g_auto(VercdEntry) item = {0};
    if (!vercd_items_entry(tree, self->item, &item, error))
        return false;
    View view = {tree, item.position};
    while (path[0] == '/' || (path[0] == '.' && (path[1] == '/' || path[1] == '\0')))
        path++;
    if (*path != '\0') {
        const char *rest = vercd_path_below(path, self->item);
        return rest ? graft_within(self, view, rest + strspn(rest, "/"), depth, copy, error)
                    : vercd_fail(error, VERCD_ERROR_NOT_FOUND, "it is not the item");
    }
    VercdNode *only = NULL;
    if (!graft_linked(self, view, &item, depth + 1, &only, error))
        return false;
    if (only != NULL) {
        *copy = vercd_node_new(VERCD_FOLDER);
        vercd_node_set(*copy, self->item, only);
    }
    return true;
}

static VercdNode *graft_path(Output *self, const char *alias, const char *path, int depth,
                             GError **error)
{
    VercdTree *tree = input_tree(self, alias, error);
    if (tree == NULL)
        return NULL;
    g_autoptr(GError) problem = NULL;
    VercdNode *copy = NULL;
    if (self->item && vercd_json_is(self->recipe, "each", alias)
            ? graft_item(self, tree, path, depth, &copy, &problem)
            : graft_within(self, (View){tree}, path, depth, &copy, &problem))
        return copy;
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
    self->entries += children->len;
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

static bool settle_all_links(Output *self, VercdNode *top, GError **error)
{
    self->counts = json_object();
    self->is_counting = true;
    if (!settle_links(self, top, self->out, 0, error))
        return false;
    self->is_counting = false;
    return settle_links(self, top, self->out, 0, error);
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

bool vercd_output_check(VercdNode *top, const json_t *recipe, GError **error)
{
    g_autofree const char **outputs = vercd_json_strings(json_object_get(recipe, "outputs"));
    for (const char **output = outputs; *output; output++)
        if (!leads_somewhere(top, *output))
            return fail_missing(*output, error);
    return true;
}

VercdNode *vercd_output_read(const VercdBench *bench, VercdProgress *progress, GError **error)
{
    const json_t *recipe = bench->recipe, *paths = bench->paths;
    const char *seen_top = vercd_json_text(paths, "top"), *alias = NULL;
    g_auto(Output) self = {
        bench->workshop->meta,
        recipe,
        bench->item,
        seen_top,
        g_build_filename(seen_top, "out", NULL),
        json_copy(json_object_get(paths, "aliases")),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)vercd_tree_unref)};
    json_t *ref = NULL;
    json_object_foreach (json_object_get(recipe, "inputs"), alias, ref) {
        g_autofree char *path = g_build_filename(seen_top, "in", alias, NULL);
        vercd_json_set_string(self.aliases, path, alias);
    }
    g_autoptr(VercdNode) top = scan_output(bench->out, "the output", progress, error);
    if (top == NULL || !settle_all_links(&self, top, error) ||
        !vercd_output_check(top, recipe, error))
        return NULL;
    vercd_node_seal(top);
    return g_steal_pointer(&top);
}

static bool check_folder(VercdTree *tree, uint32_t folder, const json_t *recipe, GError **error)
{
    g_autofree const char **outputs = vercd_json_strings(json_object_get(recipe, "outputs"));
    for (const char **output = outputs; *output; output++) {
        g_auto(VercdEntry) entry = {0};
        g_autoptr(GError) problem = NULL;
        if (!vercd_tree_resolve(tree, folder, *output, &entry, &problem))
            return vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)
                       ? fail_missing(*output, error)
                       : vercd_propagate(error, &problem);
    }
    return true;
}

bool vercd_output_check_stored(VercdTree *tree, const json_t *recipe, GError **error)
{
    if (json_object_get(recipe, "each") == NULL || json_object_get(recipe, "outputs") == NULL)
        return check_folder(tree, 0, recipe, error);
    VercdPositions items;
    if (!vercd_tree_children(tree, 0, &items, VERCD_FETCH, error))
        return false;
    for (uint32_t position = items.first; position < items.end; position++)
        if (!check_folder(tree, position, recipe, error)) {
            g_autofree char *name = vercd_tree_path(tree, position);
            g_prefix_error(error, "item '%s': ", name);
            return false;
        }
    return true;
}
