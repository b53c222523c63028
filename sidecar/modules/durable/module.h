/*
 * The node's half of the durable tier. It carries out the requests of sidecar/messages/durable.h on
 * a thread, one at a time, and a new one cancels the last.
 */
#ifndef SIDECAR_MODULES_DURABLE_MODULE_H
#define SIDECAR_MODULES_DURABLE_MODULE_H

#include "sidecar/daemon/module.h"

extern const struct module_type durable_module;

#endif
