#include "store/s3_sign.h"

#include "base/hash.h"

#include <string.h>
#include <time.h>

/* By name alone: as whole lines, "a-b: 1" would come before "a: 1". */
static int compare_headers(gconstpointer a, gconstpointer b)
{
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    size_t first_length = strcspn(first, ":"), second_length = strcspn(second, ":");
    int order = memcmp(first, second, MIN(first_length, second_length));
    return order ? order : (int)first_length - (int)second_length;
}

static VercdHex sign_text(const char *secret, const char *scope, const char *text)
{
    g_autofree char *seed = g_strconcat("AWS4", secret, NULL);
    g_auto(GStrv) parts = g_strsplit(scope, "/", -1);
    VercdHash key = vercd_hash_hmac(seed, strlen(seed), parts[0], strlen(parts[0]));
    for (char **part = parts + 1; *part != NULL; part++)
        key = vercd_hash_hmac(key.bytes, sizeof key.bytes, *part, strlen(*part));
    return vercd_hash_hex(vercd_hash_hmac(key.bytes, sizeof key.bytes, text, strlen(text)));
}

void vercd_s3_sign(const VercdSigning *signing, const VercdKeys *keys, GPtrArray *headers)
{
    char stamp[32];
    struct tm parts;
    (void)strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ",
                   gmtime_r(&(time_t){signing->time}, &parts));
    g_ptr_array_add(headers, g_strconcat("x-amz-date: ", stamp, NULL));
    g_ptr_array_add(headers, g_strconcat("x-amz-content-sha256: ", signing->body_hash, NULL));
    if (keys->token != NULL)
        g_ptr_array_add(headers, g_strconcat("x-amz-security-token: ", keys->token, NULL));
    g_ptr_array_sort(headers, compare_headers);

    g_autoptr(GString) request = g_string_new(NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    g_string_printf(request, "%s\n%s\n%s\n", signing->method, signing->path, signing->query);
    for (guint i = 0; i < headers->len; i++) {
        const char *line = headers->pdata[i];
        int length = (int)strcspn(line, ":");
        g_string_append_printf(request, "%.*s:%s\n", length, line, line + length + strlen(": "));
        g_string_append_printf(names, "%s%.*s", i ? ";" : "", length, line);
    }
    g_string_append_printf(request, "\n%s\n%s", names->str, signing->body_hash);

    g_autofree char *scope = g_strdup_printf("%.8s/%s/s3/aws4_request", stamp, signing->region);
    g_autofree char *text =
        g_strdup_printf("AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope,
                        vercd_hash_hex(vercd_hash(request->str, request->len)).text);
    g_ptr_array_add(headers, g_strdup_printf("authorization: AWS4-HMAC-SHA256 Credential=%s/%s, "
                                             "SignedHeaders=%s, Signature=%s",
                                             keys->id, scope, names->str,
                                             sign_text(keys->secret, scope, text).text));
}
