#include "meta/graph.h"

#include "meta/describe.h"
#include "meta/ref.h"

/* nodes is the queue of a breadth-first walk; by_ref holds the same. */
typedef struct {
    VercdMeta *meta;
    json_t *nodes, *by_ref;
} Walk;

static json_t *add_node(const Walk *walk, const json_t *version, int64_t depth)
{
    json_t *node = json_object_get(walk->by_ref, vercd_json_text(version, "ref"));
    if (node != NULL)
        return node;
    node = vercd_version_summarize(walk->meta, version);
    json_object_set_new(node, "inputs", json_object());
    vercd_json_copy(node, version, VERCD_KEYS("inputs"));
    vercd_json_set_int(node, "depth", depth);
    json_object_set(walk->by_ref, vercd_json_text(version, "ref"), node);
    json_array_append_new(walk->nodes, node);
    return node;
}

/* The node of ref, which is a step away from `from`. */
static json_t *reach(const Walk *walk, const json_t *from, const char *ref, GError **error)
{
    json_t *node = json_object_get(walk->by_ref, ref);
    g_autoptr(json_t) version = node ? NULL : vercd_version_get(walk->meta, ref, error);
    return version ? add_node(walk, version, vercd_json_int(from, "depth") + 1) : node;
}

static bool is_own(const json_t *node, const char *ref)
{
    g_autofree char *artifact = g_path_get_dirname(ref);
    return vercd_json_is(node, "artifact", artifact);
}

/* Follows the inputs that are earlier versions of a node, the others, or both. Without the others
 * it takes just one step. */
static bool follow_inputs(const Walk *walk, bool own, bool others, GError **error)
{
    size_t before = json_array_size(walk->nodes);
    for (size_t i = 0; i < (others ? json_array_size(walk->nodes) : before); i++) {
        json_t *node = json_array_get(walk->nodes, i), *input = NULL;
        const char *alias = NULL;
        json_object_foreach (json_object_get(node, "inputs"), alias, input)
            if ((is_own(node, json_string_value(input)) ? own : others) &&
                reach(walk, node, json_string_value(input), error) == NULL)
                return false;
    }
    return true;
}

static json_t *list_warnings(const json_t *nodes)
{
    g_autoptr(json_t) names = json_object();
    size_t index = 0;
    json_t *node = NULL, *refs = NULL, *warnings = json_array();
    json_array_foreach (nodes, index, node) {
        const char *artifact = vercd_json_text(node, "artifact");
        if (json_object_get(names, artifact) == NULL)
            json_object_set_new(names, artifact, json_array());
        json_array_append(json_object_get(names, artifact), json_object_get(node, "ref"));
    }
    const char *artifact = NULL;
    json_object_foreach (names, artifact, refs) {
        if (json_array_size(refs) < 2)
            continue;
        g_autoptr(GString) numbers = g_string_new(NULL);
        json_array_foreach (refs, index, node)
            g_string_append_printf(numbers, "%s%s", index > 0 ? ", " : "",
                                   json_string_value(node) + strlen(artifact) + 1);
        json_array_append_new(
            warnings, json_pack("{ss sO so}", "artifact", artifact, "versions", refs, "message",
                                json_sprintf("this graph holds %zu versions of %s: %s",
                                             json_array_size(refs), artifact, numbers->str)));
    }
    return warnings;
}

static json_t *list_roots(const json_t *nodes)
{
    g_autoptr(json_t) roots = json_object();
    size_t index = 0;
    json_t *node = NULL, *input = NULL;
    json_array_foreach (nodes, index, node)
        json_object_set(roots, vercd_json_text(node, "ref"), node);
    const char *alias = NULL;
    json_array_foreach (nodes, index, node)
        json_object_foreach (json_object_get(node, "inputs"), alias, input)
            json_object_del(roots, json_string_value(input));
    return vercd_json_keys(roots);
}

json_t *vercd_graph_upstream(VercdMeta *meta, const json_t *versions, bool whole, GError **error)
{
    g_autoptr(json_t) nodes = json_array(), by_ref = json_object();
    const Walk walk = {meta, nodes, by_ref};
    for (size_t i = 0; i < json_array_size(versions); i++)
        add_node(&walk, json_array_get(versions, i), 0);
    if (!follow_inputs(&walk, false, true, error))
        return NULL;
    /* It is no mistake that a version is made from an earlier one, so those are not counted. */
    g_autoptr(json_t) warnings = list_warnings(nodes);
    size_t current = json_array_size(nodes);
    if (!follow_inputs(&walk, true, whole, error))
        return NULL;
    for (size_t i = current; !whole && i < json_array_size(nodes); i++)
        json_object_update_new(json_array_get(nodes, i),
                               json_pack("{s{} sb}", "inputs", "earlier", true));
    return json_pack("{so sO sO}", "roots", list_roots(nodes), "nodes", nodes, "warnings",
                     warnings);
}

json_t *vercd_graph_downstream(VercdMeta *meta, const json_t *version, GError **error)
{
    g_autoptr(json_t) nodes = json_array(), by_ref = json_object();
    const Walk walk = {meta, nodes, by_ref};
    add_node(&walk, version, 0);
    size_t index = 0;
    json_t *node = NULL;
    json_array_foreach (nodes, index, node) {
        g_autoptr(json_t) artifact =
            vercd_artifact_get(meta, vercd_json_text(node, "artifact"), error);
        g_autoptr(json_t) dependants =
            artifact ? vercd_version_dependants(meta, vercd_json_text(node, "ref"), error) : NULL;
        if (dependants == NULL)
            return NULL;
        vercd_json_copy(node, artifact, VERCD_KEYS("owner"));
        for (size_t i = 0; i < json_array_size(dependants); i++)
            if (!reach(&walk, node, vercd_json_text(json_array_get(dependants, i), "ref"), error))
                return NULL;
    }
    json_array_remove(nodes, 0);
    return json_pack("{ss sO}", "ref", vercd_json_text(version, "ref"), "nodes", nodes);
}

json_t *vercd_graph_latest(VercdMeta *meta, GError **error)
{
    g_autoptr(json_t) versions = json_array(),
                      artifacts = vercd_catalog_list(vercd_meta_catalog(meta),
                                                     VERCD_TABLE_ARTIFACTS, "", error);
    size_t index = 0;
    json_t *artifact = NULL;
    json_array_foreach (artifacts, index, artifact)
        if (vercd_json_int(artifact, "latest") > 0 &&
            !vercd_is_release(vercd_json_text(artifact, "artifact")) &&
            json_array_append_new(
                versions, vercd_version_numbered(meta, vercd_json_text(artifact, "artifact"),
                                                 vercd_json_int(artifact, "latest"), error)) != 0)
            return NULL;
    return artifacts ? g_steal_pointer(&versions) : NULL;
}
