#include "cli/words.h"

char *cli_standing(const json_t *version)
{
    GString *text = g_string_new(vercd_json_text(version, "state"));
    g_string_append(text, vercd_json_is(version, "validation", "passed")    ? ", validated"
                          : vercd_json_is(version, "validation", "failed")  ? ", failed validation"
                          : vercd_json_is(version, "validation", "running") ? ", being validated"
                                                                            : "");
    if (!vercd_json_is(version, "lifecycle", "active"))
        g_string_append_printf(text, ", %s", vercd_json_text(version, "lifecycle"));
    if (vercd_json_bool(version, "experiment"))
        g_string_append(text, ", experiment");
    return g_string_free(text, FALSE);
}

char *cli_one_line(const json_t *value)
{
    g_autoptr(GBytes) encoded = value && !json_is_string(value) ? vercd_json_encode(value) : NULL;
    g_autofree char *text =
        encoded ? vercd_text_of(encoded) : g_strdup(value ? json_string_value(value) : "");
    g_autofree char *safe = vercd_printable(text);
    GString *line = g_string_new(safe);
    g_string_replace(line, "\n", "\\n", 0);
    g_string_replace(line, "\t", "\\t", 0);
    return g_string_free(line, FALSE);
}

bool cli_count_option(Cli *cli, const char *name, GError **error)
{
    const char *text = vercd_json_string(cli->options, name);
    gint64 count = 0;
    if (text == NULL)
        return true;
    if (!g_ascii_string_to_signed(text, 10, 1, G_MAXINT64, &count, NULL))
        return vercd_fail(error, VERCD_ERROR_USAGE, "--%s takes a whole number above 0, not '%s'",
                          name, text);
    vercd_json_set_int(cli->options, name, count);
    return true;
}

bool cli_check_format(const Cli *cli, const char *const *formats, GError **error)
{
    const char *chosen = cli->json ? "json" : NULL;
    for (; *formats; formats++) {
        if (!vercd_json_bool(cli->options, *formats))
            continue;
        if (chosen != NULL)
            return vercd_fail(error, VERCD_ERROR_USAGE, "give --%s or --%s, not both", chosen,
                              *formats);
        chosen = *formats;
    }
    return true;
}
