/* cli/systemd.h: for a daemon that a unit of Type=notify runs. */
#pragma once

/* Says that it is ready. Outside such a unit it does nothing. */
void systemd_tell_ready(void);
