/* base/hash.h: SHA-256 for identity, XXH3 for catching damage, and random ids. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint8_t bytes[32];
} VercdHash;

/* Hex text of up to 32 bytes, returned by value so that it needs no freeing. */
typedef struct {
    char text[65];
} VercdHex;

typedef struct VercdHasher VercdHasher;

VercdHasher *vercd_hasher_new(void);
void vercd_hasher_add(VercdHasher *self, const void *data, size_t size);
/* Returns the SHA-256 of all that was added, and starts again. */
VercdHash vercd_hasher_finish(VercdHasher *self);
void vercd_hasher_free(VercdHasher *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdHasher, vercd_hasher_free)

VercdHash vercd_hash(const void *data, size_t size);
VercdHash vercd_hash_bytes(GBytes *data);
VercdHash vercd_hash_hmac(const void *key, size_t key_size, const void *data, size_t size);
VercdHex vercd_hash_hex(VercdHash hash);
bool vercd_hash_equal(const VercdHash *a, const VercdHash *b);
/* A table whose keys are borrowed VercdHash pointers. */
GHashTable *vercd_hash_table_new(GDestroyNotify free_value);

uint64_t vercd_checksum(const void *data, size_t size, uint64_t seed);

VercdHex vercd_hex(const void *data, size_t size);
/* Accepts exactly 2 * size lower-case digits. text may be NULL. */
bool vercd_unhex(const char *text, void *out, size_t size);

void vercd_random(void *out, size_t size);
/* 128 random bits as 32 digits. */
VercdHex vercd_random_hex(void);
