#include "base/hash.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>
#include <sys/random.h>
#include <xxhash.h>
/* Where the library has it, this header swaps in versions that use the CPU's widest vectors. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

struct VercdHasher {
    EVP_MD_CTX *context;
};

VercdHasher *vercd_hasher_new(void)
{
    VercdHasher *self = g_new(VercdHasher, 1);
    self->context = EVP_MD_CTX_new();
    if (self->context == NULL || !EVP_DigestInit_ex2(self->context, EVP_sha256(), NULL))
        g_error("OpenSSL offers no SHA-256");
    return self;
}

void vercd_hasher_add(VercdHasher *self, const void *data, size_t size)
{
    EVP_DigestUpdate(self->context, data, size);
}

VercdHash vercd_hasher_finish(VercdHasher *self)
{
    VercdHash hash;
    EVP_DigestFinal_ex(self->context, hash.bytes, NULL);
    EVP_DigestInit_ex2(self->context, NULL, NULL);
    return hash;
}

void vercd_hasher_free(VercdHasher *self)
{
    EVP_MD_CTX_free(self->context);
    g_free(self);
}

VercdHash vercd_hash(const void *data, size_t size)
{
    g_autoptr(VercdHasher) hasher = vercd_hasher_new();
    vercd_hasher_add(hasher, data, size);
    return vercd_hasher_finish(hasher);
}

VercdHash vercd_hash_bytes(GBytes *data)
{
    return vercd_hash(g_bytes_get_data(data, NULL), g_bytes_get_size(data));
}

VercdHash vercd_hash_hmac(const void *key, size_t key_size, const void *data, size_t size)
{
    VercdHash hash;
    if (HMAC(EVP_sha256(), key, (int)key_size, data, size, hash.bytes, NULL) == NULL)
        g_error("OpenSSL offers no HMAC-SHA-256");
    return hash;
}

VercdHex vercd_hash_hex(VercdHash hash)
{
    return vercd_hex(hash.bytes, sizeof hash.bytes);
}

bool vercd_hash_equal(const VercdHash *a, const VercdHash *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static guint table_hash(gconstpointer key)
{
    guint value;
    memcpy(&value, key, sizeof value);
    return value;
}

static gboolean table_equal(gconstpointer a, gconstpointer b)
{
    return vercd_hash_equal(a, b);
}

GHashTable *vercd_hash_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(table_hash, table_equal, NULL, free_value);
}

uint64_t vercd_checksum(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

static const char DIGITS[] = "0123456789abcdef";

VercdHex vercd_hex(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    VercdHex hex = {0};
    g_assert(2 * size < sizeof hex.text);
    for (size_t i = 0; i < size; i++) {
        hex.text[2 * i] = DIGITS[bytes[i] >> 4];
        hex.text[2 * i + 1] = DIGITS[bytes[i] & 15];
    }
    return hex;
}

bool vercd_unhex(const char *text, void *out, size_t size)
{
    if (text == NULL || strspn(text, DIGITS) != 2 * size || text[2 * size] != '\0')
        return false;
    uint8_t *bytes = out;
    for (size_t i = 0; i < size; i++)
        bytes[i] = g_ascii_xdigit_value(text[2 * i]) * 16 + g_ascii_xdigit_value(text[2 * i + 1]);
    return true;
}

void vercd_random(void *out, size_t size)
{
    if (getentropy(out, size) != 0)
        g_error("the kernel gives no random bytes");
}

VercdHex vercd_random_hex(void)
{
    uint8_t bytes[16];
    vercd_random(bytes, sizeof bytes);
    return vercd_hex(bytes, sizeof bytes);
}
