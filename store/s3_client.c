#include "store/s3_client.h"

#include "base/json.h"
#include "base/sync.h"
#include "base/text.h"
#include "store/aws_profile.h"
#include "store/backend.h"
#include "store/s3_sign.h"

#include <string.h>

#define HOST_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "-"

typedef struct {
    char text[64];
} Region;

struct VercdS3Client {
    char *bucket;
    char *scheme, *host, *path; /* of a custom endpoint; host is NULL for AWS itself */
    bool has_bucket_in_host;
    VercdKeyring *keyring; /* NULL for unsigned access */
    VercdHttp *http;
    VercdHealth health;
    pthread_mutex_t lock;
    Region region; /* lock */
};

/* A variable beats the profile, as with the AWS CLI, unless the URL itself names the profile. */
static const char *find_setting(const VercdUrl *url, const VercdProfile *profile,
                                const char *const *variables, const char *const *keys)
{
    const char *from_variable = NULL, *from_profile = NULL;
    for (; from_variable == NULL && *variables != NULL; variables++)
        from_variable = vercd_variable(*variables);
    for (; from_profile == NULL && *keys != NULL; keys++)
        from_profile = vercd_profile_get(profile, *keys);
    return from_variable == NULL || (url->profile && from_profile) ? from_profile : from_variable;
}

/* A region becomes part of a host name, and servers may name one. */
static bool parse_region(const char *text, Region *region)
{
    return *text != '\0' && text[strspn(text, HOST_CHARACTERS G_CSET_A_2_Z "_")] == '\0' &&
           g_strlcpy(region->text, text, sizeof region->text) < sizeof region->text;
}

static bool set_endpoint(VercdS3Client *self, const char *text, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
    if (uri == NULL || !g_strv_contains(VERCD_KEYS("http", "https"), g_uri_get_scheme(uri)) ||
        g_uri_get_host(uri) == NULL || *g_uri_get_host(uri) == '\0' || g_uri_get_userinfo(uri) ||
        g_uri_get_query(uri) || g_uri_get_fragment(uri))
        return vercd_fail(error, VERCD_ERROR_INVALID,
                          "the S3 endpoint (AWS_ENDPOINT_URL, or the profile's endpoint_url) must "
                          "look like https://HOST:PORT");
    const char *host = strstr(text, "://") + strlen("://");
    self->scheme = g_strdup(g_uri_get_scheme(uri));
    self->host = g_strndup(host, strcspn(host, "/"));
    self->path = g_strdup(g_uri_get_path(uri));
    if (g_str_has_suffix(self->path, "/"))
        self->path[strlen(self->path) - 1] = '\0';
    return true;
}

static bool configure(VercdS3Client *self, const VercdUrl *url, GError **error)
{
    g_autoptr(VercdProfile) profile = vercd_profile_load(url->profile, error);
    if (profile == NULL)
        return false;
    const char *region = find_setting(url, profile, VERCD_KEYS("AWS_REGION", "AWS_DEFAULT_REGION"),
                                      VERCD_KEYS("region"));
    if (!parse_region(region ? region : "us-east-1", &self->region))
        return vercd_fail(error, VERCD_ERROR_INVALID, "'%s' is not an AWS region", region);
    const char *endpoint =
        find_setting(url, profile, VERCD_KEYS("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
                     VERCD_KEYS("s3.endpoint_url", "endpoint_url"));
    if (endpoint != NULL && !set_endpoint(self, endpoint, error))
        return false;
    const char *style = vercd_profile_get(profile, "s3.addressing_style");
    self->has_bucket_in_host =
        self->bucket[strspn(self->bucket, HOST_CHARACTERS)] == '\0' &&
        (endpoint ? g_strcmp0(style, "virtual") == 0 : g_strcmp0(style, "path") != 0);

    bool is_unsigned = url->is_unsigned;
    const char *setting = vercd_variable("VERCD_S3_UNSIGNED");
    if (!is_unsigned && !url->profile && setting &&
        !vercd_parse_bool(setting, &is_unsigned, error)) {
        g_prefix_error(error, "VERCD_S3_UNSIGNED: ");
        return false;
    }
    self->keyring = is_unsigned ? NULL : vercd_keyring_new(url->profile);
    self->http = vercd_http_new(
        find_setting(url, profile, VERCD_KEYS("AWS_CA_BUNDLE"), VERCD_KEYS("ca_bundle")),
        "AWS_CA_BUNDLE");
    return true;
}

VercdS3Client *vercd_s3_client_new(const VercdUrl *url, const _Atomic bool *closed, GError **error)
{
    VercdS3Client *self = g_new(VercdS3Client, 1);
    *self = (VercdS3Client){.bucket = g_strdup(url->authority),
                            .health.closed = closed,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!configure(self, url, error))
        g_clear_pointer(&self, vercd_s3_client_free);
    return self;
}

void vercd_s3_client_free(VercdS3Client *self)
{
    g_clear_pointer(&self->keyring, vercd_keyring_free);
    g_clear_pointer(&self->http, vercd_http_free);
    g_free(self->bucket);
    g_free(self->scheme);
    g_free(self->host);
    g_free(self->path);
    g_free(self);
}

VercdHealth *vercd_s3_client_health(VercdS3Client *self)
{
    return &self->health;
}

void vercd_s3_call_clear(VercdS3Call *call)
{
    vercd_reply_clear(&call->reply);
    g_clear_pointer(&call->document, vercd_xml_free);
}

static const char *error_code(const VercdS3Call *call)
{
    return vercd_xml_is(call->document, "Error") ? vercd_xml_text(call->document, "Code") : "";
}

bool vercd_s3_call_failed_with(const VercdS3Call *call, const char *code)
{
    return g_str_equal(error_code(call), code);
}

static Region current_region(VercdS3Client *self)
{
    VERCD_LOCK(&self->lock);
    return self->region;
}

/* Moves to the region that the reply names, if that is not the one that was tried. */
static bool follow_region(VercdS3Client *self, const VercdS3Call *call, const Region *tried)
{
    const char *named = vercd_reply_header(&call->reply, "x-amz-bucket-region");
    Region region;
    if ((call->reply.status / 100 != 3 && call->reply.status != 400) ||
        !parse_region(named ? named : vercd_xml_text(call->document, "Region"), &region) ||
        g_str_equal(region.text, tried->text))
        return false;
    VERCD_LOCK(&self->lock);
    self->region = region;
    return true;
}

static char *host_for(const VercdS3Client *self, const char *region)
{
    g_autofree char *amazon = g_strdup_printf("s3.%s.amazonaws.com%s", region,
                                              g_str_has_prefix(region, "cn-") ? ".cn" : "");
    const char *host = self->host ? self->host : amazon;
    return self->has_bucket_in_host ? g_strjoin(".", self->bucket, host, NULL) : g_strdup(host);
}

static char *path_for(const VercdS3Client *self, const char *key)
{
    GString *path = g_string_new(self->path);
    if (!self->has_bucket_in_host)
        g_string_append_printf(path, "/%s", self->bucket);
    if (key != NULL || self->has_bucket_in_host)
        g_string_append_c(path, '/');
    vercd_http_escape(path, key ? key : "", "/");
    return g_string_free(path, FALSE);
}

static bool exchange(VercdS3Client *self, VercdS3Call *call, const VercdKeys *keys,
                     const char *region, VercdRetry *retry, GError **error)
{
    g_autofree char *host = host_for(self, region);
    g_autofree char *path = path_for(self, call->key);
    g_autofree char *url = g_strconcat(self->scheme ? self->scheme : "https", "://", host, path,
                                       call->query ? "?" : "", call->query, NULL);
    g_autoptr(GPtrArray) headers = g_ptr_array_new_null_terminated(8, g_free, TRUE);
    g_ptr_array_add(headers, g_strconcat("host: ", host, NULL));
    for (const char *const *header = call->headers; *header != NULL; header++)
        g_ptr_array_add(headers, g_strdup(*header));
    if (keys != NULL) {
        double start = vercd_now();
        VercdHex hash =
            vercd_hash_hex(call->body ? vercd_hash_bytes(call->body) : vercd_hash("", 0));
        vercd_retry_excuse(retry, vercd_now() - start);
        VercdSigning signing = {call->method, path,   call->query ? call->query : "",
                                hash.text,    region, (int64_t)vercd_wall_time()};
        vercd_s3_sign(&signing, keys, headers);
    }
    VercdRequest request = {.method = call->method,
                            .url = url,
                            .headers = (const char *const *)headers->pdata,
                            .size = call->body ? g_bytes_get_size(call->body) : 0,
                            .source = vercd_source_of_bytes,
                            .source_data = call->body,
                            .download = call->download,
                            .accept = call->accept,
                            .accept_data = call->accept_data};
    vercd_s3_call_clear(call);
    if (!vercd_http_send(self->http, &request, retry, &call->reply, error))
        return false;
    call->document = vercd_xml_parse(call->reply.body->str, call->reply.body->len);
    const char *body = call->reply.body->str;
    if (call->document == NULL && !vercd_reply_is_ok(&call->reply) &&
        (g_str_has_prefix(body, "<?xml") || g_str_has_prefix(body, "<Error>")))
        return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "HTTP %ld came with a broken document",
                          call->reply.status);
    return true;
}

static bool is_success(const VercdS3Call *call)
{
    if (!vercd_reply_is_ok(&call->reply))
        return false;
    if (call->result != NULL)
        return vercd_xml_is(call->document, call->result);
    /* Anything on the way can say 200, but only the store gives what it took an ETag. */
    if (g_str_equal(call->method, "PUT") && vercd_reply_header(&call->reply, "etag") == NULL)
        return false;
    return g_str_equal(call->method, "GET") ? vercd_reply_header(&call->reply, "etag") != NULL
                                            : call->reply.body->len == 0;
}

static bool are_keys_stale(const VercdS3Call *call)
{
    return g_strv_contains(VERCD_KEYS("ExpiredToken", "TokenRefreshRequired", "InvalidToken",
                                      "InvalidTokenId", "InvalidAccessKeyId",
                                      "SignatureDoesNotMatch"),
                           error_code(call));
}

static bool is_passing(const VercdS3Call *call)
{
    long status = call->reply.status;
    return (status >= 500 && status != 501) || status == 408 || status == 409 || status == 429 ||
           vercd_reply_is_ok(&call->reply) ||
           g_strv_contains(VERCD_KEYS("RequestTimeout", "SlowDown", "IncompleteBody", "BadDigest",
                                      "XAmzContentSHA256Mismatch"),
                           error_code(call));
}

static char *quote_reply(const VercdS3Call *call, const VercdKeys *keys)
{
    if (*error_code(call) == '\0')
        return g_strdup_printf("the server answered HTTP %ld, and not as S3 does",
                               call->reply.status);
    g_autofree char *text =
        g_strdup_printf("S3 answered %ld %s (%s)", call->reply.status, error_code(call),
                        vercd_xml_text(call->document, "Message"));
    return vercd_quote_server(text, keys ? keys->token : NULL);
}

static bool explain_denial(const VercdS3Call *call, const VercdKeys *keys, const char *answer,
                           GError **error)
{
    if (vercd_s3_call_failed_with(call, "RequestTimeTooSkewed"))
        return vercd_fail(error, VERCD_ERROR_DENIED, "%s; set this machine's clock, which says %s",
                          answer, vercd_format_time((int64_t)vercd_wall_time()).text);
    if (vercd_s3_call_failed_with(call, "InvalidObjectState"))
        return vercd_fail(error, VERCD_ERROR_DENIED, "%s; restore it from the archive", answer);
    if (keys == NULL)
        return vercd_fail(error, VERCD_ERROR_DENIED,
                          "%s; the request was unsigned, and the bucket wants credentials for it",
                          answer);
    if (are_keys_stale(call))
        return vercd_fail(error, VERCD_ERROR_DENIED,
                          "%s; the keys from %s are wrong or have expired, so replace them", answer,
                          keys->origin);
    const char *needed = g_str_equal(call->method, "GET")      ? "s3:GetObject and s3:ListBucket"
                         : g_str_equal(call->method, "DELETE") ? "s3:DeleteObject"
                                                               : "s3:PutObject";
    return vercd_fail(error, VERCD_ERROR_DENIED, "%s; check that the keys from %s are allowed %s",
                      answer, keys->origin, needed);
}

static bool explain(const VercdS3Client *self, const VercdS3Call *call, const VercdKeys *keys,
                    GError **error)
{
    long status = call->reply.status;
    g_autofree char *answer = quote_reply(call, keys);
    if (status == 404 && vercd_s3_call_failed_with(call, "NoSuchKey") && call->key && !call->body)
        return vercd_fail_absent(error);
    if (vercd_s3_call_failed_with(call, "NoSuchBucket"))
        return vercd_fail(
            error, VERCD_ERROR_INVALID,
            "%s has no bucket '%s'; create it, or check the name and AWS_ENDPOINT_URL",
            self->host ? self->host : "AWS", self->bucket);
    if (status == 401 || status == 403 || are_keys_stale(call))
        return explain_denial(call, keys, answer, error);
    if (status == 507 || strstr(error_code(call), "QuotaExceeded") != NULL)
        return vercd_fail(error, VERCD_ERROR_NO_SPACE, "%s", answer);
    if (is_passing(call))
        return vercd_fail(error, VERCD_ERROR_UNAVAILABLE, "%s", answer);
    return vercd_fail(
        error, status == 501 ? VERCD_ERROR_UNSUPPORTED : VERCD_ERROR_FAILED, "%s%s", answer,
        *error_code(call) && status / 100 != 3 ? "" : "; check the endpoint and the region");
}

static bool fetch_keys(VercdS3Client *self, const VercdKeys *refused, const VercdRetry *retry,
                       VercdKeys **keys, GError **error)
{
    if (self->keyring != NULL)
        *keys =
            vercd_keyring_get(self->keyring, refused, MAX(vercd_retry_time_left(retry), 1), error);
    return self->keyring == NULL || *keys != NULL;
}

bool vercd_s3_attempt(VercdS3Client *self, VercdS3Call *call, VercdRetry *retry, GError **error)
{
    g_autoptr(VercdKeys) keys = NULL;
    vercd_s3_call_clear(call);
    if (!fetch_keys(self, NULL, retry, &keys, error))
        return false;
    for (bool has_moved = false, has_renewed = false;;) {
        Region region = current_region(self);
        if (!exchange(self, call, keys, region.text, retry, error))
            return false;
        if (is_success(call))
            return true;
        if (!has_moved && follow_region(self, call, &region)) {
            has_moved = true;
            continue;
        }
        if (has_renewed || !are_keys_stale(call))
            return explain(self, call, keys, error);
        has_renewed = true;
        g_autoptr(VercdKeys) refused = g_steal_pointer(&keys);
        if (!fetch_keys(self, refused, retry, &keys, error))
            return false;
        if (keys == refused)
            return explain(self, call, keys, error);
    }
}

typedef struct {
    VercdS3Client *client;
    VercdS3Call *call;
} Sending;

static bool attempt_sending(VercdRetry *retry, void *data, GError **error)
{
    const Sending *sending = data;
    return vercd_s3_attempt(sending->client, sending->call, retry, error);
}

bool vercd_s3_send(VercdS3Client *self, VercdS3Call *call, GError **error)
{
    return vercd_retry(&self->health, attempt_sending, &(Sending){self, call}, error);
}

void vercd_s3_send_cleanup(VercdS3Client *self, VercdS3Call *call)
{
    vercd_retry_cleanup(&self->health, attempt_sending, &(Sending){self, call});
}
