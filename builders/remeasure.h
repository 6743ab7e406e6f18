/* builders/remeasure.h: the same metrics, of another model. Thread-safe. */
#pragma once
#include "builders/workshop.h"

/* Registers an experiment with the recipe of the version `metrics`, but with model as its input
 * alias, or finds that experiment. It is trusted here if `metrics` is. Returns its KIND/NAME/vN. */
char *vercd_remeasure(const VercdWorkshop *workshop, const char *metrics, const char *alias,
                      const char *model, GError **error);
