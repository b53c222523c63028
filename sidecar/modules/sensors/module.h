/*
 * Runs the sensors in a node's daemon. It starts only with a configuration, in which all is
 * optional: {choice, interval, root, log, signatures}. Paths are escaped with g_strescape, and
 * "%h" in them is the host's name.
 *
 * It publishes on its node:
 *   fault.CLASS     a symptom
 *   sensor.status   {name, available, reason}: after a sensor's first reading, and on a change
 */
#ifndef SIDECAR_MODULES_SENSORS_MODULE_H
#define SIDECAR_MODULES_SENSORS_MODULE_H

#include "sidecar/daemon/module.h"

extern const struct module_type sensors_module;

#endif
