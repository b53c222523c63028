/* From ftrun's settings to the sensors of its daemons. */
#ifndef SIDECAR_SUPERVISOR_SENSORS_H
#define SIDECAR_SUPERVISOR_SENSORS_H

#include "common/settings.h"

#include <jansson.h>

int job_sensors_check(const struct settings *settings, struct problem *problem);

/* Adds the sensor module's configuration. */
void job_sensors_configure(const struct settings *settings, json_t *modules);

#endif
