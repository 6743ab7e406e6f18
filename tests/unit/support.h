/* What the unit tests share. */
#pragma once
#include "base/error.h"

#include <string.h>

/* A new folder that is removed with its variable: g_autoptr(Scratch) folder = scratch_new(). */
typedef char Scratch;
Scratch *scratch_new(void);
void scratch_free(Scratch *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Writes folder/name, making the folders on the way. */
void write_file(const char *folder, const char *name, const void *data, size_t size);
void write_text(const char *folder, const char *name, const char *text);
GBytes *text_bytes(const char *text);
/* The same bytes for the same seed. */
GBytes *random_bytes(size_t size, guint32 seed);

#define assert_contains(text, part) \
    do { \
        if (strstr((text), (part)) == NULL) \
            g_error("'%s' is not in: %s", (part), (text)); \
    } while (0)

/* Checks the code and a part of the message, and clears the error. */
#define assert_failure(error, code, part) \
    do { \
        g_assert_error((error), VERCD_ERROR, (code)); \
        assert_contains((error)->message, (part)); \
        g_clear_error(&(error)); \
    } while (0)
