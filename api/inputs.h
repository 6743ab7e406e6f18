/* api/inputs.h: how builds get their inputs. While any needs them there is a private mount, apart
 * from the user's, which may come and go. Where nothing can be mounted they get copies. */
#pragma once
#include "api/daemon.h"

VercdInputs *vercd_inputs_new(VercdDaemon *daemon);
VercdPresenter vercd_inputs_presenter(VercdInputs *self);
/* Unmounts if no build is reading. */
void vercd_inputs_rest(VercdInputs *self);
void vercd_inputs_free(VercdInputs *self);
