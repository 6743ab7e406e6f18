#include "builders/recipe.h"

#include "builders/code.h"
#include "meta/difference.h"
#include "meta/version.h"

/* Where and when a recipe came from, which makes no difference to it. */
static const char *const PROVENANCE[] = {"ref", "git", "source", "fresh", NULL};

VercdHex vercd_recipe_identity(const json_t *recipe, const char *artifact)
{
    g_autoptr(json_t) essence = json_copy((json_t *)recipe);
    for (const char *const *key = PROVENANCE; *key; key++)
        json_object_del(essence, *key);
    vercd_json_set_string(essence, "ref", artifact);
    return vercd_json_digest(essence);
}

int vercd_recipe_nodes(const json_t *recipe)
{
    int64_t nodes = vercd_json_int(json_object_get(recipe, "resources"), "nodes");
    return (int)CLAMP(nodes, 1, VERCD_NODE_LIMIT);
}

bool vercd_recipe_build_key(VercdMeta *meta, const json_t *recipe, VercdHex *key, GError **error)
{
    g_autoptr(json_t) essence = json_pack("{s{}}", "inputs");
    vercd_json_copy(essence, recipe,
                    VERCD_KEYS("code", "folder", "run", "config", "params", "env", "fingerprint",
                               "image", "fresh", "each", "urls"));
    vercd_json_copy(essence, json_object_get(recipe, "resources"), VERCD_KEYS("nodes"));
    const char *alias = NULL;
    json_t *ref = NULL;
    json_object_foreach (json_object_get(recipe, "inputs"), alias, ref) {
        g_autoptr(json_t) input = vercd_version_get(meta, json_string_value(ref), error);
        if (input == NULL)
            return false;
        if (!vercd_version_is_built(input))
            return vercd_fail(error, VERCD_ERROR_BUILD_FAILED, "its input %s is not built",
                              json_string_value(ref));
        json_object_set(json_object_get(essence, "inputs"), alias, json_object_get(input, "tree"));
    }
    *key = vercd_json_digest(essence);
    return true;
}

VercdTree *vercd_recipe_input(VercdMeta *meta, const json_t *recipe, const char *alias,
                              GError **error)
{
    g_autoptr(json_t) version =
        vercd_version_get(meta, vercd_json_text(json_object_get(recipe, "inputs"), alias), error);
    return version ? vercd_version_tree(meta, version, VERCD_FETCH, error) : NULL;
}

G_GNUC_PRINTF(2, 3) static void say(json_t *phrases, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    json_array_append_new(phrases, vercd_json_message(text));
}

static void compare_members(json_t *phrases, const char *noun, json_t *before, json_t *after)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (after, name, value) {
        const char *old = vercd_json_string(before, name);
        if (old == NULL)
            say(phrases, "%s %s added", noun, name);
        else if (!vercd_json_is(after, name, old))
            say(phrases, "%s %s: %s -> %s", noun, name, old, json_string_value(value));
    }
    json_object_foreach (before, name, value)
        if (json_object_get(after, name) == NULL)
            say(phrases, "%s %s removed", noun, name);
}

static bool note_path(const char *path, const VercdItem *before, const VercdItem *after,
                      void *paths, GError **error)
{
    g_ptr_array_add(paths, g_strdup(path));
    return true;
}

static void compare_trees(VercdMeta *meta, json_t *phrases, const char *noun, const char *id,
                          const VercdNode *after, const char *config)
{
    g_autoptr(VercdTree) tree = id ? vercd_meta_open_tree(meta, id, VERCD_FETCH, NULL) : NULL;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (tree == NULL ||
        !vercd_difference_walk((VercdSide){.tree = tree}, (VercdSide){.node = after}, note_path,
                               paths, NULL, NULL)) {
        say(phrases, "%s changed", noun);
        return;
    }
    guint index = 0;
    if (config != NULL && g_ptr_array_find_with_equal_func(paths, config, g_str_equal, &index)) {
        say(phrases, "config changed: %s", config);
        g_ptr_array_remove_index(paths, index);
    }
    g_autofree char *names = vercd_code_name_some(paths);
    if (paths->len > 0)
        say(phrases, "%s changed: %s", noun, names);
}

json_t *vercd_recipe_differences(VercdMeta *meta, const json_t *earlier, const json_t *recipe,
                                 const VercdNode *tree)
{
    json_t *phrases = json_array(), *unused = NULL;
    g_autoptr(json_t) keys = json_copy((json_t *)recipe);
    json_object_update_missing(keys, (json_t *)earlier);
    const char *key = NULL;
    json_object_foreach (keys, key, unused) {
        json_t *before = json_object_get(earlier, key), *after = json_object_get(recipe, key);
        if (json_equal(before, after) || g_strv_contains(PROVENANCE, key))
            continue;
        if (strcmp(key, "params") == 0 || strcmp(key, "inputs") == 0)
            compare_members(phrases, key[0] == 'p' ? "param" : "input", before, after);
        else if (after != NULL && (strcmp(key, "code") == 0 || strcmp(key, "tree") == 0))
            compare_trees(meta, phrases, key[0] == 'c' ? "code" : "files",
                          json_string_value(before), tree, vercd_json_string(recipe, "config"));
        else if (strcmp(key, "dirty") == 0)
            say(phrases, after ? "uncommitted code" : "code is committed");
        else
            say(phrases, "%s %s", key,
                before == NULL  ? "added"
                : after == NULL ? "removed"
                                : "changed");
    }
    return phrases;
}
