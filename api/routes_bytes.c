/* Moving a version's bytes: into and out of the cache, and to other places. */
#include "api/routes.h"
#include "base/mounts.h"
#include "meta/export.h"
#include "meta/replica.h"
#include "meta/residence.h"

typedef json_t *(*VersionAction)(const VercdCall *call, const json_t *version, GError **error);

/* Takes found, which is NULL after an error. */
static json_t *for_each(const VercdCall *call, json_t *found, VersionAction action, GError **error)
{
    g_autoptr(json_t) versions = found, results = json_array();
    size_t index = 0;
    json_t *version = NULL;
    json_array_foreach (versions, index, version)
        if (json_array_append_new(results, action(call, version, error)) != 0)
            return NULL;
    return versions ? json_pack("{sO}", "versions", results) : NULL;
}

static json_t *fetch_one(const VercdCall *call, const json_t *version, GError **error)
{
    return vercd_residence_fetch(call->daemon->workshop.meta, version,
                                 vercd_json_bool(call->arguments, "pin"), call->progress, error);
}

static json_t *prefetch(const VercdCall *call, GError **error)
{
    return for_each(call, vercd_call_versions(call, error), fetch_one, error);
}

static json_t *unpin_one(const VercdCall *call, const json_t *version, GError **error)
{
    const char *ref = vercd_json_text(version, "ref");
    g_autoptr(GError) problem = NULL;
    /* What a local store holds is pinned without leaving a mark. */
    if (vercd_disk_unpin(call->daemon->disk, ref, &problem) ||
        (call->daemon->store->is_local && vercd_error_is(problem, VERCD_ERROR_NOT_FOUND)))
        return json_pack("{ss}", "ref", ref);
    vercd_propagate(error, &problem);
    return NULL;
}

/* The refs as versions, if each is the very name of a pin; otherwise NULL. A pin outlasts its
 * version when the store is restored or changed. */
static json_t *named_pins(const VercdCall *call)
{
    g_autoptr(GPtrArray) pins = vercd_disk_pins(call->daemon->disk);
    g_autofree const char **refs = vercd_json_strings(json_object_get(call->arguments, "refs"));
    g_autoptr(json_t) versions = json_array();
    for (const char **ref = refs; *ref; ref++) {
        if (!g_ptr_array_find_with_equal_func(pins, *ref, g_str_equal, NULL))
            return NULL;
        json_array_append_new(versions, json_pack("{ss}", "ref", *ref));
    }
    return refs[0] ? g_steal_pointer(&versions) : NULL;
}

static json_t *unpin(const VercdCall *call, GError **error)
{
    json_t *pins = named_pins(call);
    return for_each(call, pins ? pins : vercd_call_versions(call, error), unpin_one, error);
}

static json_t *evict_one(const VercdCall *call, const json_t *version, GError **error)
{
    return vercd_residence_evict(call->daemon->workshop.meta, version, error);
}

static json_t *evict(const VercdCall *call, GError **error)
{
    if (vercd_json_bool(call->arguments, "all"))
        return json_pack("{sI}", "bytes", (json_int_t)vercd_disk_clear(call->daemon->disk));
    return for_each(call, vercd_call_versions(call, error), evict_one, error);
}

static bool check_apart(const char *url, const GPtrArray *taken, GError **error)
{
    for (guint i = 0; i < taken->len; i++)
        if (vercd_store_url_lies_in(url, taken->pdata[i]))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s lies in %s, which is vercd's own; name a place apart from it",
                              url, (const char *)taken->pdata[i]);
    return true;
}

static VercdStore *open_target(const VercdCall *call, GError **error)
{
    const VercdDaemon *daemon = call->daemon;
    g_autofree char *url =
        vercd_store_canonical_url(vercd_json_text(call->arguments, "url"), error);
    if (url == NULL)
        return NULL;
    g_autoptr(GPtrArray) taken = vercd_mounts_list(VERCD_MOUNT_PUBLIC, false);
    g_ptr_array_add(taken, daemon->store->is_local ? vercd_path_real(daemon->store->url)
                                                   : g_strdup(daemon->store->url));
    g_ptr_array_add(taken, vercd_path_real(daemon->settings->config_folder));
    g_ptr_array_add(taken, vercd_path_real(daemon->settings->cache_folder));
    g_ptr_array_add(taken, vercd_path_real(daemon->settings->index_folder));
    /* By name first, since to resolve symlinks is to touch the place, which may be a mount. */
    if (!check_apart(url, taken, error))
        return NULL;
    g_autofree char *real = url[0] == '/' ? vercd_path_real(url) : NULL;
    if (real != NULL && !check_apart(real, taken, error))
        return NULL;
    return vercd_remotes_allow(daemon->workshop.remotes, url, error)
               ? vercd_remotes_open(daemon->workshop.remotes, url, error)
               : NULL;
}

static json_t *export_version(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) version = vercd_call_version(call, error);
    VercdStore *target = version ? open_target(call, error) : NULL;
    if (target == NULL ||
        !vercd_export(call->daemon->workshop.meta, version, target, call->progress, error))
        return NULL;
    return json_pack("{ss so}", "ref", vercd_json_text(version, "ref"), "url",
                     vercd_json_message(target->url));
}

static json_t *replicate(const VercdCall *call, GError **error)
{
    g_autoptr(json_t) versions = vercd_call_versions(call, error);
    g_autofree const char **refs = vercd_call_refs(versions);
    VercdStore *target = versions ? open_target(call, error) : NULL;
    json_t *result =
        target ? vercd_replicate(call->daemon->workshop.meta, refs, target, call->progress, error)
               : NULL;
    if (result == NULL)
        return NULL;
    vercd_json_set_string(result, "url", target->url);
    json_object_set_new(result, "versions", json_array());
    for (const char **ref = refs; *ref; ref++)
        json_array_append_new(json_object_get(result, "versions"), json_pack("{ss}", "ref", *ref));
    return result;
}

const VercdRoute VERCD_BYTES_ROUTES[] = {
    {"POST", "/v1/prefetch", prefetch},   {"POST", "/v1/unpin", unpin},
    {"POST", "/v1/evict", evict},         {"POST", "/v1/export", export_version},
    {"POST", "/v1/replicate", replicate}, {0},
};
