/* split/value.h: numbers, times and words, as tables spell them. */
#pragma once
#include "base/error.h"

#include <stdint.h>

/* What a table has shown of its decimal mark. "1,234" is a doubt, which other cells may settle. */
typedef struct {
    char mark;     /* '.' or ',' if the user said so */
    unsigned line; /* of the cells being read */
    struct {
        bool seen;
        unsigned doubt_line; /* or 0 */
        char doubt[16];
    } point, comma;
} VercdDecimals;

/* False if text is no finite number. A small number is one that cannot run to thousands. */
bool vercd_number_read(VercdDecimals *decimals, const char *text, bool is_small, double *value);
/* Fails if a doubt is left once all of file has been read. */
bool vercd_decimals_settle(const VercdDecimals *self, const char *file, bool has_semicolons,
                           GError **error);

#define VERCD_DAY_SECONDS 86400
#define VERCD_DAY_MISSING 1

typedef struct {
    /* Since 1970; with no zone, as if in UTC. If unknown_day is set, since that day's midnight. */
    double seconds;
    /* 0, VERCD_DAY_MISSING, or a number that stands for a date such as 01/02/2024, which has two
     * readings. */
    uint32_t unknown_day;
    bool is_whole_day;
} VercdMoment;

/* A date, a time of day, or both. */
bool vercd_moment_read(const char *text, VercdMoment *moment);

/* Empty, or one of the words that programs write for "no value". */
bool vercd_value_is_missing(const char *text);
/* A form in which texts are equal if they differ only in letter case or Unicode composition. */
char *vercd_value_fold(const char *text);
