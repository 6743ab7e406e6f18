#include "cli/menu.h"

#include "base/suggest.h"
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

static const char *guess(const char *name)
{
    /* What other tools call the same things. */
    static const char *const SYNONYMS[][2] = {
        {"umount", "unmount"},    {"list", "ls"},         {"run", "build"},
        {"train", "build"},       {"repro", "build"},     {"rollback", "deprecate"},
        {"release", "promote"},   {"rm", "delete"},       {"remove", "delete"},
        {"info", "show"},         {"commit", "register"}, {"push", "register"},
        {"pull", "prefetch"},     {"dag", "graph"},       {"cancel", "abort"},
        {"version", "--version"}, {"-v", "--version"},    {"-V", "--version"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(SYNONYMS); i++)
        if (strcmp(name, SYNONYMS[i][0]) == 0)
            return SYNONYMS[i][1];
    const char *names[G_N_ELEMENTS(MENU) + 1] = {0};
    for (size_t i = 0, count = 0; i < MENU_LENGTH; i++)
        if (MENU[i].command != NULL)
            names[count++] = MENU[i].command->name;
    return name[0] == '-' ? NULL : vercd_closest(name, names);
}

void menu_refuse(const char *name)
{
    const char *meant = guess(name);
    if (meant != NULL)
        cli_warn("vercd: '%s' is not a command; did you mean 'vercd %s'?", name, meant);
    else
        cli_warn("vercd: '%s' is not a command%s; 'vercd --help' lists them", name,
                 name[0] == '-' ? ", and options come after the command" : "");
}

void menu_print(FILE *out)
{
    (void)fputs("vercd: " MENU_PURPOSE ".\n\nUsage: vercd COMMAND [OPTION...]\n", out);
    for (size_t i = 0; i < MENU_LENGTH; i++) {
        if (MENU[i].heading != NULL)
            (void)fprintf(out, "\n%s\n", MENU[i].heading);
        else
            (void)fprintf(out, "  %-10s %s\n", MENU[i].command->name, MENU[i].command->summary);
    }
    (void)fputs("\nA REF is KIND/NAME, perhaps with /vN, /latest or /ready, or a path in the "
                "mount.\n'vercd COMMAND --help' says more.\n",
                out);
}
