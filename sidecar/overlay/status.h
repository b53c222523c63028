/* Runs in every place. Each holder answers "tree.status" with its picture and its counters. */
#ifndef SIDECAR_OVERLAY_STATUS_H
#define SIDECAR_OVERLAY_STATUS_H

#include "sidecar/daemon/module.h"

extern const struct module_type status_module;

#endif
