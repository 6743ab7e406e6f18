#include "builders/downstream.h"

#include "builders/follow.h"
#include "meta/version.h"

/* An artifact that takes, or once took, a version of a name that was reached. */
typedef struct {
    json_t *version, *recipe; /* its latest; NULL if it has none */
    GPtrArray *followers;     /* Node; NULL until they have been looked for */
    bool is_affected, is_placed;
    unsigned waiting; /* for how many affected names that it follows */
    char artifact[];
} Node;

typedef struct {
    VercdProject *project;
    VercdMeta *meta;
    json_t *warnings;
    GHashTable *nodes;   /* by artifact */
    GPtrArray *affected; /* Node, nearest first */
} Walk;

static void free_node(void *data)
{
    Node *node = data;
    json_decref(node->version);
    json_decref(node->recipe);
    g_clear_pointer(&node->followers, g_ptr_array_unref);
    g_free(node);
}

G_GNUC_PRINTF(2, 3) static void warn(Walk *self, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    json_object_set_new(self->warnings, text, json_true());
}

static Node *node_of(Walk *self, const char *artifact)
{
    Node *node = g_hash_table_lookup(self->nodes, artifact);
    if (node == NULL) {
        node = g_malloc0(sizeof(Node) + strlen(artifact) + 1);
        g_strlcpy(node->artifact, artifact, strlen(artifact) + 1);
        g_hash_table_insert(self->nodes, node->artifact, node);
    }
    return node;
}

static bool load_latest(Walk *self, Node *node, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (node->version == NULL)
        node->version = vercd_version_resolve(self->meta, node->artifact, &problem);
    if (node->recipe == NULL && json_object_get(node->version, "code") != NULL)
        node->recipe = vercd_version_recipe(self->meta, node->version, VERCD_FETCH, &problem);
    return problem == NULL ||
           (node->version == NULL && vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)) ||
           vercd_propagate(error, &problem);
}

static bool follows(Walk *self, const Node *node, const char *artifact)
{
    const char *alias = NULL;
    json_t *input = NULL;
    json_object_foreach (json_object_get(node->recipe, "inputs"), alias, input) {
        g_autoptr(VercdRef) name = vercd_followed(node->recipe, alias);
        if (name != NULL && strcmp(name->artifact, artifact) == 0)
            return true;
        if (vercd_follows_unknown(node->recipe) &&
            vercd_path_below(json_string_value(input), artifact))
            warn(self,
                 "%s is left as it is, since its recipe does not say whether it follows %s; run "
                 "'vercd register' in its repository",
                 vercd_json_text(node->version, "ref"), artifact);
    }
    return false;
}

/* A follower may be bound to any version of the name, however old. */
static bool find_followers(Walk *self, Node *node, GError **error)
{
    if (node->followers != NULL)
        return true;
    node->followers = g_ptr_array_new();
    g_autoptr(json_t) edges = vercd_version_dependants(self->meta, node->artifact, error);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    size_t index = 0;
    json_t *edge = NULL;
    json_array_foreach (edges, index, edge) {
        g_autoptr(VercdRef) ref = vercd_ref_parse(vercd_json_text(edge, "ref"), NULL);
        Node *other = ref ? node_of(self, ref->artifact) : NULL;
        if (other == NULL || other == node || !g_hash_table_add(seen, other))
            continue;
        if (!load_latest(self, other, error))
            return false;
        if (follows(self, other, node->artifact))
            g_ptr_array_add(node->followers, other);
    }
    return edges != NULL;
}

/* A way that leads back to the root does not make it affected. */
static bool walk_from(Walk *self, Node *root, GError **error)
{
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, root);
    for (guint i = 0; i < queue->len; i++) {
        Node *node = queue->pdata[i];
        if (!find_followers(self, node, error))
            return false;
        for (guint j = 0; j < node->followers->len; j++) {
            Node *follower = node->followers->pdata[j];
            if (follower == root || follower->is_affected)
                continue;
            follower->is_affected = true;
            g_ptr_array_add(self->affected, follower);
            g_ptr_array_add(queue, follower);
        }
    }
    return true;
}

static bool start_from(Walk *self, const char *text, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, error);
    g_autoptr(json_t) version = ref ? vercd_version_resolve(self->meta, text, error) : NULL;
    if (version == NULL)
        return false;
    g_autoptr(json_t) latest = vercd_version_resolve(self->meta, ref->artifact, NULL);
    if (ref->number > 0 && vercd_json_bool(version, "experiment")) {
        self->project->is_experiment = true;
        json_object_set(self->project->trials, ref->artifact, version);
    } else if (ref->number > 0 && !vercd_json_is(latest, "ref", vercd_json_text(version, "ref"))) {
        warn(self, "%s is not the latest; each input goes where the name that it follows leads",
             text);
    }
    return walk_from(self, node_of(self, ref->artifact), error);
}

/* Whether it takes a name with no selector that is still to be placed. */
static bool must_wait(Walk *self, const Node *node)
{
    const char *alias = NULL;
    json_t *unused = NULL;
    json_object_foreach (json_object_get(node->recipe, "inputs"), alias, unused) {
        const Node *input = g_hash_table_lookup(
            self->nodes, vercd_json_text(json_object_get(node->recipe, "follows"), alias));
        if (input != NULL && input->is_affected && !input->is_placed)
            return true;
    }
    return false;
}

/* Names can follow each other in a circle. It is opened where vercd.yaml would open it: at an input
 * with a selector, which takes the version from before. */
static Node *open_circle(Walk *self)
{
    Node *nearest = NULL;
    for (guint i = 0; i < self->affected->len; i++) {
        Node *node = self->affected->pdata[i];
        if (!node->is_placed && !must_wait(self, node))
            return node;
        if (!node->is_placed && nearest == NULL)
            nearest = node;
    }
    return nearest;
}

static void place(GPtrArray *order, Node *node)
{
    node->is_placed = true;
    g_ptr_array_add(order, node);
}

static GPtrArray *put_in_order(Walk *self)
{
    GPtrArray *order = g_ptr_array_new();
    Node **nodes = (Node **)self->affected->pdata;
    for (guint i = 0; i < self->affected->len; i++)
        for (guint j = 0; j < nodes[i]->followers->len; j++)
            ((Node *)nodes[i]->followers->pdata[j])->waiting++;
    for (guint i = 0; i < self->affected->len; i++)
        if (nodes[i]->waiting == 0)
            place(order, nodes[i]);
    for (guint i = 0; i < self->affected->len; i++) {
        if (i == order->len)
            place(order, open_circle(self));
        const Node *node = order->pdata[i];
        for (guint j = 0; j < node->followers->len; j++) {
            Node *follower = node->followers->pdata[j];
            if (--follower->waiting == 0 && follower->is_affected && !follower->is_placed)
                place(order, follower);
        }
    }
    return order;
}

static void draft_from(Walk *self, const Node *node)
{
    VercdDraft *draft = vercd_project_add_draft(self->project, node->artifact, NULL);
    draft->stored = json_incref(node->version);
    json_object_update(draft->recipe, node->recipe);
    json_object_del(draft->recipe, "inputs");
    json_object_update(draft->inputs, json_object_get(node->recipe, "inputs"));
    const char *alias = NULL;
    json_t *text = NULL;
    json_object_foreach (json_object_get(node->recipe, "follows"), alias, text) {
        g_autoptr(VercdRef) name = vercd_followed(node->recipe, alias);
        g_autoptr(GError) problem = NULL;
        g_autoptr(json_t) now =
            name ? vercd_version_resolve(self->meta, json_string_value(text), &problem) : NULL;
        if (now != NULL || vercd_follows_itself(node->recipe, alias, node->artifact))
            json_object_set(draft->inputs, alias, text);
        else if (problem != NULL)
            warn(self, "%s keeps its input '%s' as it is: %s", node->artifact, alias,
                 problem->message);
    }
}

bool vercd_downstream_draft(VercdProject *project, json_t *warnings, GError **error)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_node);
    g_autoptr(GPtrArray) affected = g_ptr_array_new();
    Walk self = {project, project->workshop->meta, warnings, nodes, affected};
    g_autofree const char **refs = vercd_json_strings(json_object_get(project->request, "refs"));
    for (const char **ref = refs; *ref; ref++)
        if (!start_from(&self, *ref, error))
            return false;
    g_autoptr(GPtrArray) order = put_in_order(&self);
    g_ptr_array_set_size(project->drafts, 0);
    for (guint i = 0; i < order->len; i++)
        draft_from(&self, order->pdata[i]);
    return true;
}
