/* base/suggest.h: what someone who mistyped a word may have meant. Letter case does not count. */
#pragma once
#include <stdbool.h>

/* Whether one name could be a slip of the pen for the other. */
bool vercd_is_near(const char *a, const char *b);
/* The first of the words in `known` that are nearest to word, or NULL if none is near. Borrowed. */
const char *vercd_closest(const char *word, const char *const *known);
