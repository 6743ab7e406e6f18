/* api/metrics.h: the daemon's figures for Prometheus. */
#pragma once
#include "api/daemon.h"

/* In Prometheus's text format. It asks nothing of the store. */
GBytes *vercd_metrics_report(VercdDaemon *daemon, GError **error);
