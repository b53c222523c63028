/* Runs in every vertex. Each replica answers "tree.status" with its modules and its counters. */
#ifndef SIDECAR_OVERLAY_STATUS_H
#define SIDECAR_OVERLAY_STATUS_H

#include "sidecar/daemon/module.h"

extern const struct module_type status_module;

#endif
