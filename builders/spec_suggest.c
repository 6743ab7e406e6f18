/* What to say about a key that vercd.yaml does not have. */
#include "builders/spec_private.h"

#include <string.h>

/* Whether at most `edits` insertions, deletions, changes and swaps turn a into b. */
static bool is_within(const char *a, const char *b, int edits)
{
    while (*a != '\0' && *a == *b)
        a++, b++;
    if (*a == *b)
        return true;
    if (edits-- == 0)
        return false;
    return (*a && is_within(a + 1, b, edits)) || (*b && is_within(a, b + 1, edits)) ||
           (*a && *b && is_within(a + 1, b + 1, edits)) ||
           (*a && *b && a[1] == b[0] && a[0] == b[1] && is_within(a + 2, b + 2, edits));
}

bool vercd_spec_is_near(const char *a, const char *b)
{
    g_autofree char *left = g_utf8_casefold(a, -1), *right = g_utf8_casefold(b, -1);
    return is_within(left, right, 2);
}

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
    for (int edits = 0; edits <= (strlen(lower) > 4 ? 2 : 1); edits++)
        for (const char *const *name = known; *name; name++)
            if (is_within(lower, *name, edits))
                return *name;
    return NULL;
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
