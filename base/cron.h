/* base/cron.h: times as a crontab gives them. Thread-safe. */
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef struct VercdCron VercdCron;

/* text is five fields, or a word such as @daily. zone is a name such as Europe/Berlin, or else as
 * the variable TZ takes it. Every mistake is VERCD_ERROR_INVALID, and so is a date that never
 * comes.
 */
VercdCron *vercd_cron_parse(const char *text, const char *zone, GError **error);
void vercd_cron_free(VercdCron *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VercdCron, vercd_cron_free)

/* The first of its times that is later than `after`, in seconds since 1970. A time that the clocks
 * skip comes as they change. One that they repeat comes once, unless every hour is named. */
int64_t vercd_cron_next(const VercdCron *self, int64_t after);
/* A moment as the zone's clocks show it: "Mon 2027-01-04 02:00 CET". */
char *vercd_cron_format(const VercdCron *self, int64_t moment);
