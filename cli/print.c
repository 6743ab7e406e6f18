/* How commands print. */
#include "cli/cli.h"

#include <stdio.h>

bool cli_print_json(const Cli *cli, const json_t *result)
{
    g_autofree char *text = cli->json ? vercd_json_pretty(result) : NULL;
    if (text != NULL)
        (void)fputs(text, stdout);
    return cli->json;
}

G_GNUC_PRINTF(2, 0) static void print_line(FILE *out, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args), *safe = vercd_printable(text);
    (void)fprintf(out, "%s\n", safe);
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stdout, format, args);
    va_end(args);
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)fflush(stdout);
    print_line(stderr, format, args);
    va_end(args);
}

Table *table_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

void table_add(Table *self, ...)
{
    g_autoptr(GStrvBuilder) row = g_strv_builder_new();
    va_list args;
    va_start(args, self);
    for (const char *cell = va_arg(args, const char *); cell; cell = va_arg(args, const char *)) {
        g_autofree char *safe = vercd_printable(cell);
        g_strv_builder_add(row, safe);
    }
    va_end(args);
    g_ptr_array_add(self, g_strv_builder_end(row));
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += g_unichar_iszerowidth(g_utf8_get_char(text)) ? 0
                 : g_unichar_iswide(g_utf8_get_char(text))    ? 2
                                                              : 1;
    return width;
}

/* The last cell of a row may have several lines, which are kept under its first. */
void table_print(Table *self, FILE *out)
{
    int widths[16] = {0};
    for (guint i = 0; i < self->len; i++) {
        char **row = self->pdata[i];
        for (size_t column = 0; row[column + 1] != NULL; column++)
            widths[column] = MAX(widths[column], width_of(row[column]));
    }
    for (guint i = 0; i < self->len; i++) {
        char **row = self->pdata[i];
        g_autoptr(GString) line = g_string_new(NULL);
        size_t column = 0;
        for (; row[column + 1] != NULL; column++)
            g_string_append_printf(line, "%s%*s", row[column],
                                   widths[column] - width_of(row[column]) + 2, "");
        g_autofree char *indent = g_strdup_printf("\n%*s", width_of(line->str), "");
        g_autoptr(GString) last = g_string_new(g_strchomp(row[column]));
        g_string_replace(last, "\n", indent, 0);
        (void)fprintf(out, "%s\n", g_strchomp(g_string_append(line, last->str)->str));
    }
    g_ptr_array_unref(self);
}
