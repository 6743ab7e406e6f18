#include "meta/listing.h"

#include "meta/describe.h"
#include "meta/guess.h"
#include "meta/ref.h"

static const struct {
    const char *key, *words[6];
} FIELDS[] = {
    {"state", {"registered", "building", "built", "failed", "aborted"}},
    {"validation", {"none", "running", "passed", "failed"}},
    {"lifecycle", {"active", "deprecated", "retired", "deleted"}},
};

/* So many records are in memory at a time. */
#define CHUNK 1000

static bool check_words(const json_t *query, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++) {
        g_autofree const char **words = vercd_json_strings(json_object_get(query, FIELDS[i].key));
        g_autofree char *known = g_strjoinv(", ", (char **)FIELDS[i].words);
        for (const char **word = words; *word; word++)
            if (!g_strv_contains(FIELDS[i].words, *word))
                return vercd_fail(error, VERCD_ERROR_USAGE, "'%s' is no %s; choose from %s", *word,
                                  FIELDS[i].key, known);
    }
    return true;
}

/* The start of the keys that "under" selects. */
static char *choose_prefix(VercdMeta *meta, const char *text, GError **error)
{
    g_autofree char *under = g_utf8_normalize(text, -1, G_NORMALIZE_NFC);
    if (g_str_has_suffix(under, "/"))
        under[strlen(under) - 1] = '\0';
    g_auto(GStrv) parts = g_strsplit(under, "/", -1);
    if (*under == '\0' || g_strv_length(parts) < vercd_artifact_parts(under))
        return g_strconcat(under, *under ? "/" : "", NULL);
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdRef) ref = vercd_ref_parse(under, &problem);
    if (ref == NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "%s", problem->message);
    g_autoptr(json_t) artifact = vercd_artifact_get(meta, ref->artifact, error);
    if (artifact == NULL)
        vercd_guess_ref(meta, ref->artifact, error);
    return artifact ? g_strconcat(ref->artifact, "/", NULL) : NULL;
}

static bool matches_record(const json_t *version, const json_t *query)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++) {
        const json_t *words = json_object_get(query, FIELDS[i].key);
        const char *word = vercd_json_text(version, FIELDS[i].key);
        if (json_array_size(words) > 0 ? !vercd_json_contains(words, word)
                                       : strcmp(word, "deleted") == 0)
            return false;
    }
    const char *tag = vercd_json_string(query, "tag");
    return tag == NULL || json_object_get(json_object_get(version, "tags"), tag) != NULL;
}

static bool match(VercdMeta *meta, const json_t *version, const json_t *query, bool *matches,
                  GError **error)
{
    g_autofree const char **terms = vercd_json_strings(json_object_get(query, "where"));
    *matches =
        matches_record(version, query) && (terms[0] == NULL || !vercd_version_is_deleted(version));
    if (!*matches || terms[0] == NULL)
        return true;
    g_autoptr(json_t) annotations =
        vercd_version_record(meta, version, "annotations", VERCD_FETCH, error);
    for (const char **term = terms; *term; term++) {
        g_auto(GStrv) pair = g_strsplit(*term, "=", 2);
        const char *value =
            pair[0] ? vercd_json_string(json_object_get(annotations, "values"), pair[0]) : NULL;
        *matches &= value != NULL && (pair[1] == NULL || strcmp(pair[1], value) == 0);
    }
    return annotations != NULL;
}

/* *artifact holds the record of the last version's artifact. */
static json_t *summarize(VercdMeta *meta, const json_t *version, json_t **artifact)
{
    if (!vercd_json_is(*artifact, "artifact", vercd_json_text(version, "artifact"))) {
        json_decref(*artifact);
        *artifact = vercd_artifact_get(meta, vercd_json_text(version, "artifact"), NULL);
    }
    json_t *summary = vercd_version_summarize(meta, version);
    for (const char *const *link = VERCD_KEYS("latest", "ready"); *link; link++)
        json_object_set_new(
            summary, *link,
            json_boolean(vercd_json_int(*artifact, *link) == vercd_json_int(version, "number")));
    return summary;
}

json_t *vercd_listing_make(VercdMeta *meta, const json_t *query, GError **error)
{
    g_autofree char *prefix = check_words(query, error)
                                  ? choose_prefix(meta, vercd_json_text(query, "under"), error)
                                  : NULL,
                    *after = g_strdup(vercd_json_text(query, "after"));
    size_t limit =
        vercd_json_int(query, "limit") > 0 ? (size_t)vercd_json_int(query, "limit") : SIZE_MAX;
    g_autoptr(json_t) list = json_array(), artifact = NULL;
    for (size_t count = CHUNK; prefix != NULL && count == CHUNK;) {
        g_autoptr(json_t) versions = vercd_catalog_page(
            vercd_meta_catalog(meta), VERCD_TABLE_VERSIONS, prefix, after, CHUNK, error);
        if (versions == NULL)
            return NULL;
        json_t *version = NULL;
        json_array_foreach (versions, count, version) {
            bool matches = false;
            if (!match(meta, version, query, &matches, error))
                return NULL;
            if (matches && json_array_size(list) == limit)
                return json_pack("{sO ss}", "versions", list, "next", after);
            if (matches)
                json_array_append_new(list, summarize(meta, version, &artifact));
            g_free(after);
            after = g_strdup(vercd_json_text(version, "ref"));
        }
    }
    return prefix ? json_pack("{sO}", "versions", list) : NULL;
}

static void add_selectors(json_t *names, const json_t *artifact, const json_t *version)
{
    if (vercd_version_is_deleted(version))
        return;
    const char *slash = strrchr(vercd_json_text(version, "ref"), '/');
    json_array_append_new(names, json_string(slash ? slash + 1 : NULL));
    for (const char *const *link = VERCD_KEYS("latest", "ready"); *link; link++)
        if (vercd_json_int(version, "number") == vercd_json_int(artifact, *link))
            json_array_append_new(names, json_string(*link));
    g_autoptr(json_t) tags = vercd_json_keys(json_object_get(version, "tags"));
    json_array_extend(names, tags);
}

json_t *vercd_listing_names(VercdMeta *meta, const char *under, GError **error)
{
    g_autoptr(json_t) names = json_array();
    if (*under == '\0') {
        for (const char *const *kind = VERCD_KINDS; *kind; kind++)
            json_array_append_new(names, json_sprintf("%s/", *kind));
        json_array_append_new(names, json_string(VERCD_PRODUCTION "/"));
        return g_steal_pointer(&names);
    }
    if (!g_str_has_suffix(under, "/"))
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "end 'under' with a slash, as in models/");
    VercdCatalog *catalog = vercd_meta_catalog(meta);
    g_autofree char *parent = g_strndup(under, strlen(under) - 1);
    g_autoptr(json_t) artifact = vercd_catalog_get(catalog, VERCD_TABLE_ARTIFACTS, parent, NULL);
    VercdTable table = artifact != NULL                        ? VERCD_TABLE_VERSIONS
                       : strcmp(parent, VERCD_PRODUCTION) == 0 ? VERCD_TABLE_NAMESPACES
                                                               : VERCD_TABLE_ARTIFACTS;
    g_autoptr(json_t) records = vercd_catalog_list(catalog, table, under, error);
    size_t index = 0;
    json_t *record = NULL;
    json_array_foreach (records, index, record) {
        const char *name = vercd_path_below(vercd_json_text(record, "artifact"), parent);
        if (artifact != NULL)
            add_selectors(names, artifact, record);
        else if (name && (table == VERCD_TABLE_NAMESPACES || vercd_json_int(record, "live") > 0))
            json_array_append_new(names, json_sprintf("%s/", name));
    }
    return records ? g_steal_pointer(&names) : NULL;
}
