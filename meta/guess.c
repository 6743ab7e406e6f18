#include "meta/guess.h"

#include "base/suggest.h"
#include "meta/ref.h"
#include "meta/version.h"

#include <string.h>

const char *vercd_guess_artifact(const char *artifact, const char *const *known)
{
    if (g_strv_contains(known, artifact))
        return NULL;
    size_t kind = strcspn(artifact, "/") + 1;
    g_autoptr(GPtrArray) names = g_ptr_array_new(), whole = g_ptr_array_new();
    for (int own = 1; own >= 0; own--)
        for (const char *const *other = known; *other; other++)
            if ((strncmp(*other, artifact, kind) == 0) == own && strchr(*other, '/')) {
                g_ptr_array_add(names, strchr(*other, '/') + 1);
                g_ptr_array_add(whole, (char *)*other);
            }
    g_ptr_array_add(names, NULL);
    const char *name = vercd_closest(artifact + kind, (const char *const *)names->pdata);
    guint index = 0;
    return name && g_ptr_array_find(names, name, &index) ? whole->pdata[index] : NULL;
}

void vercd_guess_offer(const char *meant, GError **error)
{
    if (meant == NULL || error == NULL || !vercd_error_is(*error, VERCD_ERROR_NOT_FOUND))
        return;
    g_autofree char *said = (*error)->message;
    (*error)->message = g_strdup_printf("%s. Did you mean %s?", said, meant);
}

static char *guess_version(VercdMeta *meta, const VercdRef *ref, const json_t *artifact)
{
    g_autofree char *numbered = g_strconcat(ref->artifact, "/v", ref->selector, NULL);
    g_autoptr(json_t) version = vercd_version_resolve(meta, numbered, NULL);
    if (version != NULL)
        return g_steal_pointer(&numbered);
    g_autoptr(json_t) links = json_pack("[ss]", "latest", "ready"),
                      tags = vercd_json_keys(json_object_get(artifact, "tags"));
    json_array_extend(links, tags);
    g_autofree const char **known = vercd_json_strings(links);
    const char *link = vercd_closest(ref->selector, known);
    return link && strcmp(link, ref->selector) != 0 ? g_strconcat(ref->artifact, "/", link, NULL)
                                                    : NULL;
}

static char *guess_name(VercdMeta *meta, const VercdRef *ref)
{
    g_autoptr(json_t) names = json_array();
    g_autoptr(json_t) artifacts =
        vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_ARTIFACTS, "", NULL);
    for (size_t i = 0; i < json_array_size(artifacts); i++)
        json_array_append(names, json_object_get(json_array_get(artifacts, i), "artifact"));
    g_autofree const char **known = vercd_json_strings(names);
    const char *artifact = vercd_guess_artifact(ref->artifact, known);
    const char *selector = g_strcmp0(ref->selector, "latest") == 0 ? NULL : ref->selector;
    return artifact ? g_strjoin("/", artifact, selector, NULL) : NULL;
}

void vercd_guess_ref(VercdMeta *meta, const char *text, GError **error)
{
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, NULL);
    if (ref == NULL || error == NULL || !vercd_error_is(*error, VERCD_ERROR_NOT_FOUND))
        return;
    g_autoptr(json_t) artifact = vercd_artifact_get(meta, ref->artifact, NULL);
    g_autofree char *meant = artifact == NULL ? guess_name(meta, ref)
                             : ref->selector && ref->number == 0
                                 ? guess_version(meta, ref, artifact)
                                 : NULL;
    vercd_guess_offer(meant, error);
}
