#include "cli/meter.h"

#include "base/sync.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_WIDTH 20
#define LINE_SECONDS 30

Meter meter_start(void)
{
    return (Meter){isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0};
}

static char *describe_amount(const json_t *event)
{
    uint64_t done = vercd_json_int(event, "done"), total = vercd_json_int(event, "total");
    if (vercd_json_is(event, "unit", "bytes"))
        return g_strdup_printf("%s of %s", vercd_format_size(MIN(done, total)).text,
                               vercd_format_size(total).text);
    if (total > 0)
        return g_strdup_printf("%" PRIu64 " of %" PRIu64 " %s", done, total,
                               vercd_json_text(event, "unit"));
    return done > 0 ? g_strdup_printf("%" PRIu64 " %s", done, vercd_json_text(event, "unit"))
                    : g_strdup("");
}

/* A line that wrapped could not be drawn over. */
static void draw(const char *line)
{
    struct winsize size;
    int room =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
    g_autofree char *safe = g_strdelimit(vercd_printable(line), "\t\n", ' ');
    char *end = safe;
    while (*end && (room -= g_unichar_iswide(g_utf8_get_char(end)) ? 2 : 1) >= 0)
        end = g_utf8_next_char(end);
    (void)fprintf(stderr, "\r%.*s\033[K", (int)(end - safe), safe);
}

void meter_show(Meter *self, const json_t *event)
{
    const char *task = vercd_json_text(event, "task");
    if (*task == '\0')
        return;
    double now = vercd_now();
    bool is_new = g_strcmp0(task, self->task) != 0;
    if (is_new) {
        g_free(self->task);
        self->task = g_strdup(task);
        self->task_started = now;
    }
    g_autofree char *amount = describe_amount(event);
    if (!self->on_terminal) {
        if (is_new || now - self->last_line >= LINE_SECONDS) {
            cli_warn("%s%s%s", task, is_new || !*amount ? "" : ": ", is_new ? "" : amount);
            self->last_line = now;
        }
        return;
    }
    g_autoptr(GString) line = g_string_new(NULL);
    int64_t total = vercd_json_int(event, "total");
    for (int i = 0; total > 0 && i < BAR_WIDTH; i++)
        g_string_append_printf(line, "%s%c%s", i == 0 ? "[" : "",
                               i * total < vercd_json_int(event, "done") * BAR_WIDTH ? '#' : '-',
                               i == BAR_WIDTH - 1 ? "] " : "");
    g_string_append_printf(line, "%s  %s  %s  %s", task, amount,
                           vercd_format_duration(now - self->task_started).text,
                           vercd_json_text(event, "detail"));
    draw(line->str);
    self->is_drawn = true;
}

void meter_hide(Meter *self)
{
    if (self->is_drawn)
        (void)fputs("\r\033[K", stderr);
    self->is_drawn = false;
}

void meter_clear(Meter *self)
{
    meter_hide(self);
    g_free(self->task);
}
