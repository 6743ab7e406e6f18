#include "cli/menu.h"

#include "cli/commands.h"

#define AS_HEADING(title) {title, NULL},
#define AS_COMMAND(name) {NULL, &COMMAND_##name},
const MenuLine MENU[] = {COMMANDS(AS_HEADING, AS_COMMAND)};
const size_t MENU_LENGTH = G_N_ELEMENTS(MENU);

const Command *menu_find(const char *name)
{
    for (size_t i = 0; i < MENU_LENGTH; i++)
        if (MENU[i].command != NULL && strcmp(MENU[i].command->name, name) == 0)
            return MENU[i].command;
    return NULL;
}

void menu_print(FILE *out)
{
    (void)fputs("vercd: " MENU_PURPOSE ".\n\nUsage: vercd COMMAND [OPTION...]\n", out);
    for (size_t i = 0; i < MENU_LENGTH; i++) {
        if (MENU[i].heading != NULL)
            (void)fprintf(out, "\n%s\n", MENU[i].heading);
        else if (MENU[i].command != NULL)
            (void)fprintf(out, "  %-10s %s\n", MENU[i].command->name, MENU[i].command->summary);
    }
    (void)fputs("\nA REF is KIND/NAME, perhaps with /vN, /latest or /ready, or a path in the "
                "mount.\n'vercd COMMAND --help' says more.\n",
                out);
}
