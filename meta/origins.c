#include "meta/origins.h"

#include "meta/graph.h"

typedef struct {
    VercdMeta *meta;
    json_t *known;    /* each version's params, by ref */
    json_t *repeated; /* the names that one row has twice */
    json_t *near;     /* the names of a row's own params, and its models' */
} Origins;

static json_t *find_nearest_models(const json_t *nodes)
{
    json_t *models = json_array(), *node = NULL;
    int64_t least = INT64_MAX;
    size_t index = 0;
    json_array_foreach (nodes, index, node)
        if (g_str_has_prefix(vercd_json_text(node, "ref"), "models/") &&
            vercd_json_int(node, "depth") <= least) {
            least = vercd_json_int(node, "depth");
            json_array_append(models, json_object_get(node, "ref"));
        }
    return models;
}

static json_t *params_of(const Origins *self, const char *ref, GError **error)
{
    if (json_object_get(self->known, ref) == NULL) {
        g_autoptr(json_t) version = vercd_version_get(self->meta, ref, error);
        g_autoptr(json_t) recipe =
            version == NULL ? NULL
            : json_object_get(version, "code") && !vercd_version_is_deleted(version)
                ? vercd_version_recipe(self->meta, version, VERCD_FETCH, error)
                : json_object();
        if (recipe == NULL)
            return NULL;
        json_object_set_new(self->known, ref, json_object());
        json_object_update(json_object_get(self->known, ref), json_object_get(recipe, "params"));
    }
    return json_object_get(self->known, ref);
}

/* Leaves the row's params as {NAME: {"KIND/NAME:NAME": VALUE}}. */
static bool gather(const Origins *self, json_t *row, GError **error)
{
    g_autoptr(json_t) version = vercd_version_get(self->meta, vercd_json_text(row, "ref"), error),
                      start = json_pack("[O*]", version);
    g_autoptr(json_t) graph =
        version ? vercd_graph_upstream(self->meta, start, false, error) : NULL;
    json_t *nodes = json_object_get(graph, "nodes"), *models = find_nearest_models(nodes),
           *gathered = json_object(), *node = NULL, *value = NULL;
    json_object_update_new(row, json_pack("{so so}", "models", models, "params", gathered));
    size_t index = 0;
    json_array_foreach (nodes, index, node) {
        const char *ref = vercd_json_text(node, "ref"), *name = NULL;
        if (vercd_json_bool(node, "earlier"))
            continue;
        json_t *params = params_of(self, ref, error);
        if (params == NULL)
            return false;
        json_object_foreach (params, name, value) {
            if (json_object_get(gathered, name) == NULL)
                json_object_set_new(gathered, name, json_object());
            json_t *holders = json_object_get(gathered, name);
            g_autofree char *plain =
                                g_strconcat(vercd_json_text(node, "artifact"), ":", name, NULL),
                            *numbered = g_strconcat(ref, ":", name, NULL);
            const char *full = json_object_get(holders, plain) ? numbered : plain;
            json_object_set(holders, full, value);
            if (json_object_size(holders) > 1)
                json_object_set_new(self->repeated, name, json_true());
            if (index == 0 || vercd_json_contains(models, ref))
                json_object_set_new(self->near, full, json_true());
        }
    }
    return graph != NULL;
}

static void name_params(const Origins *self, json_t *row, json_t *columns)
{
    json_t *named = json_object(), *holders = NULL, *value = NULL;
    const char *name = NULL, *full = NULL;
    json_object_foreach (json_object_get(row, "params"), name, holders)
        json_object_foreach (holders, full, value) {
            const char *column = vercd_json_bool(self->repeated, name) ? full : name;
            json_object_set(named, column, value);
            json_object_set_new(columns, column,
                                json_boolean(vercd_json_bool(columns, column) ||
                                             vercd_json_bool(self->near, full)));
        }
    json_object_set_new(row, "params", named);
}

static bool varies(const json_t *rows, const char *name)
{
    const json_t *first = json_object_get(json_object_get(json_array_get(rows, 0), "params"), name);
    for (size_t i = 1; i < json_array_size(rows); i++)
        if (!json_equal(first,
                        json_object_get(json_object_get(json_array_get(rows, i), "params"), name)))
            return true;
    return false;
}

json_t *vercd_origins_add(VercdMeta *meta, json_t *rows, VercdProgress *progress, GError **error)
{
    g_autoptr(json_t) known = json_object(), repeated = json_object(), near = json_object(),
                      columns = json_object();
    const Origins self = {meta, known, repeated, near};
    vercd_progress_begin(progress, json_array_size(rows), "versions", "reading params");
    size_t index = 0;
    json_t *row = NULL, *is_near = NULL;
    json_array_foreach (rows, index, row)
        if (!gather(&self, row, error) || !vercd_progress_add(progress, 1, error))
            return NULL;
    json_array_foreach (rows, index, row)
        name_params(&self, row, columns);
    json_t *names = json_array();
    const char *name = NULL;
    json_object_foreach (columns, name, is_near)
        if (json_is_true(is_near) || varies(rows, name))
            json_array_append_new(names, json_string(name));
        else
            json_array_foreach (rows, index, row)
                json_object_del(json_object_get(row, "params"), name);
    return names;
}
