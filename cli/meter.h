/* cli/meter.h: the daemon's progress on standard error: a bar on a terminal, plain lines elsewhere.
 */
#pragma once
#include "base/json.h"

typedef struct {
    bool on_terminal, is_drawn;
    char *task;
    double task_started, last_line;
} Meter;

Meter meter_start(void);
/* Takes an event of base/progress.h that has "task". */
void meter_show(Meter *self, const json_t *event);
/* Makes room for other output. */
void meter_hide(Meter *self);
void meter_clear(Meter *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Meter, meter_clear)
