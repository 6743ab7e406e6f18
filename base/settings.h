/* base/settings.h: a home's folders, and its settings: from flags, then VERCD_* variables, then
 * the config file. */
#pragma once
#include "base/json.h"

typedef enum {
    VERCD_SETTING_STORE,
    VERCD_SETTING_MOUNT,
    VERCD_SETTING_CACHE_SIZE,
    VERCD_SETTING_JOBS,
    VERCD_SETTING_CLAIM_TIMEOUT,
    VERCD_SETTING_NO_BUILD,
    VERCD_SETTING_TRUST_STORE,
    VERCD_SETTING_ALLOW_OTHER,
    VERCD_SETTING_NO_SANDBOX,
    VERCD_SETTING_COUNT,
} VercdSetting;

typedef struct {
    const char *name; /* of the flag and of the key in the config file */
    const char *variable;
    const char *argument; /* NULL for a switch */
    const char *help;
} VercdSettingInfo;

extern const VercdSettingInfo VERCD_SETTINGS[VERCD_SETTING_COUNT];

typedef struct {
    char *config_folder, *cache_folder, *index_folder, *default_store;
    char *store, *mount;
    uint64_t cache_size;
    unsigned jobs;
    double claim_timeout;
    bool no_build, trust_store, allow_other, no_sandbox;
    /* What a flag or a variable said; NULL where the config file or the default decides. */
    char *named[VERCD_SETTING_COUNT];
} VercdSettings;

/* The home's folders, with no setting applied. */
VercdSettings *vercd_settings_defaults(void);
/* flags holds each flag's text ("true" for a switch), or NULL. */
VercdSettings *vercd_settings_load(char *const flags[VERCD_SETTING_COUNT], GError **error);
/* Writes the named settings into the config file, and keeps the rest of it. */
bool vercd_settings_save(const VercdSettings *self, GError **error);
char *vercd_settings_file(const VercdSettings *self);
/* The keys of the section [executor NAME], as the config file has them now. VERCD_ERROR_NOT_FOUND
 * if it has no such section. */
json_t *vercd_settings_executor(const VercdSettings *self, const char *name, GError **error);
/* What each of those sections has for key. Empty if the file cannot be read. */
char **vercd_settings_of_executors(const VercdSettings *self, const char *key);
void vercd_settings_free(VercdSettings *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdSettings, vercd_settings_free)
