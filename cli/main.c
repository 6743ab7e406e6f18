#include "api/daemon.h"
#include "cli/commands.h"
#include "cli/parse.h"

#include <locale.h>
#include <stdio.h>

#define EXIT_MISUSE 2

#define AS_HEADING(title) {title, NULL},
#define AS_COMMAND(name) {NULL, &COMMAND_##name},
static const struct {
    const char *heading;
    const Command *command;
} MENU[] = {COMMANDS(AS_HEADING, AS_COMMAND)};

static void print_menu(FILE *out)
{
    (void)fputs("vercd: datasets, models and metrics as versioned paths, built when they are first "
                "read.\n\nUsage: vercd COMMAND [OPTION...]\n",
                out);
    for (size_t i = 0; i < G_N_ELEMENTS(MENU); i++) {
        if (MENU[i].heading != NULL)
            (void)fprintf(out, "\n%s\n", MENU[i].heading);
        else if (MENU[i].command != NULL)
            (void)fprintf(out, "  %-10s %s\n", MENU[i].command->name, MENU[i].command->summary);
    }
    (void)fputs("\nA REF is KIND/NAME, perhaps with /vN, /latest or /ready, or a path in the "
                "mount.\n'vercd COMMAND --help' says more.\n",
                out);
}

static const Command *find_command(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(MENU); i++)
        if (MENU[i].command != NULL && strcmp(MENU[i].command->name, name) == 0)
            return MENU[i].command;
    return NULL;
}

static int run_command(const Command *command, char **argv)
{
    vercd_libraries_init();
    g_auto(Cli) cli = {command};
    g_autoptr(GError) error = NULL;
    if (cli_parse(&cli, argv, &error) && command->run(&cli, &error) &&
        (fflush(stdout) == 0 || vercd_fail_errno(&error, "cannot write the output")))
        return cli.status;
    (void)fflush(stdout);
    cli_warn("vercd: %s", error->message);
    return vercd_error_is(error, VERCD_ERROR_USAGE) ? EXIT_MISUSE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    (void)setlocale(LC_CTYPE, "");
    g_log_writer_default_set_use_stderr(TRUE);
    if (argc < 2) {
        print_menu(stderr);
        return EXIT_MISUSE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        cli_say("vercd " VERCD_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help = g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[1]);
    const char *name = wants_help && argc > 2 ? argv[2] : argv[1];
    const Command *command = find_command(name);
    if (command != NULL)
        return run_command(command, wants_help ? (char *[]){argv[2], "--help", NULL} : argv + 1);
    if (wants_help && argc == 2) {
        print_menu(stdout);
        return EXIT_SUCCESS;
    }
    cli_warn("vercd: '%s' is not a command%s; 'vercd --help' lists them", name,
             name[0] == '-' ? ", and options come after the command" : "");
    return EXIT_MISUSE;
}
