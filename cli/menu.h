/* cli/menu.h: the commands in order, under their headings. */
#pragma once
#include "cli/cli.h"

#define MENU_PURPOSE \
    "datasets, models and metrics as versioned paths, built when they are first read"

/* Has one of the two. */
typedef struct {
    const char *heading;
    const Command *command;
} MenuLine;

extern const MenuLine MENU[];
extern const size_t MENU_LENGTH;

/* NULL if there is no such command. */
const Command *menu_find(const char *name);
/* Says on standard error that name is no command, and which may have been meant. */
void menu_refuse(const char *name);
void menu_print(FILE *out);
