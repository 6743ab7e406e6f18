/* meta/origins.h: the models and params behind the rows of a comparison. Thread-safe. */
#pragma once
#include "base/progress.h"
#include "meta/version.h"

/* Gives each row "models" and "params", and returns the names of the params. They are those of the
 * row's version and its models, and those further upstream in which rows differ. A param is named
 * KIND/NAME:PARAM where one row has two of that name. */
json_t *vercd_origins_add(VercdMeta *meta, json_t *rows, VercdProgress *progress, GError **error);
