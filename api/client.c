#include "api/client.h"

#include "api/home.h"
#include "api/server.h"
#include "base/spawn.h"
#include "base/text.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_LIMIT (8 * VERCD_MIB)

typedef struct {
    VercdProgressSink sink;
    void *data;
    int socket;
    GString *pending;
    json_t *last; /* the result or the error */
} Exchange;

static size_t on_data(char *text, size_t size, size_t count, void *data)
{
    Exchange *exchange = data;
    GString *pending = g_string_append_len(exchange->pending, text, (gssize)count);
    for (const char *end = memchr(text, '\n', count) ? strchr(pending->str, '\n') : NULL; end;
         end = strchr(pending->str, '\n')) {
        g_autoptr(json_t) event = json_loadb(pending->str, end - pending->str, 0, NULL);
        g_string_erase(pending, 0, end + 1 - pending->str);
        if (json_object_get(event, "result") || json_object_get(event, "error"))
            exchange->last = g_steal_pointer(&event);
        else if (exchange->sink != NULL && !exchange->sink(event, exchange->data))
            return 0;
    }
    return count;
}

/* An array repeats its key. */
static void append_query(GString *target, const char *key, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        append_query(target, key, json_array_get(value, i));
    if (json_is_array(value) || json_is_null(value))
        return;
    g_autoptr(GBytes) encoded = vercd_json_encode(value);
    g_autofree char *text = vercd_text_of(encoded);
    g_string_append_printf(target, "%c%s=", strchr(target->str, '?') ? '&' : '?', key);
    g_string_append_uri_escaped(target, json_is_string(value) ? json_string_value(value) : text,
                                "/", FALSE);
}

/* Adds the arguments to target, or else gives them as the body. */
static GBytes *place_arguments(const char *method, const json_t *arguments, GString *target)
{
    if (arguments != NULL && !g_strv_contains(VERCD_KEYS("GET", "DELETE"), method))
        return vercd_json_encode(arguments);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)arguments, key, value)
        append_query(target, key, value);
    return g_bytes_new_static("", 0);
}

static void perform(Exchange *exchange, const char *method, const char *path, GBytes *body)
{
    g_autofree char *url = g_strconcat("http://localhost", path, NULL);
    g_autofree char *socket = g_strdup_printf("/proc/self/fd/%d", exchange->socket);
    struct curl_slist *headers =
        curl_slist_append(curl_slist_append(curl_slist_append(NULL, "Accept: " VERCD_STREAM_TYPE),
                                            "Content-Type: application/json"),
                          "Expect:");
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)g_bytes_get_size(body));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
}

json_t *vercd_client_call(const VercdSettings *settings, const char *method, const char *path,
                          const json_t *arguments, VercdProgressSink sink, void *data,
                          GError **error)
{
    g_autoptr(GString) pending = g_string_new(NULL), target = g_string_new(path);
    g_autoptr(GBytes) body = place_arguments(method, arguments, target);
    if (target->len > VERCD_TARGET_LIMIT)
        return vercd_fail_null(
            error, VERCD_ERROR_USAGE,
            "the arguments come to more than %s; name fewer versions, or their artifact",
            vercd_format_size(VERCD_TARGET_LIMIT).text);
    Exchange exchange = {sink, data, vercd_home_find_socket(settings), pending};
    if (exchange.socket < 0)
        return vercd_fail_null(error, VERCD_ERROR_NOT_FOUND, "the daemon is not running");
    perform(&exchange, method, target->str, body);
    vercd_close(&exchange.socket);
    g_autoptr(json_t) last = exchange.last ? exchange.last : json_loads(pending->str, 0, NULL);
    const json_t *failure = json_object_get(last, "error");
    if (failure != NULL)
        return vercd_fail_null(error, vercd_error_from_name(vercd_json_text(failure, "code")), "%s",
                               vercd_json_text(failure, "message"));
    g_autofree char *log = vercd_home_log_path(settings);
    if (json_object_get(last, "result") == NULL)
        return vercd_fail_null(error, VERCD_ERROR_CANCELLED,
                               "the daemon stopped before it answered; %s may say why, and the "
                               "next command starts it again",
                               log);
    return json_incref(json_object_get(last, "result"));
}

json_t *vercd_client_find(const VercdSettings *settings, GError **error)
{
    return vercd_client_call(settings, "GET", "/v1/daemon", NULL, NULL, NULL, error);
}

/* The daemon works in "/", so that it keeps no folder busy. */
static char **daemon_environment(const VercdSettings *settings)
{
    static const char *const PATHS[] = {
        "VERCD_HOME",    "AWS_CONFIG_FILE",      "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_CA_BUNDLE", "VERCD_HDFS_CA_BUNDLE", "VERCD_HDFS_TOKEN_FILE",
        "VERCD_MOUNT"};
    char **env = g_get_environ();
    for (VercdSetting i = 0; i < VERCD_SETTING_COUNT; i++)
        if (settings->named[i] != NULL)
            env = g_environ_setenv(env, VERCD_SETTINGS[i].variable,
                                   i == VERCD_SETTING_STORE ? settings->store : settings->named[i],
                                   TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(PATHS); i++) {
        const char *path = g_environ_getenv(env, PATHS[i]);
        g_autofree char *absolute =
            path && *path && *path != '~' ? g_canonicalize_filename(path, NULL) : NULL;
        if (absolute != NULL)
            env = g_environ_setenv(env, PATHS[i], absolute, TRUE);
    }
    return env;
}

static int open_log(const VercdSettings *settings)
{
    g_autofree char *path = vercd_home_log_path(settings);
    struct stat status;
    bool is_long = stat(path, &status) == 0 && (uint64_t)status.st_size > LOG_LIMIT;
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (is_long ? O_TRUNC : 0), 0600);
}

/* The daemon closes the pipe once it is ready, or first writes why it cannot be. */
static bool start_daemon(const VercdSettings *settings, GError **error)
{
    int ends[2];
    if (!vercd_make_folder(settings->index_folder, 0700, error))
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return vercd_fail_errno(error, "cannot start the daemon");
    vercd_autofd int news = ends[0], log = open_log(settings);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_auto(GStrv) env = daemon_environment(settings);
    pid_t pid = vercd_spawn(
        &(VercdSpawn){(const char *[]){program, "serve", "--" VERCD_ON_DEMAND_FLAG, NULL},
                      (const char *const *)env, "/", (int[]){-1, log, log, ends[1]}, 4},
        error);
    close(ends[1]);
    g_autoptr(GBytes) said =
        pid < 0 ? NULL : vercd_read_fd(news, "the daemon's answer", VERCD_MIB, error);
    if (said == NULL || g_bytes_get_size(said) == 0)
        return said != NULL;
    vercd_spawn_wait(pid);
    g_autoptr(json_t) failure = vercd_json_decode(said, "the daemon's answer", error);
    VercdError code = vercd_error_from_name(vercd_json_text(failure, "code"));
    /* Another command got there first. */
    return failure && (code == VERCD_ERROR_EXISTS ||
                       vercd_fail(error, code, "%s", vercd_json_text(failure, "message")));
}

json_t *vercd_client_ensure(const VercdSettings *settings, GError **error)
{
    g_autoptr(json_t) identity = vercd_client_find(settings, NULL);
    if (identity == NULL)
        identity = start_daemon(settings, error) ? vercd_client_find(settings, error) : NULL;
    if (identity == NULL || !vercd_home_check_identity(settings, identity, error))
        return NULL;
    g_autoptr(json_t) changes = json_object();
    if (settings->named[VERCD_SETTING_JOBS])
        vercd_json_set_int(changes, "jobs", settings->jobs);
    if (settings->named[VERCD_SETTING_CACHE_SIZE])
        vercd_json_set_int(changes, "cache_size", (int64_t)settings->cache_size);
    g_autoptr(json_t) changed =
        json_object_size(changes) > 0
            ? vercd_client_call(settings, "PATCH", "/v1/daemon", changes, NULL, NULL, error)
            : json_null();
    return changed ? g_steal_pointer(&identity) : NULL;
}

bool vercd_client_stop(const VercdSettings *settings, GError **error)
{
    g_autoptr(json_t) identity = vercd_client_find(settings, error);
    if (identity == NULL)
        return false;
    vercd_autofd int process = pidfd_open((pid_t)vercd_json_int(identity, "pid"), 0);
    /* It may be gone before its answer is. */
    json_decref(vercd_client_call(settings, "DELETE", "/v1/daemon", NULL, NULL, NULL, NULL));
    if (process >= 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){process, POLLIN, 0}, 1, -1));
    return true;
}
