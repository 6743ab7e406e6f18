/* What to say about a key that vercd.yaml does not have. */
#include "builders/spec_private.h"

#include "base/suggest.h"

#include <string.h>

static const char *closest(const char *key, const char *const *known)
{
    /* What other pipeline tools call the same things. */
    static const char *const SYNONYMS[][2] = {
        {"cmd", "run"},       {"command", "run"},       {"script", "run"},      {"deps", "inputs"},
        {"outs", "outputs"},  {"parameters", "params"}, {"environment", "env"}, {"mem", "memory"},
        {"retry", "retries"}, {"desc", "description"},  {"data", "datasets"},
    };
    g_autofree char *lower = g_ascii_strdown(key, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(SYNONYMS); i++)
        if (strcmp(lower, SYNONYMS[i][0]) == 0 && g_strv_contains(known, SYNONYMS[i][1]))
            return SYNONYMS[i][1];
    return vercd_closest(key, known);
}

char *vercd_spec_unknown_key(const char *key, const char *const *known)
{
    if (strstr(key, "\u00a0") || strstr(key, "\u3000"))
        return g_strdup_printf("unknown key '%s'; it holds a no-break or wide space, so type its "
                               "spaces again",
                               key);
    const char *meant = closest(key, known);
    if (meant != NULL)
        return g_strdup_printf("unknown key '%s'; did you mean '%s'?", key, meant);
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    return g_strdup_printf("unknown key '%s'; check its indentation, or use one of %s", key, all);
}
