#include "api/door.h"

#include "base/io.h"
#include "base/json.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>
#include <sys/stat.h>

#define SHORTEST_TOKEN 20
/* How long a client may take none of a reply that is waiting for it. */
#define STALL_MILLISECONDS 60000
#define BEARER "Bearer "

typedef struct addrinfo Address;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Address, freeaddrinfo)

static char *read_token(const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    vercd_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 && errno == ELOOP)
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is a symlink, whose target builds could read; copy the token "
                               "into its place",
                               path);
    if (fd < 0 || fstat(fd, &status) != 0)
        return vercd_fail_errno_null(error, "cannot read %s", path);
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s is open to other users; run 'chmod 600' on it, or delete it to "
                               "get a new token",
                               path);
    g_autoptr(GBytes) data = vercd_read_fd(fd, path, VERCD_KIB, error);
    if (data == NULL)
        return NULL;
    g_autofree char *text = vercd_text_of(data);
    const char *token = g_strstrip(g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text);
    size_t length = 0;
    while (g_ascii_isgraph(token[length]))
        length++;
    if (length < SHORTEST_TOKEN || token[length] != '\0')
        return vercd_fail_null(error, VERCD_ERROR_INVALID,
                               "%s must hold one word of at least %d ASCII characters; delete it "
                               "to get a new token",
                               path, SHORTEST_TOKEN);
    return g_strdup(token);
}

static char *ensure_token(const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL),
                    *fresh = g_strconcat(vercd_random_hex().text, "\n", NULL);
    struct stat status;
    if (lstat(path, &status) != 0 && (!vercd_make_folder(folder, 0700, error) ||
                                      !vercd_replace_file(path, fresh, strlen(fresh), error)))
        return NULL;
    return read_token(folder, name, error);
}

static bool ensure_tokens(const char *folder, GError **error)
{
    g_autofree char *writer = ensure_token(folder, "write", error);
    g_autofree char *reader = writer ? ensure_token(folder, "read", error) : NULL;
    return reader && (strcmp(reader, writer) != 0 ||
                      vercd_fail(error, VERCD_ERROR_INVALID,
                                 "the two tokens in %s are the same; delete one", folder));
}

/* Digests are compared, so that the time tells neither the token's content nor its length. */
static bool is_token(const char *given, const char *token)
{
    if (token == NULL)
        return false;
    VercdHash a = vercd_hash(given, strlen(given)), b = vercd_hash(token, strlen(token));
    return CRYPTO_memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

VercdRights vercd_door_rights(const VercdDoor *self, const char *authorization)
{
    if (authorization == NULL || g_ascii_strncasecmp(authorization, BEARER, strlen(BEARER)) != 0)
        return VERCD_RIGHTS_NONE;
    g_autofree char *given = g_strstrip(g_strdup(authorization + strlen(BEARER)));
    if (self->token_folder == NULL)
        return is_token(given, self->page_token.text) ? VERCD_RIGHTS_READ : VERCD_RIGHTS_NONE;
    g_autofree char *reader = read_token(self->token_folder, "read", NULL),
                    *writer = read_token(self->token_folder, "write", NULL);
    return is_token(given, reader)   ? VERCD_RIGHTS_READ
           : is_token(given, writer) ? VERCD_RIGHTS_WRITE
                                     : VERCD_RIGHTS_NONE;
}

/* The host of HOST[:PORT], without an IPv6 address's brackets. *port gets the rest, or NULL. */
static char *split_host(const char *text, const char **port)
{
    const char *colon = strrchr(text, ':');
    *port = colon && !strchr(colon, ']') ? colon + 1 : NULL;
    size_t length = *port ? (size_t)(colon - text) : strlen(text);
    return text[0] == '[' && length >= 2 && text[length - 1] == ']'
               ? g_strndup(text + 1, length - 2)
               : g_strndup(text, length);
}

static bool is_loopback(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    return g_ascii_strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &four) == 1 &&
            ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six));
}

bool vercd_door_check_site(const VercdDoor *self, const char *host, const char *origin,
                           GError **error)
{
    /* Any site can point its own name at this address. With TLS, the certificate gives that away.
     * The port may be a tunnel's. */
    g_autofree char *name = split_host(host ? host : "", &(const char *){NULL});
    if (self->certificate == NULL && !is_loopback(name))
        return vercd_fail(error, VERCD_ERROR_DENIED,
                          "the Host header must name localhost or a loopback address; use %s",
                          self->url);
    g_autofree char *own = g_strconcat(self->certificate ? "https://" : "http://", host, NULL);
    return origin == NULL || g_ascii_strcasecmp(origin, own) == 0 ||
           vercd_fail(error, VERCD_ERROR_DENIED, "pages of other sites may not use this API");
}

static Address *resolve(const char *text, char **host, GError **error)
{
    const char *port = text;
    *host = text[strspn(text, "0123456789")] ? split_host(text, &port) : g_strdup("");
    if (port == NULL || !g_ascii_string_to_unsigned(port, 10, 0, G_MAXUINT16, NULL, NULL) ||
        (strchr(*host, ':') && text[0] != '[') || strchr(*host, '/'))
        return vercd_fail_null(error, VERCD_ERROR_USAGE,
                               "'%s' is not an address to listen on; give PORT or HOST:PORT, as in "
                               "8470, 0.0.0.0:8470 or [::1]:8470",
                               text);
    if (**host == '\0') {
        g_free(*host);
        *host = g_strdup("127.0.0.1");
    }
    Address *found = NULL;
    int status = getaddrinfo(
        *host, port, &(Address){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, &found);
    return status == 0 ? found
                       : vercd_fail_null(error, VERCD_ERROR_USAGE, "cannot listen on %s: %s", text,
                                         gai_strerror(status));
}

/* Connections inherit the options. */
static bool bind_socket(VercdDoor *self, const Address *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV];
    self->socket = fd;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(fd, SOL_TCP, TCP_USER_TIMEOUT, &(int){STALL_MILLISECONDS}, sizeof(int)) != 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV))
        return false;
    self->port = (unsigned)g_ascii_strtoull(port, NULL, 10);
    return true;
}

static bool start_listening(VercdDoor *self, const char *text, GError **error)
{
    g_autofree char *host = NULL;
    g_autoptr(Address) address = resolve(text, &host, error);
    if (address == NULL)
        return false;
    char numeric[NI_MAXHOST] = "";
    getnameinfo(address->ai_addr, address->ai_addrlen, numeric, sizeof numeric, NULL, 0,
                NI_NUMERICHOST);
    if (self->certificate == NULL && !is_loopback(numeric))
        return vercd_fail(error, VERCD_ERROR_USAGE,
                          "other machines can reach %s, and tokens must not travel in the clear; "
                          "give --tls-cert and --tls-key, or just a port to listen on loopback",
                          text);
    if (!bind_socket(self, address))
        return vercd_fail_errno(error, "cannot listen on %s", text);
    const char *shown = self->certificate ? host : numeric;
    self->url = g_strdup_printf(strchr(shown, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
                                self->certificate ? "https" : "http", shown, self->port);
    return true;
}

static bool read_tls(VercdDoor *self, const VercdListen *wanted, GError **error)
{
    if ((wanted->certificate == NULL) != (wanted->key == NULL))
        return vercd_fail(error, VERCD_ERROR_USAGE, "give both --tls-cert and --tls-key");
    if (wanted->key == NULL)
        return true;
    g_autofree char *certificate = vercd_path_expand_home(wanted->certificate),
                    *key = vercd_path_expand_home(wanted->key);
    self->certificate = vercd_read_file(certificate, VERCD_MIB, error);
    self->key = self->certificate ? vercd_read_file(key, VERCD_MIB, error) : NULL;
    return self->key != NULL;
}

VercdDoor *vercd_door_open(const VercdSettings *settings, const VercdListen *wanted, GError **error)
{
    g_autoptr(VercdDoor) self = g_new(VercdDoor, 1);
    *self = (VercdDoor){.socket = -1, .page_token = vercd_random_hex()};
    if (!wanted->is_for_page)
        self->token_folder = g_build_filename(settings->config_folder, "tokens", NULL);
    return read_tls(self, wanted, error) && start_listening(self, wanted->address, error) &&
                   (wanted->is_for_page || ensure_tokens(self->token_folder, error))
               ? g_steal_pointer(&self)
               : NULL;
}

void vercd_door_free(VercdDoor *self)
{
    vercd_close(&self->socket);
    g_free(self->url);
    g_clear_pointer(&self->certificate, g_bytes_unref);
    g_clear_pointer(&self->key, g_bytes_unref);
    g_free(self->token_folder);
    g_free(self);
}
