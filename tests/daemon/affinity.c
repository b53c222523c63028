#include "sidecar/modules/affinity/affinity.h"
#include "tests/daemon/fixture.h"

#include <sched.h>

Test(affinity, free_cores_come_before_idle_threads_and_those_before_all)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    hwloc_topology_set_synthetic(topology, "core:4 pu:2");
    cr_assert_eq(hwloc_topology_load(topology), 0);
    static const char *const cases[][3] = {
        {"0-7", "0,2", "4-7"},
        {"0-7", "0,2,4,6", "1,3,5,7"},
        {"0-7", "0-7", "0-7"},
        {"2-5", "4", "2-3"},
    };
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc(), busy = hwloc_bitmap_alloc();
    hwloc_cpuset_t chosen = hwloc_bitmap_alloc();
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        char text[32];
        hwloc_bitmap_list_sscanf(allowed, cases[index][0]);
        hwloc_bitmap_list_sscanf(busy, cases[index][1]);
        affinity_choose(topology, allowed, busy, chosen);
        hwloc_bitmap_list_snprintf(text, sizeof text, chosen);
        cr_assert_str_eq(text, cases[index][2]);
    }
}

static bool may_run_on(pid_t pid, size_t cpu)
{
    cpu_set_t set;
    return sched_getaffinity(pid, sizeof set, &set) == 0 && CPU_ISSET(cpu, &set);
}

Test(affinity, a_daemon_leaves_the_core_of_a_bound_client_and_returns)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) < 0 || CPU_COUNT(&set) < 2)
        cr_skip_test("there is only one processor");
    start_tree("n1");
    pid_t daemon = pid_of("n1");
    size_t cpu = (size_t)sched_getcpu();
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    cr_assert_eq(sched_setaffinity(0, sizeof set, &set), 0);
    struct client *client = connect_to("n1", NULL);
    await_condition(!may_run_on(daemon, cpu));
    client_close(client);
    await_condition(may_run_on(daemon, cpu));
    stop_tree();
}
