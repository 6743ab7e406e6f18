/* cli/complete.h: what a shell offers on Tab. It starts no daemon, asks no store and enters no
 * version. Each prints a line for a choice; one that ends with a slash leads on. */
#pragma once
#include <stdbool.h>

/* words follow "vercd", and the last is unfinished. Prints whole words, unquoted. */
bool complete_words(char **words);
/* line is shell text up to the cursor. Prints what can be typed next, quoted to fit. */
bool complete_line(const char *line);
