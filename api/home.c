#include "api/home.h"

#include "api/daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "socket"
#define MOUNT_RECORD "mounted"
#define WAY_OUT "run 'vercd stop' first, or set VERCD_HOME to a folder of its own to have both"

int vercd_home_lock(const VercdSettings *settings)
{
    vercd_autofd int fd = open(settings->config_folder, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? g_steal_fd(&fd) : -1;
}

char *vercd_home_socket_path(const VercdSettings *settings)
{
    return g_build_filename(settings->index_folder, SOCKET_NAME, NULL);
}

char *vercd_home_log_path(const VercdSettings *settings)
{
    return g_build_filename(settings->index_folder, "daemon.log", NULL);
}

static VercdHex store_name(const VercdSettings *settings)
{
    return vercd_hex(vercd_hash(settings->store, strlen(settings->store)).bytes, 8);
}

char *vercd_home_catalog_folder(const VercdSettings *settings)
{
    return g_build_filename(settings->index_folder, "catalogs", store_name(settings).text, NULL);
}

char *vercd_home_work_folder(const VercdSettings *settings)
{
    return g_build_filename(settings->cache_folder, "work", store_name(settings).text, NULL);
}

void vercd_home_note_mount(const VercdSettings *settings, const char *folder)
{
    g_autofree char *path = g_build_filename(settings->index_folder, MOUNT_RECORD, NULL);
    vercd_replace_file(path, folder, strlen(folder), NULL);
}

char *vercd_home_clear_dead_mount(const VercdSettings *settings)
{
    g_autofree char *path = g_build_filename(settings->index_folder, MOUNT_RECORD, NULL),
                    *folder = vercd_read_text(path);
    g_autofree char *inputs = vercd_home_inputs_folder(settings);
    vercd_fs_clear_dead(inputs);
    return folder && vercd_fs_clear_dead(folder) ? g_steal_pointer(&folder) : NULL;
}

char *vercd_home_inputs_folder(const VercdSettings *settings)
{
    return g_build_filename(settings->cache_folder, "inputs", "mount", NULL);
}

/* By way of a descriptor, since a socket's address holds only 107 bytes. */
static struct sockaddr_un address_of(int fd, const char *rest)
{
    struct sockaddr_un address = {AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", fd, rest);
    return address;
}

int vercd_home_find_socket(const VercdSettings *settings)
{
    g_autofree char *path = vercd_home_socket_path(settings);
    vercd_autofd int place = open(path, O_PATH | O_CLOEXEC);
    vercd_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = address_of(place, "");
    struct stat status;
    /* A command hands over its environment, so only to its own user's daemon. */
    bool answers = fstat(place, &status) == 0 && status.st_uid == geteuid() &&
                   connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    return answers ? g_steal_fd(&place) : -1;
}

int vercd_home_listen(const VercdSettings *settings, GError **error)
{
    vercd_autofd int folder = open(settings->index_folder, O_PATH | O_CLOEXEC);
    vercd_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = address_of(folder, "/" SOCKET_NAME);
    unlinkat(folder, SOCKET_NAME, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        fchmodat(folder, SOCKET_NAME, 0600, 0) == 0 && listen(fd, SOMAXCONN) == 0)
        return g_steal_fd(&fd);
    vercd_error_set_errno(error, "cannot listen on a socket in %s", settings->index_folder);
    return -1;
}

static const char *variable(const char *name, const char *other)
{
    const char *value = g_getenv(name);
    return value && *value ? value : other ? variable(other, NULL) : NULL;
}

/* A digest of the variables that say who this process is to S3 and HDFS. */
static VercdHex digest_access(void)
{
    g_autoptr(json_t) values = json_array();
    for (const char *const *name =
             VERCD_KEYS("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                        "AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3",
                        "VERCD_S3_UNSIGNED", "HADOOP_USER_NAME", "VERCD_HDFS_TOKEN");
         *name; name++)
        json_array_append_new(
            values, vercd_json_message(variable(*name, NULL) ? variable(*name, NULL) : ""));
    return vercd_json_digest(values);
}

json_t *vercd_home_identity(const VercdSettings *settings)
{
    json_t *identity =
        json_pack("{ss si sb sb sf}", "version", VERCD_VERSION, "pid", getpid(), "store_was_named",
                  settings->named[VERCD_SETTING_STORE] != NULL, "no_sandbox", settings->no_sandbox,
                  "claim_timeout", settings->claim_timeout);
    vercd_json_set_string(identity, "store", settings->store);
    vercd_json_set_string(identity, "access", digest_access().text);
    vercd_json_set_string(identity, "profile", variable("AWS_PROFILE", NULL));
    /* Hashed, since an endpoint may hold a password. */
    const char *endpoint = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    vercd_json_set_string(identity, "endpoint",
                          endpoint ? vercd_hash_hex(vercd_hash(endpoint, strlen(endpoint))).text
                                   : NULL);
    return identity;
}

static bool differs(const json_t *mine, const json_t *daemon, const char *key)
{
    return json_object_get(mine, key) != NULL &&
           !json_equal(json_object_get(mine, key), json_object_get(daemon, key));
}

bool vercd_home_check_identity(const VercdSettings *settings, const json_t *daemon, GError **error)
{
    g_autoptr(json_t) mine = vercd_home_identity(settings);
    if (differs(mine, daemon, "version"))
        return vercd_fail(error, VERCD_ERROR_CONFLICT,
                          "the running daemon is vercd %s, and this is " VERCD_VERSION
                          "; run 'vercd stop' first",
                          vercd_json_text(daemon, "version"));
    /* A store that was named for the daemon goes on serving commands that name none. */
    if (differs(mine, daemon, "store") &&
        (settings->named[VERCD_SETTING_STORE] || !vercd_json_bool(daemon, "store_was_named")))
        return vercd_fail(error, VERCD_ERROR_CONFLICT,
                          "the running daemon uses the store %s, not %s; " WAY_OUT,
                          vercd_json_text(daemon, "store"), settings->store);
    bool uses_s3 = g_str_has_prefix(vercd_json_text(daemon, "store"), "s3://") ||
                   json_object_get(daemon, "profile") != NULL;
    if (uses_s3 && differs(mine, daemon, "profile"))
        return vercd_fail(error, VERCD_ERROR_CONFLICT,
                          "the running daemon uses the AWS profile '%s', not '%s'; " WAY_OUT,
                          vercd_json_string(daemon, "profile") ? vercd_json_text(daemon, "profile")
                                                               : "default",
                          vercd_json_text(mine, "profile"));
    if (uses_s3 && differs(mine, daemon, "endpoint"))
        return vercd_fail(error, VERCD_ERROR_CONFLICT,
                          "the running daemon was started with another AWS_ENDPOINT_URL; " WAY_OUT);
    if (settings->named[VERCD_SETTING_NO_SANDBOX] && differs(mine, daemon, "no_sandbox"))
        return vercd_fail(error, VERCD_ERROR_CONFLICT,
                          "the running daemon was started %s --no-sandbox; run 'vercd stop' first",
                          settings->no_sandbox ? "without" : "with");
    if (settings->named[VERCD_SETTING_CLAIM_TIMEOUT] && differs(mine, daemon, "claim_timeout"))
        return vercd_fail(error, VERCD_ERROR_CONFLICT,
                          "the running daemon has another --claim-timeout; run 'vercd stop' first");
    return true;
}

void vercd_home_explain(const VercdSettings *settings, const json_t *daemon, GError **error)
{
    g_autoptr(json_t) mine = vercd_home_identity(settings);
    if (!differs(mine, daemon, "access") || (!vercd_error_is(*error, VERCD_ERROR_DENIED) &&
                                             !vercd_error_is(*error, VERCD_ERROR_UNAVAILABLE)))
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    vercd_error_set(error, cause->code,
                    "%s. The daemon still has the AWS and HDFS variables that it started with; run "
                    "'vercd stop' to make it take yours",
                    cause->message);
}
