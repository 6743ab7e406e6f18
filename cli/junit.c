#include "cli/junit.h"

#include "base/io.h"

#include <fcntl.h>

typedef struct {
    GString *xml;
    unsigned tests, failures, errors, skipped;
} Suite;

static bool write_file(const Cli *cli, const char *text, GError **error)
{
    const char *name = vercd_json_string(cli->options, "junit");
    if (name == NULL)
        return true;
    g_autofree char *path = vercd_path_expand_home(name), *folder = g_path_get_dirname(path);
    if (!vercd_make_folder(folder, 0777, error))
        return false;
    vercd_autofd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return (fd >= 0 && vercd_write_all(fd, text, strlen(text))) ||
           vercd_fail_errno(error, "cannot write %s", path);
}

bool cli_junit_begin(const Cli *cli, GError **error)
{
    return write_file(cli, "", error);
}

/* XML has no way to write most control characters, nor U+FFFE and U+FFFF. */
static char *escape(const char *text)
{
    g_autofree char *printable = vercd_printable(text);
    g_autoptr(GString) legal = g_string_new(printable);
    g_string_replace(legal, "\xef\xbf\xbe", "\ufffd", 0);
    g_string_replace(legal, "\xef\xbf\xbf", "\ufffd", 0);
    return g_markup_escape_text(legal->str, -1);
}

/* outcome is "failure", "error" or "skipped", or NULL for a pass. */
static void add_case(Suite *self, const char *group, const json_t *step, const char *outcome)
{
    g_autofree char *class = escape(group), *name = escape(vercd_json_text(step, "name")),
                    *detail = escape(vercd_json_text(step, "detail")),
                    *output = escape(vercd_json_text(step, "output"));
    self->tests++;
    g_string_append_printf(self->xml, "    <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\">\n",
                           class, name, CLAMP(vercd_json_number(step, "seconds"), 0, 1e9));
    if (outcome != NULL)
        g_string_append_printf(self->xml, "      <%s message=\"%.*s\">%s</%s>\n", outcome,
                               (int)strcspn(detail, "\n"), detail, detail, outcome);
    if (*output != '\0' || (outcome == NULL && *detail != '\0'))
        g_string_append_printf(self->xml, "      <system-out>%s</system-out>\n",
                               *output ? output : detail);
    g_string_append(self->xml, "    </testcase>\n");
}

static void add_report(Suite *self, const json_t *report)
{
    size_t index = 0;
    json_t *step = NULL;
    json_array_foreach (json_object_get(report, "steps"), index, step) {
        bool skipped = vercd_json_bool(step, "skipped"),
             failed = !skipped && !vercd_json_bool(step, "passed");
        self->skipped += skipped;
        self->failures += failed;
        add_case(self, vercd_json_text(report, "ref"), step,
                 skipped  ? "skipped"
                 : failed ? "failure"
                          : NULL);
    }
}

bool cli_junit_end(const Cli *cli, const json_t *reports, GError **problem, GError **error)
{
    g_autoptr(GString) cases = g_string_new(NULL);
    Suite suite = {cases};
    for (size_t i = 0; i < json_array_size(reports); i++)
        add_report(&suite, json_array_get(reports, i));
    if (*problem != NULL && suite.failures == 0) {
        g_autoptr(json_t) step = json_pack("{ss so}", "name", cli->command->name, "detail",
                                           vercd_json_message((*problem)->message));
        suite.errors++;
        add_case(&suite, "vercd", step, "error");
    }
    g_autofree char *text = g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"vercd %s\" "
        "tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\">\n%s  </testsuite>\n"
        "</testsuites>\n",
        cli->command->name, suite.tests, suite.failures, suite.errors, suite.skipped, cases->str);
    bool written = write_file(cli, text, *problem ? NULL : error);
    return *problem ? vercd_propagate(error, problem) : written;
}
