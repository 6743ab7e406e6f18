#include "meta/history.h"

#include "meta/guess.h"
#include "meta/ref.h"
#include "meta/version.h"

/* subject is a version, an artifact, or "" for the whole store. */
static json_t *events_of(VercdMeta *meta, const char *subject, size_t limit, GError **error)
{
    g_autofree char *prefix = g_strconcat(subject, "/#", NULL);
    g_autoptr(json_t) newest =
        vercd_catalog_page(vercd_meta_catalog(meta), VERCD_TABLE_HISTORY, prefix, "", limit, error);
    json_t *events = newest ? json_array() : NULL;
    for (size_t i = json_array_size(newest); i-- > 0;)
        json_array_append(events, json_array_get(newest, i));
    return events;
}

static json_t *find_subject(VercdMeta *meta, const VercdRef *ref, const char *text, GError **error)
{
    json_t *subject = ref->selector ? vercd_version_numbered(meta, ref->artifact, ref->number, NULL)
                                    : vercd_artifact_get(meta, ref->artifact, error);
    if (subject == NULL && ref->selector != NULL)
        subject = vercd_version_resolve(meta, text, error);
    if (subject == NULL)
        vercd_guess_ref(meta, text, error);
    return subject;
}

json_t *vercd_history(VercdMeta *meta, const char *of, size_t limit, GError **error)
{
    if (of == NULL)
        return events_of(meta, "", limit, error);
    g_autoptr(VercdRef) ref = vercd_ref_parse(of, error);
    g_autoptr(json_t) subject = ref ? find_subject(meta, ref, of, error) : NULL;
    if (subject == NULL)
        return NULL;
    return events_of(meta, vercd_json_text(subject, ref->selector ? "ref" : "artifact"), limit,
                     error);
}
