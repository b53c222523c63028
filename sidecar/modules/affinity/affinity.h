/* Keeps a node's daemon off the cores that its ranks are bound to. */
#ifndef SIDECAR_MODULES_AFFINITY_AFFINITY_H
#define SIDECAR_MODULES_AFFINITY_AFFINITY_H

#include "sidecar/daemon/module.h"

#include <hwloc.h>

/* Of `allowed`: the cores that no rank touches; else the idle hardware threads; else all. */
void affinity_choose(hwloc_topology_t topology, hwloc_const_cpuset_t allowed,
                     hwloc_const_cpuset_t busy, hwloc_cpuset_t chosen);

extern const struct module_type affinity_module;

#endif
