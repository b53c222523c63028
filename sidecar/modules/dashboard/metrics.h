/* A snapshot in Prometheus' text format. */
#ifndef SIDECAR_MODULES_DASHBOARD_METRICS_H
#define SIDECAR_MODULES_DASHBOARD_METRICS_H

#include "sidecar/modules/dashboard/map.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum {
    METRICS_NODES = 1000 /* the most that get a series of their own; the worst come first */
};

/* For g_free(). */
char *metrics_format(const json_t *snapshot, const struct map *map);

#endif
