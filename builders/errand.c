#include "builders/errand.h"

#include "base/text.h"
#include "builders/supervise.h"

#define OUTPUT_LIMIT 4096

static void keep_output(const char *text, size_t size, void *data)
{
    GString *output = data;
    g_string_append_len(output, text, (gssize)MIN(size, OUTPUT_LIMIT - output->len));
}

/* Variables travel in the script, since arguments can be read by every user of the machine. */
static char *compose_script(const VercdErrand *errand)
{
    g_autofree char *lock = g_shell_quote(errand->lock);
    GString *script = g_string_new(NULL);
    g_string_printf(script, "exec 3<&- 4>&- 9>>%s\ncommand -p flock 9\n", lock);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)errand->env, name, value) {
        g_autofree char *quoted = g_shell_quote(vercd_json_text(errand->env, name));
        if (g_regex_match_simple("^[A-Za-z_][A-Za-z_0-9]*\\z", name, 0, 0))
            g_string_append_printf(script, "command export %s=%s 2>/dev/null || :\n", name, quoted);
    }
    return g_string_free(g_string_append(script, errand->script), FALSE);
}

bool vercd_errand_run(const VercdWorkshop *workshop, const VercdErrand *errand, GString *output,
                      GError **error)
{
    g_autofree char *script = compose_script(errand);
    VercdCommand command = {.argv = VERCD_KEYS("/bin/sh", "-e", "/dev/fd/3"),
                            .script = script,
                            .timeout = errand->timeout,
                            .output = keep_output,
                            .data = output,
                            .progress = errand->progress};
    VercdEnding ending;
    if (!vercd_supervise(workshop->nursery, &command, &ending, error))
        return false;
    if (ending.timed_out)
        return vercd_fail(error, VERCD_ERROR_FAILED, "%s did not finish within %s", errand->what,
                          vercd_format_duration(errand->timeout).text);
    return ending.status == 0 || vercd_fail(error, VERCD_ERROR_FAILED, "%s exited with status %d",
                                            errand->what, ending.status);
}
