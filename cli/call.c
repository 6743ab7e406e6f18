/* How commands talk to the daemon. */
#include "api/home.h"
#include "base/io.h"
#include "base/mounts.h"
#include "builders/trust.h"
#include "cli/cli.h"
#include "cli/meter.h"
#include "meta/ref.h"

#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Meter *meter;
    CliOutput output;
    void *data;
} Listener;

static bool on_event(const json_t *event, void *data)
{
    const Listener *listener = data;
    if (json_object_get(event, "task") != NULL) {
        meter_show(listener->meter, event);
        return true;
    }
    meter_hide(listener->meter);
    if (json_object_get(event, "note") != NULL)
        cli_warn("%s", vercd_json_text(event, "note"));
    gsize size = 0;
    g_autofree guchar *text = g_base64_decode(vercd_json_text(event, "output"), &size);
    return size == 0 || listener->output == NULL || listener->output(text, size, listener->data);
}

json_t *cli_call_with_output(Cli *cli, const char *method, const char *path, json_t *arguments,
                             CliOutput output, void *data, GError **error)
{
    g_autoptr(json_t) taken = arguments;
    if (cli->daemon == NULL)
        cli->daemon = vercd_client_ensure(cli->settings, error);
    if (cli->daemon == NULL)
        return NULL;
    g_auto(Meter) meter = meter_start();
    g_autoptr(GError) problem = NULL;
    json_t *result = vercd_client_call(cli->settings, method, path, taken, on_event,
                                       &(Listener){&meter, output, data}, &problem);
    if (result == NULL) {
        vercd_home_explain(cli->settings, cli->daemon, &problem);
        vercd_propagate(error, &problem);
    }
    return result;
}

json_t *cli_call(Cli *cli, const char *method, const char *path, json_t *arguments, GError **error)
{
    return cli_call_with_output(cli, method, path, arguments, NULL, NULL, error);
}

char *cli_path(const char *operand, const char *rest, GError **error)
{
    g_autofree char *text = cli_ref(operand, NULL);
    g_autoptr(GError) problem = NULL;
    g_autoptr(VercdRef) ref = vercd_ref_parse(text, &problem);
    if (ref == NULL)
        return vercd_fail_null(error, VERCD_ERROR_USAGE, "%s", problem->message);
    g_autofree char *path = g_strconcat("/v1/", ref->artifact, "/",
                                        ref->selector ? ref->selector : "latest", rest, NULL);
    return g_uri_escape_string(path, "/", FALSE);
}

json_t *cli_call_on_ref(Cli *cli, const char *method, const char *rest, json_t *arguments,
                        GError **error)
{
    g_autoptr(json_t) taken = arguments;
    g_autofree char *path = cli_path(cli->operands[0], rest, error);
    return path ? cli_call(cli, method, path, g_steal_pointer(&taken), error) : NULL;
}

json_t *cli_request(Cli *cli, GError **error)
{
    g_autofree char *folder = getcwd(NULL, 0);
    if (folder == NULL || !g_utf8_validate(folder, -1, NULL))
        return vercd_fail_null(
            error, VERCD_ERROR_INVALID,
            "the working folder is gone, or its path is not UTF-8; change to another");
    json_t *request = json_copy(cli->options);
    json_object_set_new(request, "folder", json_string(folder));
    json_object_set_new(request, "env", vercd_environment_own());
    json_object_set_new(request, "trust_store", json_boolean(cli->settings->trust_store));
    return request;
}

/* What follows the mount in path. Paths are compared as text, since to resolve one could build it.
 */
static char *strip_mount(const char *operand)
{
    g_autofree char *path = g_canonicalize_filename(operand, NULL);
    g_autoptr(GPtrArray) mounts = vercd_mounts_list(VERCD_MOUNT_PUBLIC, false);
    for (const char *end = path; end != NULL;) {
        end = strchr(end + 1, '/');
        g_autofree char *start = end ? g_strndup(path, end - path) : g_strdup(path),
                        *real = vercd_path_real(start);
        for (guint i = 0; i < mounts->len; i++)
            if (vercd_path_below(real, mounts->pdata[i]))
                return g_build_filename(vercd_path_below(real, mounts->pdata[i]),
                                        end ? end + 1 : NULL, NULL);
    }
    return NULL;
}

char *cli_ref(const char *operand, char **inside)
{
    g_autofree char *in_mount = vercd_artifact_parts(operand) > 0 ? NULL : strip_mount(operand);
    const char *text = in_mount ? in_mount : operand, *in_meta = vercd_path_below(text, "meta");
    guint length = vercd_artifact_parts(in_meta ? in_meta : text) + 1;
    g_auto(GStrv) parts = g_strsplit(in_meta ? in_meta : text, "/", (int)length + 1);
    bool has_rest = length > 1 && g_strv_length(parts) > length;
    g_autofree char *rest = has_rest ? g_steal_pointer(&parts[length]) : NULL;
    if (inside != NULL)
        *inside = rest && *rest && !in_meta ? g_steal_pointer(&rest) : NULL;
    return g_strjoinv("/", parts);
}

json_t *cli_refs(const Cli *cli, int count)
{
    json_t *refs = json_array();
    for (int i = 0; cli->operands[i] != NULL && i != count; i++) {
        g_autofree char *ref = cli_ref(cli->operands[i], NULL);
        json_array_append_new(refs, vercd_json_message(ref));
    }
    return refs;
}

/* To resolve a mount point would ask its daemon, which may be dead. */
static json_t *mount_point(const char *folder)
{
    g_autofree char *plain = g_canonicalize_filename(folder, NULL);
    g_autofree char *real =
        vercd_mounts_has(VERCD_MOUNT_PUBLIC, plain) ? g_strdup(plain) : vercd_path_real(folder);
    return vercd_json_message(real);
}

json_t *cli_mount(Cli *cli, const char *folder, bool any, GError **error)
{
    const VercdSettings *settings = cli->settings;
    json_t *result = cli_call(
        cli, "PUT", "/v1/mount",
        json_pack("{so* so sb sb sb sb}", "folder", folder ? mount_point(folder) : NULL, "default",
                  mount_point(settings->mount), "any", any, "no_build", settings->no_build,
                  "trust_store", settings->trust_store, "allow_other", settings->allow_other),
        error);
    /* The kernel then knows the top folder for good, so that a sandbox can cover it without asking.
     */
    struct stat status;
    if (result != NULL && stat(vercd_json_text(result, "mount"), &status) != 0) {
        vercd_error_set_errno(error, "%s was mounted, but does not answer",
                              vercd_json_text(result, "mount"));
        g_clear_pointer(&result, json_decref);
    }
    return result;
}
