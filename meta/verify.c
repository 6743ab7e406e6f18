#include "meta/verify.h"

#include "base/work.h"
#include "meta/audit.h"
#include "meta/repair.h"
#include "meta/version.h"

/* Of trees and records at once; each tree takes more threads of its own. */
#define THREADS 4

/* One look at some versions. What they share is read once. */
typedef struct {
    VercdMeta *meta;
    VercdProgress *progress;
    json_t *subjects; /* by tree id or place of a record: {"tree" or "blob", "flaws"} */
    json_t *keys;     /* of subjects */
    json_t *parts;    /* [{"ref", "part", "subject"}] */
    json_t *findings;
    json_t *places; /* by object id: those that are damaged */
    json_int_t files, bytes;
} Pass;

static void clear_pass(Pass *self)
{
    json_decref(self->subjects);
    json_decref(self->keys);
    json_decref(self->parts);
    json_decref(self->findings);
    json_decref(self->places);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, clear_pass)

static Pass new_pass(VercdMeta *meta, VercdProgress *progress)
{
    return (Pass){meta, progress, json_object(), NULL, json_array(), json_array(), json_object()};
}

/* what is a tree's id, a blob or NULL. */
static void add_part(Pass *self, const json_t *version, const char *part, json_t *what)
{
    if (what == NULL)
        return;
    bool is_tree = json_is_string(what);
    VercdHex key = vercd_json_digest(what);
    if (json_object_get(self->subjects, key.text) == NULL) {
        json_object_set_new(self->subjects, key.text,
                            json_pack("{sO s[]}", is_tree ? "tree" : "blob", what, "flaws"));
        g_autoptr(json_t) tree =
            is_tree ? vercd_catalog_get(vercd_meta_catalog(self->meta), VERCD_TABLE_TREES,
                                        json_string_value(what), NULL)
                    : NULL;
        self->files += CLAMP(vercd_json_int(tree, "files"), 0, VERCD_ENTRY_LIMIT);
        self->bytes += CLAMP(vercd_json_int(tree, "bytes"), 0, INT64_MAX - self->bytes);
    }
    json_array_append_new(self->parts,
                          json_pack("{ss ss ss}", "ref", vercd_json_text(version, "ref"), "part",
                                    part, "subject", key.text));
}

static void add_version(Pass *self, json_t *version)
{
    if (vercd_version_is_deleted(version))
        return;
    if (vercd_version_is_kept(version))
        add_part(self, version, "files", json_object_get(version, "tree"));
    add_part(self, version, "code", json_object_get(version, "code"));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (version, key, value)
        if (vercd_blob_from_json(value, &(VercdBlob){0}, NULL))
            add_part(self, version, key, value);
    g_autoptr(json_t) builder =
        vercd_version_get(self->meta, vercd_json_text(version, "reused_from"), NULL);
    add_part(self, version, "log", json_object_get(builder, "log"));
}

static bool audit_subject(size_t index, void *data, GError **error)
{
    const Pass *self = data;
    const json_t *subject =
        json_object_get(self->subjects, json_string_value(json_array_get(self->keys, index)));
    json_t *flaws = json_object_get(subject, "flaws");
    if (json_object_get(subject, "tree") != NULL)
        return vercd_audit_tree(self->meta, vercd_json_text(subject, "tree"), self->progress, flaws,
                                error);
    VercdBlob blob;
    return vercd_blob_from_json(json_object_get(subject, "blob"), &blob, error) &&
           vercd_audit_blob(self->meta, &blob, flaws, error) &&
           vercd_progress_add(self->progress, 0, error);
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(vercd_json_text(*(json_t *const *)a, "path"),
                  vercd_json_text(*(json_t *const *)b, "path"));
}

/* part has "ref" and "part". */
static void add_findings(json_t *findings, const json_t *part, const json_t *flaws)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(flaws); i++)
        g_ptr_array_add(sorted, json_array_get(flaws, i));
    g_ptr_array_sort(sorted, compare_paths);
    for (guint i = 0; i < sorted->len; i++) {
        json_t *finding = json_object();
        vercd_json_copy(finding, part, VERCD_KEYS("ref", "part"));
        vercd_json_copy(finding, sorted->pdata[i], VERCD_KEYS("path", "reason"));
        json_array_append_new(findings, finding);
    }
}

static void gather_places(Pass *self, const json_t *flaws)
{
    for (size_t i = 0; i < json_array_size(flaws); i++) {
        size_t index = 0;
        json_t *place = NULL;
        json_array_foreach (json_object_get(json_array_get(flaws, i), "places"), index, place) {
            const char *id = vercd_json_text(place, "object");
            if (json_object_get(self->places, id) == NULL)
                json_object_set_new(self->places, id, json_array());
            json_array_append(json_object_get(self->places, id), place);
        }
    }
}

static bool run_pass(Pass *self, const json_t *versions, GError **error)
{
    size_t index = 0;
    json_t *value = NULL;
    json_array_foreach (versions, index, value)
        add_version(self, value);
    self->keys = vercd_json_keys(self->subjects);
    vercd_progress_begin(self->progress, self->bytes, "bytes", "Verifying");
    if (!vercd_parallel(json_array_size(self->keys), THREADS, audit_subject, self, error))
        return false;
    json_array_foreach (self->parts, index, value)
        add_findings(
            self->findings, value,
            json_object_get(json_object_get(self->subjects, vercd_json_text(value, "subject")),
                            "flaws"));
    const char *key = NULL;
    json_object_foreach (self->subjects, key, value)
        gather_places(self, json_object_get(value, "flaws"));
    return true;
}

/* The present records of the versions that findings name. */
static json_t *reload_damaged(VercdMeta *meta, const json_t *findings, GError **error)
{
    g_autoptr(json_t) versions = json_array();
    const char *last = "";
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const char *ref = vercd_json_text(json_array_get(findings, i), "ref");
        if (strcmp(ref, last) != 0 &&
            json_array_append_new(versions, vercd_version_get(meta, ref, error)) != 0)
            return NULL;
        last = ref;
    }
    return g_steal_pointer(&versions);
}

static VercdHex name_finding(const json_t *finding)
{
    g_autoptr(json_t) name = json_object();
    vercd_json_copy(name, finding, VERCD_KEYS("ref", "part", "path"));
    return vercd_json_digest(name);
}

static void add_repaired(json_t *repaired, const json_t *before, const json_t *after)
{
    g_autoptr(json_t) left = json_object();
    for (size_t i = 0; i < json_array_size(after); i++)
        json_object_set_new(left, name_finding(json_array_get(after, i)).text, json_true());
    for (size_t i = 0; i < json_array_size(before); i++)
        if (json_object_get(left, name_finding(json_array_get(before, i)).text) == NULL)
            json_array_append(repaired, json_array_get(before, i));
}

/* Repairs what a pass found, and leaves in it a second look at those versions. That also clears a
 * version that was deleted or repacked while it was read. */
static bool mend(Pass *pass, json_t *repaired, GError **error)
{
    VercdMeta *meta = pass->meta;
    if (!vercd_meta_catch_up(meta, error))
        return false;
    /* A manifest that is mended shows its files, which may be damaged too. */
    g_autoptr(json_t) tried = json_object();
    for (bool again = true; again && json_array_size(pass->findings) > 0;) {
        again = false;
        const char *id = NULL;
        json_t *places = NULL;
        json_object_foreach (pass->places, id, places) {
            bool mended = false;
            g_autoptr(GError) problem = NULL;
            if (json_object_get(tried, id) == NULL &&
                !vercd_catalog_has(vercd_meta_catalog(meta), VERCD_TABLE_CONDEMNED, id) &&
                !vercd_repair_object(meta, id, places, &mended, &problem))
                vercd_progress_note(pass->progress, "warning: cannot repair: %s", problem->message);
            json_object_set_new(tried, id, json_true());
            again |= mended;
        }
        g_auto(Pass) earlier = *pass;
        *pass = new_pass(meta, earlier.progress);
        g_autoptr(json_t) versions = reload_damaged(meta, earlier.findings, error);
        if (versions == NULL || !run_pass(pass, versions, error))
            return false;
        if (again)
            add_repaired(repaired, earlier.findings, pass->findings);
    }
    return true;
}

/* Keeps new versions from sharing damaged bytes. Someone who may only read cannot, and need not. */
static void record_damage(const Pass *pass, bool clears)
{
    VercdCatalog *catalog = vercd_meta_catalog(pass->meta);
    g_autoptr(json_t) known = clears ? vercd_catalog_list(catalog, VERCD_TABLE_DAMAGED, "", NULL)
                                     : NULL,
                      objects = json_array(), mended = json_array();
    const char *id = NULL;
    json_t *value = NULL;
    json_object_foreach (pass->places, id, value)
        if (!vercd_catalog_has(catalog, VERCD_TABLE_DAMAGED, id))
            json_array_append_new(objects, json_string(id));
    size_t index = 0;
    json_array_foreach (known, index, value)
        if (json_object_get(pass->places, vercd_json_text(value, "id")) == NULL &&
            vercd_repair_is_sound(pass->meta, vercd_json_text(value, "id")))
            json_array_append(mended, json_object_get(value, "id"));
    if (json_array_size(objects) + json_array_size(mended) > 0)
        vercd_meta_commit(
            pass->meta,
            json_pack("[{ss sO sO}]", "op", "damage", "objects", objects, "mended", mended), NULL);
}

/* A replica has the whole log, but only the versions that were copied to it. */
static json_t *list_everything(VercdMeta *meta, GError **error)
{
    g_autoptr(json_t) all = vercd_catalog_list(vercd_meta_catalog(meta), VERCD_TABLE_VERSIONS, "",
                                               error),
                      live = json_array(), copied = json_array();
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (all, index, version) {
        if (vercd_version_is_deleted(version))
            continue;
        json_array_append(live, version);
        if (json_object_get(json_object_get(version, "locations"),
                            vercd_cache_store(vercd_meta_cache(meta))->url))
            json_array_append(copied, version);
    }
    return all ? json_incref(vercd_meta_tip(meta).is_replica && json_array_size(copied) > 0 ? copied
                                                                                            : live)
               : NULL;
}

json_t *vercd_verify(VercdMeta *meta, const json_t *versions, VercdProgress *progress,
                     GError **error)
{
    g_autoptr(json_t) damaged = json_array(), repaired = json_array(), all = NULL;
    if (versions == NULL) {
        /* The log comes first, since damage to it can keep this machine from catching up. */
        if (!vercd_repair_log(meta, progress, damaged, repaired, error) ||
            (json_array_size(damaged) == 0 && !vercd_meta_catch_up(meta, error)))
            return NULL;
        versions = all = list_everything(meta, error);
    }
    g_auto(Pass) pass = new_pass(meta, progress);
    if (versions == NULL || !run_pass(&pass, versions, error))
        return NULL;
    g_autoptr(json_t) result =
        json_pack("{sI sI sI sO sO}", "versions", (json_int_t)json_array_size(versions), "files",
                  pass.files, "bytes", pass.bytes, "damaged", damaged, "repaired", repaired);
    if (json_array_size(pass.findings) > 0 && json_array_size(damaged) == 0 &&
        !mend(&pass, repaired, error))
        return NULL;
    record_damage(&pass, all != NULL);
    json_array_extend(damaged, pass.findings);
    return g_steal_pointer(&result);
}

json_t *vercd_verify_pins(VercdMeta *meta, const json_t *version, VercdProgress *progress,
                          GError **error)
{
    g_autoptr(json_t) flaws = json_array(),
                      part = json_pack("{ss ss}", "ref", vercd_json_text(version, "ref"), "part",
                                       "files");
    if (vercd_version_is_built(version) && vercd_version_is_kept(version) &&
        !vercd_audit_pins(meta, vercd_json_text(version, "tree"), progress, flaws, error))
        return NULL;
    json_t *findings = json_array();
    add_findings(findings, part, flaws);
    return findings;
}
