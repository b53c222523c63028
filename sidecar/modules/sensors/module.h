/* Runs the sensors in a node's daemon. It starts only with a struct sensors_config. */
#ifndef SIDECAR_MODULES_SENSORS_MODULE_H
#define SIDECAR_MODULES_SENSORS_MODULE_H

#include "sidecar/daemon/module.h"
#include "sidecar/messages/sensors.h"

extern const struct module_type sensors_module;

#endif
