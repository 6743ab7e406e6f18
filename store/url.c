#include "store/url.h"

#include "store/store.h"

#include <string.h>

#define LETTERS_AND_DIGITS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

bool vercd_path_is_plain(const char *path)
{
    if (*path == '\0')
        return true;
    for (const char *part = path;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length)
            return false;
        part += length;
        if (*part == '\0')
            return true;
    }
}

char *vercd_path_join(const char *first, const char *second)
{
    return g_strconcat(first, *first && *second ? "/" : "", second, NULL);
}

static bool is_made_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static bool parse_options(VercdUrl *self, const char *text, GError **error)
{
    g_auto(GStrv) options = g_strsplit(text, "&", -1);
    bool is_s3 = g_str_equal(self->scheme, "s3");
    for (char **option = options; *option != NULL; option++) {
        const char *profile = g_str_has_prefix(*option, "profile=") ? strchr(*option, '=') + 1 : "";
        if (is_s3 && g_str_equal(*option, "unsigned"))
            self->is_unsigned = true;
        else if (is_s3 && *profile != '\0' && self->profile == NULL)
            self->profile = g_strdup(profile);
        else
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "%s; if the '?' is part of a name, end the URL with another '?'",
                              is_s3 ? "the options of an S3 URL are 'profile=NAME' and 'unsigned'"
                                    : "a WebHDFS URL takes no options");
    }
    return true;
}

static char *parse_name_node(const char *text, bool is_secure, GError **error)
{
    g_autofree char *url = g_strconcat("http://", text, NULL);
    g_autofree char *host = NULL;
    int port;
    if (!is_made_of(text, LETTERS_AND_DIGITS ".-_:[]") ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) || *host == '\0')
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "a NameNode is written as HOST:PORT, with its HTTP port");
    g_autofree char *lower = g_ascii_strdown(host, -1);
    if (port < 0)
        port = is_secure ? 9871 : 9870;
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", lower, port);
}

static bool parse_cluster(VercdUrl *self, const char *text, GError **error)
{
    const char *at = strrchr(text, '@');
    if (at != NULL) {
        self->user = g_strndup(text, at - text);
        if (!is_made_of(self->user, LETTERS_AND_DIGITS ".-_$"))
            return vercd_fail(error, VERCD_ERROR_INVALID,
                              "a WebHDFS URL may have a user name before '@', but no password");
        text = at + 1;
    }
    if (*text == '\0')
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the URL names no NameNode; write %s://HOST:PORT/PATH", self->scheme);
    g_auto(GStrv) nodes = g_strsplit(text, ",", -1);
    for (char **node = nodes; *node != NULL; node++) {
        char *canonical = parse_name_node(*node, g_str_equal(self->scheme, "swebhdfs"), error);
        if (canonical == NULL)
            return false;
        g_free(*node);
        *node = canonical;
    }
    self->authority = g_strjoinv(",", nodes);
    return true;
}

static bool parse_authority(VercdUrl *self, const char *text, GError **error)
{
    if (!g_str_equal(self->scheme, "s3"))
        return parse_cluster(self, text, error);
    if (!is_made_of(text, LETTERS_AND_DIGITS ".-_") || !vercd_path_is_plain(text))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "an S3 URL is s3://BUCKET/PREFIX; the endpoint and the keys come from "
                          "the AWS_* variables or from a profile");
    self->authority = g_strdup(text);
    return true;
}

/* The length of the scheme, if text starts with SCHEME://, or else 0. */
static size_t scheme_length(const char *text)
{
    size_t length = strspn(text, LETTERS_AND_DIGITS "+.-");
    return g_str_has_prefix(text + length, "://") ? length : 0;
}

VercdUrl *vercd_url_parse(const char *text, GError **error)
{
    g_autoptr(VercdUrl) self = g_new0(VercdUrl, 1);
    size_t length = scheme_length(text);
    self->scheme = g_ascii_strdown(text, (gssize)length);
    if (!g_strv_contains((const char *[]){"s3", "webhdfs", "swebhdfs", NULL}, self->scheme))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s:// is not supported; use a folder, s3://BUCKET/PREFIX, or for "
                               "HDFS webhdfs://HOST:PORT/PATH or swebhdfs://HOST:PORT/PATH",
                               self->scheme);

    g_autofree char *rest = g_strdup(text + length + strlen("://"));
    char *options = strrchr(rest, '?');
    if (options != NULL) {
        *options = '\0';
        if (!parse_options(self, options + 1, error))
            return NULL;
    }
    for (size_t end = strlen(rest); end > 0 && rest[end - 1] == '/'; end--)
        rest[end - 1] = '\0';
    char *slash = strchr(rest, '/');
    self->path = g_strdup(slash ? slash + 1 : "");
    if (slash != NULL)
        *slash = '\0';
    if (!parse_authority(self, rest, error))
        return NULL;
    if (!vercd_path_is_plain(self->path))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "the path '%s' has an empty, '.' or '..' part", self->path);
    return g_steal_pointer(&self);
}

void vercd_url_free(VercdUrl *self)
{
    g_free(self->scheme);
    g_free(self->user);
    g_free(self->authority);
    g_free(self->path);
    g_free(self->profile);
    g_free(self);
}

static char *format_url(const VercdUrl *self, const char *path)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s://%s%s%s%s%s", self->scheme, self->user ? self->user : "",
                    self->user ? "@" : "", self->authority, *path ? "/" : "", path);
    if (self->profile != NULL || self->is_unsigned || strchr(path, '?') != NULL)
        g_string_append_c(text, '?');
    if (self->profile != NULL)
        g_string_append_printf(text, "profile=%s%s", self->profile, self->is_unsigned ? "&" : "");
    if (self->is_unsigned)
        g_string_append(text, "unsigned");
    return g_string_free(text, FALSE);
}

static char *canonical_folder(const char *path)
{
    char *canonical = g_canonicalize_filename(path, NULL);
    /* POSIX, and so GLib, lets two leading slashes mean something else than one. Linux does not. */
    if (canonical[1] == '/')
        memmove(canonical, canonical + 1, strlen(canonical));
    return canonical;
}

char *vercd_store_canonical_url(const char *url, GError **error)
{
    if (*url == '\0')
        return vercd_fail_null(error, VERCD_ERROR_INVALID, "the store's path or URL is empty");
    if (scheme_length(url) == 0)
        return canonical_folder(url);
    if (g_ascii_strncasecmp(url, "file://", strlen("file://")) == 0) {
        const char *path = url + strlen("file://");
        if (*path != '/')
            return vercd_fail_null(error, VERCD_ERROR_INVALID,
                                   "a file URL has three slashes, as in file:///data/store");
        return canonical_folder(path);
    }
    g_autoptr(VercdUrl) parts = vercd_url_parse(url, error);
    return parts ? format_url(parts, parts->path) : NULL;
}

char *vercd_store_split_url(const char *url, char **key)
{
    if (*url == '/') {
        *key = g_strdup(url + 1);
        return g_strdup("/");
    }
    g_autoptr(VercdUrl) parts = vercd_url_parse(url, NULL);
    *key = g_strdup(parts ? parts->path : "");
    return parts ? format_url(parts, "") : g_strdup(url);
}

char *vercd_store_join_url(const char *url, const char *key)
{
    if (g_str_equal(url, "/"))
        return g_strconcat("/", key, NULL);
    g_autoptr(VercdUrl) parts = *url == '/' ? NULL : vercd_url_parse(url, NULL);
    if (parts == NULL)
        return vercd_path_join(url, key);
    g_autofree char *path = vercd_path_join(parts->path, key);
    return format_url(parts, path);
}

char *vercd_store_plain_url(VercdStore *self, const char *key)
{
    g_autoptr(VercdUrl) parts = vercd_url_parse(self->url, NULL);
    g_assert(parts != NULL);
    g_autofree char *path = vercd_path_join(parts->path, key);
    return g_strdup_printf("%s://%s%s%s", parts->scheme,
                           self->ops->server ? self->ops->server(self) : parts->authority,
                           *path ? "/" : "", path);
}

bool vercd_store_url_lies_in(const char *url, const char *other)
{
    g_autofree char *key = NULL, *root = vercd_store_split_url(url, &key);
    g_autofree char *folder = NULL, *other_root = vercd_store_split_url(other, &folder);
    size_t length = strlen(folder);
    return strcmp(root, other_root) == 0 && strncmp(key, folder, length) == 0 &&
           (length == 0 || key[length] == '\0' || key[length] == '/');
}
