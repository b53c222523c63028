#include "tests/topology/machines.h"

Test(topology_commands, ftctl_shows_what_a_fault_would_do)
{
    scratch_write("machine.xml", spines_xml);
    struct process ftctl = process_run(
        "ftctl topology machine.xml --json --nodes 'n[0-15]' --domain switch --under leaf1 "
        "--pick 4 --slow n3=10%% --broken leaf1:spine0 --network-share 20");
    assert_status(ftctl, 0);
    const char *const parts[] = {"leaf3", "\"n[12-15]\"", "\"n3\"", "\"n[4-7]\"", ":2.0"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        assert_contains(ftctl.out, parts[i]);

    ftctl = process_run("ftctl topology machine.xml --broken leaf2");
    assert_contains(ftctl.out, "fatal      n[8-11]\n");
    ftctl = process_run("ftctl topology machine.xml --slow leaf2");
    assert_status(ftctl, 64);
}

Test(topology_commands, ftbench_judges_both_routings)
{
    struct process ftbench = process_run("ftbench topology --nodes 1000");
    assert_status(ftbench, 0);
    assert_contains(ftbench.out, "fat tree");
    assert_contains(ftbench.out, "torus");
}
