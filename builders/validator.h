/* builders/validator.h: the validations of one daemon, from their start in the log to their
 * verdict. builders/validation.h does the judging. Thread-safe. */
#pragma once
#include "builders/validation.h"

typedef struct VercdValidator VercdValidator;

VercdValidator *vercd_validator_new(const VercdWorkshop *workshop);
void vercd_validator_free(VercdValidator *self);
/* Cancels those under way, starts no more, and waits at most `seconds` for them to end. */
void vercd_validator_stop(VercdValidator *self, double seconds);

/* Judges a version and commits the verdict. Returns the report. After an error the version has the
 * verdict that it had before. */
json_t *vercd_validator_run(VercdValidator *self, const VercdValidation *validation,
                            GError **error);
/* Call every few seconds, from one thread. Ends the runs that a daemon left when it died. */
void vercd_validator_tidy(VercdValidator *self);

/* Sends the log of a version's last validation to progress; of one under way, what its heartbeat
 * has. With follow, goes on until that has ended. */
bool vercd_validator_send_log(VercdValidator *self, const char *ref, bool follow,
                              VercdProgress *progress, GError **error);
