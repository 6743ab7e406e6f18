#include "meta/history.h"

#include "meta/ref.h"
#include "meta/version.h"

#include <inttypes.h>

static json_t *last_of(const json_t *events, size_t limit)
{
    json_t *last = json_array();
    size_t count = json_array_size(events);
    for (size_t i = count - MIN(count, limit); i < count; i++)
        json_array_append(last, json_array_get(events, i));
    return last;
}

/* Goes back through the log a hundred entries at a time, so that it costs what it shows. */
static json_t *of_store(VercdMeta *meta, size_t limit, GError **error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
    size_t count = 0;
    for (uint64_t hundred = vercd_meta_tip(meta).number / 100 + 1;
         count < limit && hundred-- > 0;) {
        g_autofree char *prefix = g_strdup_printf("@%010" PRIu64, hundred);
        json_t *part =
            vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_HISTORY, prefix, error);
        if (part == NULL)
            return NULL;
        g_ptr_array_add(parts, part);
        count += json_array_size(part);
    }
    g_autoptr(json_t) events = json_array();
    for (guint i = parts->len; i-- > 0;)
        json_array_extend(events, parts->pdata[i]);
    return last_of(events, limit);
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
    g_autofree char *prefix = g_strconcat(ref->artifact, "/#", NULL);
    g_autoptr(json_t) events = json_array(),
                      all = vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_HISTORY,
                                               prefix, error);
    size_t index = 0;
    json_t *event = NULL;
    json_array_foreach (all, index, event)
        if (ref->selector == NULL || vercd_json_is(event, "ref", vercd_json_text(subject, "ref")))
            json_array_append(events, event);
    return all ? last_of(events, limit) : NULL;
}
