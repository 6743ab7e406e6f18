#include "api/daemon.h"
#include "cli/complete.h"
#include "cli/manual.h"
#include "cli/menu.h"
#include "cli/parse.h"

#include <locale.h>
#include <stdio.h>

#define EXIT_MISUSE 2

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
        menu_print(stderr);
        return EXIT_MISUSE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        cli_say("vercd " VERCD_VERSION);
        return EXIT_SUCCESS;
    }
    /* These three are for `make install` and the shells' completion scripts. */
    if (strcmp(argv[1], "--manual") == 0)
        return manual_print() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (strcmp(argv[1], "--complete") == 0)
        return complete_words(argv + 2) ? EXIT_SUCCESS : EXIT_MISUSE;
    if (strcmp(argv[1], "--complete-line") == 0)
        return argc == 3 && complete_line(argv[2]) ? EXIT_SUCCESS : EXIT_MISUSE;
    bool wants_help = g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, argv[1]);
    const char *name = wants_help && argc > 2 ? argv[2] : argv[1];
    const Command *command = menu_find(name);
    if (command != NULL)
        return run_command(command, wants_help ? (char *[]){argv[2], "--help", NULL} : argv + 1);
    if (wants_help && argc == 2) {
        menu_print(stdout);
        return EXIT_SUCCESS;
    }
    menu_refuse(name);
    return EXIT_MISUSE;
}
