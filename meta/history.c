#include "meta/history.h"

#include "meta/ref.h"
#include "meta/version.h"

static json_t *events_of(VercdMeta *meta, const char *artifact, GError **error)
{
    g_autofree char *prefix = g_strconcat(artifact, "/#", NULL);
    return vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_HISTORY, prefix, error);
}

static json_t *last_of(const json_t *events, size_t limit)
{
    json_t *last = json_array();
    size_t count = json_array_size(events);
    for (size_t i = count - MIN(count, limit); i < count; i++)
        json_array_append(last, json_array_get(events, i));
    return last;
}

static int compare_order(gconstpointer a, gconstpointer b)
{
    const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;
    int64_t difference = vercd_json_int(left, "entry") - vercd_json_int(right, "entry");
    if (difference == 0)
        difference = vercd_json_int(left, "index") - vercd_json_int(right, "index");
    return (difference > 0) - (difference < 0);
}

/* Events are kept by artifact, so this takes the newest of each, and then of those. */
static json_t *of_store(VercdMeta *meta, size_t limit, GError **error)
{
    VercdCatalog *catalog = vercd_meta_catalog(meta);
    g_autoptr(json_t) artifacts = vercd_catalog_list(catalog, VERCD_TABLE_ARTIFACTS, "", error);
    if (artifacts == NULL)
        return NULL;
    json_array_append_new(artifacts, json_object()); /* the store's own have none */
    g_autoptr(GPtrArray) newest = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    size_t index = 0;
    json_t *artifact = NULL;
    json_array_foreach (artifacts, index, artifact) {
        g_autoptr(json_t) events = events_of(meta, vercd_json_text(artifact, "artifact"), error);
        if (events == NULL)
            return NULL;
        size_t count = json_array_size(events);
        for (size_t i = count - MIN(count, limit); i < count; i++)
            g_ptr_array_add(newest, json_incref(json_array_get(events, i)));
    }
    g_ptr_array_sort(newest, compare_order);
    json_t *last = json_array();
    for (size_t i = newest->len - MIN(newest->len, limit); i < newest->len; i++)
        json_array_append(last, newest->pdata[i]);
    return last;
}

static json_t *find_subject(VercdMeta *meta, const VercdRef *ref, const char *text, GError **error)
{
    if (ref->selector == NULL)
        return vercd_artifact_get(meta, ref->artifact, error);
    json_t *numbered = vercd_version_numbered(meta, ref->artifact, ref->number, NULL);
    return numbered ? numbered : vercd_version_resolve(meta, text, error);
}

json_t *vercd_history(VercdMeta *meta, const char *of, size_t limit, GError **error)
{
    if (of == NULL)
        return of_store(meta, limit, error);
    g_autoptr(VercdRef) ref = vercd_ref_parse(of, error);
    g_autoptr(json_t) subject = ref ? find_subject(meta, ref, of, error) : NULL;
    if (subject == NULL)
        return NULL;
    g_autoptr(json_t) events = json_array(), all = events_of(meta, ref->artifact, error);
    size_t index = 0;
    json_t *event = NULL;
    json_array_foreach (all, index, event)
        if (ref->selector == NULL || vercd_json_is(event, "ref", vercd_json_text(subject, "ref")))
            json_array_append(events, event);
    return all ? last_of(events, limit) : NULL;
}
