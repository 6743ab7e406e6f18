#include "cli/manual.h"

#include "api/daemon.h"
#include "cli/menu.h"
#include "cli/parse.h"

/* Prints `before`, which is roff, and then text that roff leaves as it is. */
static void put(const char *before, const char *text)
{
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "\\", "\\e", 0);
    g_string_replace(plain, "-", "\\-", 0);
    g_string_replace(plain, "'", "\\(aq", 0);
    g_string_replace(plain, "~", "\\(ti", 0);
    g_string_replace(plain, "\n", "\n\\&", 0);
    (void)printf("%s\\&%s", before, plain->str);
}

static void put_option(const Option *option)
{
    put(".TP\n\\fB\\-\\-", option->name);
    if (option->letter != 0)
        (void)printf(", \\-%c", option->letter);
    if (option->argument != NULL)
        put(" \\fI", option->argument);
    put("\\fR\n", option->help);
    (void)putchar('\n');
}

static void put_command(const Command *command)
{
    put(".TP\n\\fBvercd ", command->name);
    put(" \\fI", command->operands);
    put("\\fR\n", command->summary);
    (void)puts(".\n.RS");
    for (const Option *option = command->options; option && option->name; option++)
        if (option->help != NULL)
            put_option(option);
    put(".PP\nExample: \\fB", command->example);
    (void)puts("\\fR\n.RE");
}

static void put_commands(void)
{
    for (size_t i = 0; i < MENU_LENGTH; i++) {
        if (MENU[i].heading != NULL)
            (void)printf(".SS %s\n", MENU[i].heading);
        else
            put_command(MENU[i].command);
    }
}

static void put_settings(void)
{
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++) {
        put_option((Option[]){cli_setting_option(i)});
        (void)printf(".br\nVariable: \\fB%s\\fR\n", VERCD_SETTINGS[i].variable);
    }
}

bool manual_print(void)
{
    g_autofree char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        if (strcmp(line, "@TITLE@\n") == 0)
            (void)puts(".TH VERCD 1 \"\" \"vercd " VERCD_VERSION
                       "\"\n.SH NAME\nvercd \\- " MENU_PURPOSE);
        else if (strcmp(line, "@COMMANDS@\n") == 0)
            put_commands();
        else if (strcmp(line, "@SETTINGS@\n") == 0)
            put_settings();
        else
            (void)fputs(line, stdout);
    }
    return fflush(stdout) == 0 && !ferror(stdout) && !ferror(stdin);
}
