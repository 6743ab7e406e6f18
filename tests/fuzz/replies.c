#include "tests/fuzz/replies.h"

#include "store/store.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define GET_LIMIT 64

CURLcode __wrap_curl_easy_setopt(CURL *easy, CURLoption option, ...);
CURLcode __wrap_curl_easy_getinfo(CURL *easy, CURLINFO info, ...);
CURLMcode __wrap_curl_multi_perform(CURLM *multi, int *count);
CURLMsg *__wrap_curl_multi_info_read(CURLM *multi, int *count);
double __wrap_vercd_now(void);
void __wrap_vercd_sleep(double seconds);

static struct {
    VercdStore *store;
    GPtrArray *parts;
    guint used;
    double now;
    curl_write_callback on_header, on_body;
    void *transfer;
    long status;
    CURLMsg outcome;
} server;

double __wrap_vercd_now(void)
{
    return server.now += 0.001;
}

void __wrap_vercd_sleep(double seconds)
{
    server.now += seconds;
}

CURLcode __wrap_curl_easy_setopt(CURL *easy, CURLoption option, ...)
{
    va_list arguments;
    va_start(arguments, option);
    if (option == CURLOPT_HEADERFUNCTION)
        server.on_header = va_arg(arguments, curl_write_callback);
    if (option == CURLOPT_WRITEFUNCTION)
        server.on_body = va_arg(arguments, curl_write_callback);
    if (option == CURLOPT_WRITEDATA)
        server.transfer = va_arg(arguments, void *);
    va_end(arguments);
    return CURLE_OK;
}

CURLcode __wrap_curl_easy_getinfo(CURL *easy, CURLINFO info, ...)
{
    g_assert_cmpint(info, ==, CURLINFO_RESPONSE_CODE);
    va_list arguments;
    va_start(arguments, info);
    *va_arg(arguments, long *) = server.status;
    va_end(arguments);
    return CURLE_OK;
}

static bool deliver(curl_write_callback callback, const char *data, size_t size)
{
    g_autofree char *copy = g_memdup2(data, size);
    return size == 0 || callback(copy, 1, size, server.transfer) == size;
}

/* A reply is its status, its headers, an empty line and its body. A '!' at its end cuts it off. */
static CURLcode answer(GBytes *reply)
{
    gsize size = 0;
    const char *at = g_bytes_get_data(reply, &size);
    if (size == 0)
        return CURLE_COULDNT_CONNECT;
    bool is_cut = at[size - 1] == '!';
    const char *end = at + size - is_cut;
    g_autofree char *status = g_strndup(at, MIN(size, 3));
    server.status = (long)g_ascii_strtoull(status, NULL, 10);
    deliver(server.on_header, "HTTP/1.1\r\n", strlen("HTTP/1.1\r\n"));
    for (size_t length = 0; at < end && length != 1; at += length) {
        const char *newline = memchr(at, '\n', end - at);
        length = newline ? newline + 1 - at : end - at;
        deliver(server.on_header, at, length);
    }
    size_t half = (end - at) / 2;
    if (!deliver(server.on_body, at, half) || !deliver(server.on_body, at + half, end - at - half))
        return CURLE_WRITE_ERROR;
    return is_cut ? CURLE_RECV_ERROR : CURLE_OK;
}

CURLMcode __wrap_curl_multi_perform(CURLM *multi, int *count)
{
    server.outcome.data.result = CURLE_COULDNT_CONNECT;
    if (server.used < server.parts->len)
        server.outcome.data.result = answer(server.parts->pdata[server.used++]);
    else
        vercd_store_interrupt(server.store);
    return CURLM_OK;
}

CURLMsg *__wrap_curl_multi_info_read(CURLM *multi, int *count)
{
    return &server.outcome;
}

static bool check_item(const VercdStoreItem *item, void *data, GError **error)
{
    g_assert_true(g_str_has_prefix(item->key, "log"));
    for (const char *at = item->tag; *at; at++)
        g_assert_true(g_ascii_isgraph(*at));
    return true;
}

/* What would be sent is never looked at. */
static bool supply_anything(VercdRange range, void *out, void *data, GError **error)
{
    return true;
}

static bool call(VercdStore *store, uint8_t letter, GError **error)
{
    g_autoptr(GBytes) value = NULL;
    char out[5];
    switch (letter) {
    case 'c':
        value = g_bytes_new_static("value", 5);
        return vercd_store_create(store, "log/key", value, error);
    case 'u':
        return vercd_store_upload(store, "log/key", (16 << 20) + 1, supply_anything, NULL, error);
    case 'g':
        value = vercd_store_get(store, "log/key", GET_LIMIT, error);
        g_assert_true(value == NULL || g_bytes_get_size(value) <= GET_LIMIT);
        return value != NULL;
    case 'r':
    case 't':
        return vercd_store_read(store, "log/key", letter == 't' ? "7-9-1000" : NULL,
                                (VercdRange){2, sizeof out}, out, error);
    case 's':
        return vercd_store_stat(store, "log/key", check_item, NULL, error);
    case 'd':
        return vercd_store_remove(store, "log/key", error);
    default:
        return vercd_store_list(store, "log", check_item, NULL, error);
    }
}

void fuzz_store(const char *url, const uint8_t *data, size_t size)
{
    if (size == 0)
        return;
    g_autoptr(GPtrArray) parts = split_input(data, size);
    g_autoptr(VercdStore) store = vercd_store_open(url, NULL);
    server = (typeof(server)){store, parts, .used = 1, .now = 1};
    GError *error = NULL;
    bool succeeded = call(store, data[0], &error);
    /* A write or a listing must never make something look absent. */
    if (vercd_error_is(error, VERCD_ERROR_NOT_FOUND))
        g_assert_true(data[0] != 'c' && data[0] != 'u' && data[0] != 'l');
    if (error != NULL && memmem(data, size, SECRET, strlen(SECRET)) == NULL)
        g_assert_null(strstr(error->message, SECRET));
    check_outcome(succeeded, &error);
}
