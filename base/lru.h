/* base/lru.h: values kept in memory by SHA-256, up to a total cost. Thread-safe. Values are
 * made with g_atomic_rc_box_new. */
#pragma once
#include "base/hash.h"

typedef struct VercdLru VercdLru;

VercdLru *vercd_lru_new(size_t budget, GDestroyNotify release);
void vercd_lru_free(VercdLru *self);
/* A new reference, or NULL. */
void *vercd_lru_get(VercdLru *self, const VercdHash *key);
/* Takes a reference of its own, unless key is already there. */
void vercd_lru_put(VercdLru *self, const VercdHash *key, void *value, size_t cost);
