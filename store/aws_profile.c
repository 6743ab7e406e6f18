#include "store/aws_profile.h"

#include "base/io.h"
#include "base/text.h"
#include "store/backend.h"

#include <string.h>

struct VercdProfile {
    char *name;
    GHashTable *settings;
};

/* A missing file is empty. */
static char *read_file(const char *variable, const char *name, GError **error)
{
    const char *chosen = vercd_variable(variable);
    g_autofree char *path = chosen == NULL ? g_build_filename(g_get_home_dir(), ".aws", name, NULL)
                            : g_str_has_prefix(chosen, "~/")
                                ? g_build_filename(g_get_home_dir(), chosen + 2, NULL)
                                : g_strdup(chosen);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return g_strdup("");
    g_autoptr(GBytes) data = vercd_read_file(path, 16 * VERCD_MIB, error);
    return data ? vercd_text_of(data) : NULL;
}

/* Whether line is "[kind name]", or with no kind "[name]". */
static bool is_heading(const char *line, const char *kind, const char *name)
{
    g_autofree char *title = g_strstrip(g_strndup(line + 1, strcspn(line + 1, "]")));
    if (kind == NULL)
        return g_str_equal(title, name);
    g_auto(GStrv) words = NULL;
    return g_shell_parse_argv(title, NULL, &words, NULL) &&
           g_strv_equal((const char *const *)words, (const char *[]){kind, name, NULL});
}

/* Adds a section's settings, and returns whether it is there. GKeyFile would flatten the nested
 * settings, and refuse comments that start with ';'. */
static bool read_section(VercdProfile *self, const char *text, const char *kind, const char *name)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    bool found = false, is_inside = false;
    const char *parent = NULL;
    size_t parent_indent = 0;
    for (char **next = lines; *next != NULL; next++) {
        size_t indent = strspn(*next, " \t");
        char *line = g_strstrip(*next);
        char *equals = strchr(line, '=');
        if (*line == '[') {
            is_inside = is_heading(line, kind, name);
            found |= is_inside;
            parent = NULL;
        } else if (is_inside && equals != NULL && *line != '#' && *line != ';') {
            *equals = '\0';
            const char *key = g_strchomp(line), *value = g_strchug(equals + 1);
            bool is_nested = parent != NULL && indent > parent_indent;
            g_autofree char *full = is_nested ? g_strjoin(".", parent, key, NULL) : g_strdup(key);
            if (*value != '\0')
                g_hash_table_replace(self->settings, g_ascii_strdown(full, -1), g_strdup(value));
            if (!is_nested) {
                parent = *value ? NULL : key;
                parent_indent = indent;
            }
        }
    }
    return found;
}

VercdProfile *vercd_profile_load(const char *name, GError **error)
{
    g_autofree char *config = read_file("AWS_CONFIG_FILE", "config", error);
    g_autofree char *credentials =
        config ? read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", error) : NULL;
    if (credentials == NULL)
        return NULL;
    if (name == NULL)
        name = vercd_variable("AWS_PROFILE");

    g_autoptr(VercdProfile) self = g_new(VercdProfile, 1);
    self->name = g_strdup(name ? name : "default");
    self->settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    bool found = g_str_equal(self->name, "default");
    if (found)
        read_section(self, config, NULL, self->name);
    found |= read_section(self, config, "profile", self->name);
    found |= read_section(self, credentials, NULL, self->name);
    if (!found)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "there is no AWS profile '%s'; add it to ~/.aws/config, or to the "
                               "file that AWS_CONFIG_FILE names",
                               name);
    g_autofree char *services = g_strdup(vercd_profile_get(self, "services"));
    if (services != NULL)
        read_section(self, config, "services", services);
    return g_steal_pointer(&self);
}

void vercd_profile_free(VercdProfile *self)
{
    g_free(self->name);
    g_hash_table_unref(self->settings);
    g_free(self);
}

const char *vercd_profile_name(const VercdProfile *self)
{
    return self->name;
}

const char *vercd_profile_get(const VercdProfile *self, const char *key)
{
    return g_hash_table_lookup(self->settings, key);
}
