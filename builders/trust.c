#include "builders/trust.h"

#include "base/io.h"
#include "base/sync.h"

#include <string.h>

static const char *const TOOL_VARIABLES[] = {
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "JAVA_HOME",
    "VIRTUAL_ENV",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "CONDA_PREFIX",
    "CONDA_DEFAULT_ENV",
    "CONDA_EXE",
    "CONDA_PYTHON_EXE",
    "CONDA_SHLVL",
    "MAMBA_EXE",
    "MAMBA_ROOT_PREFIX",
    NULL,
};

struct VercdTrust {
    char *folder;
    pthread_mutex_t lock;
    json_t *secrets; /* lock; by recipe */
};

VercdTrust *vercd_trust_new(const char *config_folder)
{
    VercdTrust *self = g_new(VercdTrust, 1);
    *self = (VercdTrust){g_build_filename(config_folder, "trust", NULL), PTHREAD_MUTEX_INITIALIZER,
                         json_object()};
    return self;
}

void vercd_trust_free(VercdTrust *self)
{
    json_decref(self->secrets);
    g_free(self->folder);
    g_free(self);
}

const char *vercd_trust_key(const json_t *version)
{
    return vercd_json_text(json_object_get(version, "recipe"), "sha256");
}

static json_t *read_grant(VercdTrust *self, const char *key)
{
    g_autofree char *path = g_build_filename(self->folder, key, NULL);
    g_autoptr(GBytes) data = vercd_read_file(path, VERCD_MIB, NULL);
    return data ? vercd_json_decode(data, path, NULL) : NULL;
}

static bool write_grant(VercdTrust *self, const char *key, const json_t *grant, GError **error)
{
    g_autofree char *path = g_build_filename(self->folder, key, NULL);
    g_autoptr(GBytes) data = vercd_json_encode(grant);
    return vercd_make_folder(self->folder, 0700, error) &&
           vercd_replace_file(path, g_bytes_get_data(data, NULL), g_bytes_get_size(data), error);
}

static void pick_secrets(json_t *secrets, const json_t *recipe, const json_t *env)
{
    size_t index = 0;
    json_t *name = NULL;
    json_array_foreach (json_object_get(recipe, "pass_env"), index, name)
        if (json_is_string(name) && vercd_json_string(env, json_string_value(name)))
            json_object_set(secrets, json_string_value(name),
                            json_object_get(env, json_string_value(name)));
}

bool vercd_trust_grant(VercdTrust *self, const char *key, const json_t *recipe, const json_t *env,
                       const char *checkout, GError **error)
{
    VERCD_LOCK(&self->lock);
    if (json_object_get(recipe, "pass_env") != NULL) {
        if (json_object_get(self->secrets, key) == NULL)
            json_object_set_new(self->secrets, key, json_object());
        pick_secrets(json_object_get(self->secrets, key), recipe, env);
    }
    g_autoptr(json_t) old = read_grant(self, key);
    g_autoptr(json_t) own = vercd_environment_own();
    const json_t *tools = vercd_environment_names_tools(env) ? env
                          : old                              ? json_object_get(old, "tools")
                                                             : own;
    g_autoptr(json_t) grant = json_pack("{so}", "tools", vercd_environment_tools(recipe, tools));
    vercd_json_set_string(grant, "checkout",
                          checkout ? checkout : vercd_json_string(old, "checkout"));
    return json_equal(old, grant) || write_grant(self, key, grant, error);
}

bool vercd_trust_inherit(VercdTrust *self, const char *key, const char *from, GError **error)
{
    VERCD_LOCK(&self->lock);
    g_autoptr(json_t) grant = read_grant(self, from);
    if (grant != NULL && json_object_get(self->secrets, from) != NULL)
        json_object_set_new(self->secrets, key, json_copy(json_object_get(self->secrets, from)));
    return grant == NULL || write_grant(self, key, grant, error);
}

bool vercd_trust_has(VercdTrust *self, const char *key)
{
    g_autoptr(json_t) grant = read_grant(self, key);
    return grant != NULL;
}

json_t *vercd_trust_terms(VercdTrust *self, const char *key, const json_t *recipe,
                          const json_t *env, GError **error)
{
    g_autoptr(json_t) own = vercd_environment_own();
    g_autoptr(json_t) terms = read_grant(self, key);
    if (terms == NULL)
        terms = json_pack("{so}", "tools", vercd_environment_tools(recipe, own));
    if (vercd_environment_names_tools(env))
        json_object_set_new(terms, "tools", vercd_environment_tools(recipe, env));

    json_t *secrets = json_object(), *name = NULL;
    json_object_set_new(terms, "secrets", secrets);
    pick_secrets(secrets, recipe, own);
    {
        VERCD_LOCK(&self->lock);
        pick_secrets(secrets, recipe, json_object_get(self->secrets, key));
    }
    pick_secrets(secrets, recipe, env);
    size_t index = 0;
    json_array_foreach (json_object_get(recipe, "pass_env"), index, name)
        if (json_object_get(secrets, json_string_value(name)) == NULL)
            return vercd_fail_null(error, VERCD_ERROR_FAILED,
                                   "its pass_env names %s, for which this daemon has no value; set "
                                   "it, and run 'vercd build %s'",
                                   json_string_value(name), vercd_json_text(recipe, "ref"));
    return g_steal_pointer(&terms);
}

json_t *vercd_environment_tools(const json_t *recipe, const json_t *env)
{
    json_t *tools = json_object(), *value = NULL;
    const char *name = NULL;
    json_object_foreach ((json_t *)env, name, value)
        if ((g_strv_contains(TOOL_VARIABLES, name) || g_str_has_prefix(name, "LC_") ||
             g_str_has_prefix(name, "CUDA_")) &&
            !vercd_json_contains(json_object_get(recipe, "pass_env"), name))
            json_object_set(tools, name, value);
    return tools;
}

bool vercd_environment_names_tools(const json_t *env)
{
    return json_object_get(env, "PATH") != NULL;
}

json_t *vercd_environment_own(void)
{
    json_t *env = json_object();
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        json_object_set_new(env, *name, json_string(g_getenv(*name)));
    return env;
}

char **vercd_environment_list(const json_t *env)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)env, name, value) {
        g_autofree char *line = g_strconcat(name, "=", json_string_value(value), NULL);
        g_strv_builder_add(list, line);
    }
    return g_strv_builder_end(list);
}
