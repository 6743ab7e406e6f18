#include "base/settings.h"

#include "base/io.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

#define GROUP "vercd"
#define EXECUTOR_GROUP "executor "
#define SMALLEST_CACHE VERCD_MIB

const VercdSettingInfo VERCD_SETTINGS[VERCD_SETTING_COUNT] = {
    [VERCD_SETTING_STORE] = {"store", "VERCD_STORE", "URL",
                             "Where results live: a folder, s3://, webhdfs:// or swebhdfs://"},
    [VERCD_SETTING_MOUNT] = {"mount", "VERCD_MOUNT", "DIR",
                             "Where to mount when no folder is given"},
    [VERCD_SETTING_CACHE_SIZE] = {"cache-size", "VERCD_CACHE_SIZE", "SIZE",
                                  "Disk space for cached blocks (20G)"},
    [VERCD_SETTING_JOBS] = {"jobs", "VERCD_JOBS", "N", "Builds that may run at once (one per CPU)"},
    [VERCD_SETTING_CLAIM_TIMEOUT] =
        {"claim-timeout", "VERCD_CLAIM_TIMEOUT", "TIME",
         "Silence after which another machine's build is taken over (60s)"},
    [VERCD_SETTING_NO_BUILD] = {"no-build", "VERCD_NO_BUILD", NULL, "Reads start no builds"},
    [VERCD_SETTING_TRUST_STORE] = {"trust-store", "VERCD_TRUST_STORE", NULL,
                                   "Run any recipe in the store without asking"},
    [VERCD_SETTING_ALLOW_OTHER] = {"allow-other", "VERCD_ALLOW_OTHER", NULL,
                                   "Let other users read the mount"},
    [VERCD_SETTING_NO_SANDBOX] = {"no-sandbox", "VERCD_NO_SANDBOX", NULL,
                                  "Run recipes without isolation"},
};

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

/* Takes path. */
static char *real(char *path)
{
    g_autofree char *given = path;
    return vercd_path_real(given);
}

static void place_folders(VercdSettings *self)
{
    if (variable("VERCD_HOME")) {
        g_autofree char *home = vercd_path_expand_home(variable("VERCD_HOME"));
        self->config_folder = real(g_build_filename(home, "config", NULL));
        self->cache_folder = real(g_build_filename(home, "cache", NULL));
        self->index_folder = real(g_build_filename(home, "index", NULL));
        self->default_store = real(g_build_filename(home, "store", NULL));
        self->mount = g_build_filename(home, "mount", NULL);
    } else {
        self->config_folder = real(g_build_filename(g_get_user_config_dir(), "vercd", NULL));
        self->cache_folder = real(g_build_filename(g_get_user_cache_dir(), "vercd", NULL));
        self->index_folder = real(g_build_filename(g_get_user_state_dir(), "vercd", NULL));
        self->default_store = real(g_build_filename(g_get_user_data_dir(), "vercd", "store", NULL));
        /* A mounted /vercd is read-only, so the caller looks for a mount before it uses this. */
        bool can_use_top = geteuid() == 0 || access("/vercd", W_OK) == 0;
        self->mount =
            can_use_top ? g_strdup("/vercd") : g_build_filename(g_get_home_dir(), "vercd", NULL);
    }
    self->store = g_strdup(self->default_store);
}

static bool parse_jobs(const char *text, unsigned *jobs, GError **error)
{
    guint64 number = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, 4096, &number, NULL))
        return vercd_fail(error, VERCD_ERROR_INVALID, "'%s' is not a number from 1 to 4096", text);
    *jobs = (unsigned)number;
    return true;
}

static bool parse_place(const char *text, char **place, GError **error)
{
    if (*text == '\0' || !g_utf8_validate(text, -1, NULL))
        return vercd_fail(error, VERCD_ERROR_INVALID, "it is empty, or not UTF-8");
    g_free(*place);
    *place = vercd_path_expand_home(text);
    return true;
}

static bool apply(VercdSettings *self, VercdSetting setting, const char *text, GError **error)
{
    switch (setting) {
    case VERCD_SETTING_STORE:
        return parse_place(text, &self->store, error);
    case VERCD_SETTING_MOUNT:
        return parse_place(text, &self->mount, error);
    case VERCD_SETTING_CACHE_SIZE:
        return vercd_parse_size(text, &self->cache_size, error) &&
               (self->cache_size >= SMALLEST_CACHE ||
                vercd_fail(error, VERCD_ERROR_INVALID,
                           "'%s' is less than 1M; give a unit, as in 20G", text));
    case VERCD_SETTING_JOBS:
        return parse_jobs(text, &self->jobs, error);
    case VERCD_SETTING_CLAIM_TIMEOUT:
        return vercd_parse_duration(text, &self->claim_timeout, error) &&
               (self->claim_timeout >= 1 ||
                vercd_fail(error, VERCD_ERROR_INVALID, "'%s' is less than a second", text));
    case VERCD_SETTING_NO_BUILD:
        return vercd_parse_bool(text, &self->no_build, error);
    case VERCD_SETTING_TRUST_STORE:
        return vercd_parse_bool(text, &self->trust_store, error);
    case VERCD_SETTING_ALLOW_OTHER:
        return vercd_parse_bool(text, &self->allow_other, error);
    default:
        return vercd_parse_bool(text, &self->no_sandbox, error);
    }
}

char *vercd_settings_file(const VercdSettings *self)
{
    return g_build_filename(self->config_folder, "config.ini", NULL);
}

static GKeyFile *load_file(const char *path, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&file);
    g_autoptr(GBytes) data = vercd_read_file(path, VERCD_MIB, error);
    if (data == NULL)
        return NULL;
    g_autofree char *text = vercd_text_of(data);
    g_autoptr(GError) problem = NULL;
    if (!g_key_file_load_from_data(file, g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text,
                                   -1, G_KEY_FILE_KEEP_COMMENTS, &problem))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s: %s; it takes a line [" GROUP "], then lines like 'jobs = 4'",
                               path, problem->message);
    return g_steal_pointer(&file);
}

static bool apply_key(VercdSettings *self, const char *group, const char *key, const char *text,
                      GError **error)
{
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT && strcmp(group, GROUP) == 0; i++) {
        if (strcmp(key, VERCD_SETTINGS[i].name) != 0)
            continue;
        /* It would mean another place in each working folder. */
        if (i <= VERCD_SETTING_MOUNT && !strchr("/~", *text) && !strstr(text, "://"))
            return vercd_fail(error, VERCD_ERROR_INVALID, "'%s' is relative; write the whole path",
                              text);
        return apply(self, i, text, error);
    }
    return vercd_fail(
        error, VERCD_ERROR_INVALID,
        "there is no such setting in [%s]; 'vercd init --help' lists those of [" GROUP "]", group);
}

static bool apply_file(VercdSettings *self, GError **error)
{
    g_autofree char *path = vercd_settings_file(self);
    g_autoptr(GKeyFile) file = load_file(path, error);
    if (file == NULL)
        return false;
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    for (char **group = groups; *group; group++) {
        if (g_str_has_prefix(*group, EXECUTOR_GROUP))
            continue;
        g_auto(GStrv) keys = g_key_file_get_keys(file, *group, NULL, NULL);
        for (char **key = keys; *key; key++) {
            g_autofree char *text = g_strstrip(g_key_file_get_value(file, *group, *key, NULL));
            if (!apply_key(self, *group, *key, text, error)) {
                g_prefix_error(error, "%s: %s: ", path, *key);
                return false;
            }
        }
    }
    return true;
}

json_t *vercd_settings_executor(const VercdSettings *self, const char *name, GError **error)
{
    g_autofree char *path = vercd_settings_file(self),
                    *group = g_strconcat(EXECUTOR_GROUP, name, NULL);
    g_autoptr(GKeyFile) file = load_file(path, error);
    if (file == NULL)
        return NULL;
    g_auto(GStrv) keys = g_key_file_get_keys(file, group, NULL, NULL);
    if (keys == NULL)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "%s has no [%s]", path, group);
    json_t *section = json_object();
    for (char **key = keys; *key; key++) {
        g_autofree char *text = g_strstrip(g_key_file_get_value(file, group, *key, NULL));
        vercd_json_set_string(section, *key, *text ? text : NULL);
    }
    return section;
}

char **vercd_settings_of_executors(const VercdSettings *self, const char *key)
{
    g_autofree char *path = vercd_settings_file(self);
    g_autoptr(GKeyFile) file = load_file(path, NULL);
    g_auto(GStrv) groups = file ? g_key_file_get_groups(file, NULL) : NULL;
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (char **group = groups; group != NULL && *group; group++) {
        g_autofree char *text = g_key_file_get_value(file, *group, key, NULL);
        if (g_str_has_prefix(*group, EXECUTOR_GROUP) && text != NULL && *g_strstrip(text))
            g_strv_builder_add(values, text);
    }
    return g_strv_builder_end(values);
}

VercdSettings *vercd_settings_defaults(void)
{
    VercdSettings *self = g_new(VercdSettings, 1);
    *self = (VercdSettings){
        .cache_size = 20 * VERCD_GIB, .jobs = g_get_num_processors(), .claim_timeout = 60};
    place_folders(self);
    return self;
}

VercdSettings *vercd_settings_load(char *const flags[VERCD_SETTING_COUNT], GError **error)
{
    g_autoptr(VercdSettings) self = vercd_settings_defaults();
    if (!apply_file(self, error))
        return NULL;
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++) {
        const VercdSettingInfo *info = &VERCD_SETTINGS[i];
        self->named[i] = g_strdup(flags[i] ? flags[i] : variable(info->variable));
        g_autoptr(GError) problem = NULL;
        if (self->named[i] && !apply(self, i, self->named[i], &problem))
            return vercd_fail_null(error, VERCD_ERROR_USAGE, "%s%s: %s", flags[i] ? "--" : "",
                                   flags[i] ? info->name : info->variable, problem->message);
    }
    return g_steal_pointer(&self);
}

bool vercd_settings_save(const VercdSettings *self, GError **error)
{
    g_autofree char *path = vercd_settings_file(self);
    g_autoptr(GKeyFile) file = load_file(path, error);
    if (file == NULL)
        return false;
    g_autofree char *mount = g_canonicalize_filename(self->mount, NULL);
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++) {
        const char *text = i == VERCD_SETTING_STORE   ? self->store
                           : i == VERCD_SETTING_MOUNT ? mount
                                                      : self->named[i];
        if (self->named[i])
            g_key_file_set_value(file, GROUP, VERCD_SETTINGS[i].name, text);
    }
    gsize size = 0;
    g_autofree char *text = g_key_file_to_data(file, &size, NULL);
    g_autoptr(GError) problem = NULL;
    if (!g_file_set_contents_full(path, text, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                  &problem))
        return vercd_fail(error, VERCD_ERROR_FAILED, "%s", problem->message);
    return true;
}

void vercd_settings_free(VercdSettings *self)
{
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++)
        g_free(self->named[i]);
    g_free(self->config_folder);
    g_free(self->cache_folder);
    g_free(self->index_folder);
    g_free(self->default_store);
    g_free(self->store);
    g_free(self->mount);
    g_free(self);
}
