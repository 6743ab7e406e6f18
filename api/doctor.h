/* api/doctor.h: whether this machine can do all that vercd needs. It needs no daemon. */
#pragma once
#include "base/json.h"
#include "base/settings.h"

/* [{"check", "ok", "message"}]. The message of a check that failed says how to mend it. */
json_t *vercd_doctor_examine(const VercdSettings *settings);
