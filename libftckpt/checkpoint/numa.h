/* A rank that is bound to some cores keeps its store in the memory nearest to them. */
#ifndef LIBFTCKPT_CHECKPOINT_NUMA_H
#define LIBFTCKPT_CHECKPOINT_NUMA_H

#include "libftckpt/store/store.h"

#include <hwloc.h>

/* The NUMA nodes of `cpus`. False if they are all of the machine's, which leaves no choice. */
bool numa_nodes_near(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, hwloc_nodeset_t nodes);

/* New pages land there by first touch. This moves those that an earlier process left elsewhere. */
void numa_bring_near(struct store *store);

#endif
