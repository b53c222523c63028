#include "libftckpt/checkpoint/numa.h"

#include <stdint.h>
#include <unistd.h>

bool numa_nodes_near(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, hwloc_nodeset_t nodes)
{
    return hwloc_cpuset_to_nodeset(topology, cpus, nodes) == 0 && !hwloc_bitmap_iszero(nodes) &&
           !hwloc_bitmap_isincluded(hwloc_topology_get_topology_nodeset(topology), nodes);
}

static void migrate(hwloc_topology_t topology, hwloc_const_nodeset_t nodes, struct store *store)
{
    for (struct extent *extent = store->extents; extent; extent = extent->next)
        if (extent->state == EXTENT_SEALED &&
            extent_reserve(extent, extent->header.bytes, NULL) == 0) {
            hwloc_set_area_membind(topology, extent->payload, extent->header.bytes, nodes,
                                   HWLOC_MEMBIND_BIND,
                                   HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_MIGRATE);
            mapping_forget(&extent->mapping, 0, SIZE_MAX);
        }
}

void numa_bring_near(struct store *store)
{
    /* Reading the topology takes longer than a whole recovery on a small machine. */
    hwloc_topology_t topology;
    if (!store->extents || access("/sys/devices/system/node/node1", F_OK) < 0 ||
        hwloc_topology_init(&topology) < 0)
        return;
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc(), nodes = hwloc_bitmap_alloc();
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (cpus && nodes && hwloc_topology_load(topology) == 0 &&
        hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS) == 0 &&
        numa_nodes_near(topology, cpus, nodes))
        migrate(topology, nodes, store);
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(nodes);
    hwloc_topology_destroy(topology);
}
