#include "libftckpt/checkpoint/numa.h"

#include <criterion/criterion.h>

Test(numa, a_bound_rank_gets_its_own_node_and_an_unbound_one_is_left_alone)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    cr_assert_eq(hwloc_topology_set_synthetic(topology, "package:2 numa:1 core:4 pu:1"), 0);
    cr_assert_eq(hwloc_topology_load(topology), 0);
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc(), nodes = hwloc_bitmap_alloc();
    hwloc_bitmap_only(cpus, 5);
    cr_assert(numa_nodes_near(topology, cpus, nodes));
    cr_assert(hwloc_bitmap_weight(nodes) == 1 && hwloc_bitmap_isset(nodes, 1));
    hwloc_bitmap_set_range(cpus, 0, 7);
    cr_assert_not(numa_nodes_near(topology, cpus, nodes));
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(nodes);
    hwloc_topology_destroy(topology);
}
