/* base/text.h: sizes, durations and times as people write them, and text made safe to show. */
#pragma once
#include "base/error.h"

#include <stdint.h>

/* Short text, returned by value so that it needs no freeing. */
typedef struct {
    char text[48];
} VercdLabel;

/* "512", "10M", "1.5 GiB": K, M, G and T are powers of 1024, with or without "i" and "B". */
bool vercd_parse_size(const char *text, uint64_t *bytes, GError **error);
/* "90" (seconds), "0.5s", "20m", "1h30m", "2d". */
bool vercd_parse_duration(const char *text, double *seconds, GError **error);
/* true, yes, on, 1 and their opposites, in any letter case. */
bool vercd_parse_bool(const char *text, bool *value, GError **error);

VercdLabel vercd_format_size(uint64_t bytes);
VercdLabel vercd_format_duration(double seconds);
/* Seconds since 1970 as ISO 8601, in UTC. */
VercdLabel vercd_format_time(int64_t seconds);
/* "1 file", "2 files". */
VercdLabel vercd_format_count(uint64_t count, const char *noun);

/* A copy of data up to its first NUL. */
char *vercd_text_of(GBytes *data);
#define VERCD_LAST_LINES_LIMIT 4096
/* The last dozen lines of a log, within that many bytes, as valid UTF-8. NULL if it is empty. */
char *vercd_last_lines(GBytes *log);
/* Valid UTF-8 in which control characters, but for newline and tab, are written as \xNN. */
char *vercd_printable(const char *text);

/* Orders the strings of a GPtrArray as bytes. */
int vercd_compare_strings(gconstpointer a, gconstpointer b);
