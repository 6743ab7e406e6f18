#include "cli/runs.h"

#include "api/schedule_run.h"

#include <inttypes.h>

char *cli_run_title(const json_t *run)
{
    return g_strdup_printf("run %" PRId64 " %s", vercd_json_int(run, "number"),
                           vercd_json_text(run, "state"));
}

char *cli_run_detail(const json_t *run)
{
    GString *text =
        g_string_new(vercd_json_is(run, "trigger", "command")    ? "on command"
                     : vercd_json_is(run, "trigger", "catch-up") ? "catching up"
                     : vercd_json_is(run, "trigger", "resumed")  ? "after an interruption"
                                                                 : "on time");
    if (vercd_json_string(run, "commit") != NULL)
        g_string_append_printf(text, ", commit %.12s", vercd_json_text(run, "commit"));
    size_t index = 0, count = 0;
    json_t *version = NULL;
    json_array_foreach (json_object_get(run, "versions"), index, version)
        count += vercd_json_bool(version, "new");
    if (json_object_get(run, "versions") != NULL)
        g_string_append_printf(text, ", %s", vercd_format_count(count, "new version").text);
    double seconds = vercd_json_number(run, "ended") - vercd_json_number(run, "started");
    if (seconds >= 1)
        g_string_append_printf(text, ", took %s", vercd_format_duration(seconds).text);
    if (vercd_json_is(run, "state", "failed")) {
        g_autofree char *changes = vercd_schedule_describe_changes(run);
        g_string_append_printf(text, "\n%s: %s\n%s", vercd_json_text(run, "step"),
                               vercd_json_text(run, "error"), changes);
    } else if (vercd_json_string(run, "step") != NULL) {
        g_string_append_printf(text, ", at the step '%s'", vercd_json_text(run, "step"));
    }
    if (vercd_json_string(run, "on_failure") != NULL)
        g_string_append_printf(text, "\n--on-failure: %s", vercd_json_text(run, "on_failure"));
    return g_string_free(text, FALSE);
}
