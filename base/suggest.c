#include "base/suggest.h"

#include <glib.h>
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

static char *fold(const char *word)
{
    return g_utf8_validate(word, -1, NULL) ? g_utf8_casefold(word, -1) : g_strdup(word);
}

static bool is_within_folded(const char *a, const char *b, int edits)
{
    g_autofree char *left = fold(a), *right = fold(b);
    return is_within(left, right, edits);
}

bool vercd_is_near(const char *a, const char *b)
{
    return is_within_folded(a, b, 2);
}

const char *vercd_closest(const char *word, const char *const *known)
{
    int most = strlen(word) > 4 ? 2 : strlen(word) > 1;
    for (int edits = 0; edits <= most; edits++)
        for (const char *const *name = known; *name; name++)
            if (is_within_folded(word, *name, edits))
                return *name;
    return NULL;
}
