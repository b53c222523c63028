/* Diagnosis steers real jobs on separate hosts. */
#include "tests/diagnosis/scene.h"

#include <sys/stat.h>

#define THREE_SWITCHES                                                                             \
    "SwitchName=s1 Nodes=n[1-2]\nSwitchName=s2 Nodes=n[3-4]\nSwitchName=s3 Nodes=n[5-6]\n"         \
    "SwitchName=top Switches=s[1-3]\n"

#define expect_hosts(launch, hosts)                                                                \
    cr_expect_str_eq(member_of(await_event("{'event':'launch', 'launch':" #launch "}"), "hosts"),  \
                     hosts)

Test(hosts, a_storm_moves_the_job_with_no_step_lost_and_the_next_job_avoids_the_node)
{
    struct process job = scene_start(3, 2, "--interval 1000steps");
    kernel_says("n1", "[ 81.5] " LINE_CORRECTED, 3);
    await_event("{'cause':'memory.correctable', 'action':'note'}");
    kernel_says("n1", "[ 82.5] " LINE_CORRECTED, 40);
    await_event("{'cause':'memory.wearing_out', 'component':'DIMM_B2', 'action':'move'}");
    cr_expect_str_eq(member_of(await_event("{'event':'recovery'}"), "step"), "10");
    expect_hosts(2, "n[2-3]");
    scene_finish(&job);
    cr_expect(count_events("{'event':'fault'}") == 0);
    cr_expect(count_events("{'host':'n1', 'state':'degraded-severe'}") == 1);

    job = scene_start(3, 2, "");
    expect_hosts(1, "n[2-3]");
    scene_finish(&job);
    assert_contains(job.err, "using n1 last");
}

Test(hosts, an_uncorrected_error_drains_the_node_until_it_is_resumed)
{
    struct process job = scene_start(3, 2, "--interval 4steps --on-fault 'cat >> told'");
    kernel_says("n2", "Mar  3 04:05:06 n2 alice: " LINE_UNCORRECTED, 1);
    kernel_says("n2", "[ 80.5] fuse: bad name ' " LINE_UNCORRECTED, 1);
    await_event("{'event':'verdict', 'trusted':false, 'harm':'none', 'action':'note'}");
    cr_expect(count_events("{'event':'node.state'}") == 0);

    kernel_says("n2", "[ 81.5] " LINE_UNCORRECTED, 1);
    await_event("{'event':'node.state', 'host':'n2', 'state':'faulty'}");
    await_event("{'event':'recovery'}");
    expect_hosts(2, "n[1,3]");
    scene_finish(&job);
    assert_contains(job.err, "memory.failed DIMM_A1 on n2");
    assert_contains(read_text(scratch_path("told")), "\"action\":\"relaunch\"");

    struct process next = scene_run(FTRUN " -n 2 --host n1,n2 workload");
    assert_status(next, 69);
    assert_contains(next.err, "n2 is faulty and left out: memory.failed DIMM_A1");
    assert_contains(next.err, "too few nodes");
    assert_status(scene_run("ftctl resume n2"), 0);
    assert_status(scene_run(FTRUN " -n 2 --host n1,n2 workload --steps 2"), 0);
}

Test(hosts, a_cut_switch_is_one_verdict_and_the_job_survives_it)
{
    scratch_write("topology.conf", THREE_SWITCHES);
    struct process job = scene_start(6, 4,
                                     "--topology topology.conf --domain switch --interval 4steps "
                                     "--node-timeout 3s");
    expect_hosts(1, "n[1-4]");
    assert_status(scene_run("sh -c 'nscluster cut n3 & nscluster cut n4 && wait $!'"), 0);
    json_t *verdict = await_event("{'event':'verdict'}");
    cr_expect_str_eq(member_of(verdict, "cause"), "switch.failed");
    cr_expect_str_eq(member_of(verdict, "component"), "s2");
    cr_expect_str_eq(member_of(verdict, "influence"), "{\"fatal\":\"n[3-4]\"}");
    cr_expect_str_eq(member_of(await_event("{'event':'recovery'}"), "step"), "8");
    scene_finish(&job);
    cr_expect(count_events("{'event':'verdict'}") == 1);
    cr_expect(count_events("{'state':'faulty'}") == 0);
}

Test(hosts, a_slow_switch_moves_the_job_only_past_the_threshold)
{
    scratch_write("topology.conf", THREE_SWITCHES);
    scratch_write("rules", "include shipped\nsymptom net.fabric.slow.little capacity=0.9\n"
                           "fabric.slow -> net.fabric.slow.little\n"
                           "cause fabric.slow needs=net.fabric.slow,net.fabric.slow.little\n");
    struct process job = scene_start(4, 2, "--topology topology.conf --rules rules");
    expect_hosts(1, "n[1-2]");
    assert_status(scene_run("ftctl inject net.fabric.slow.little n1 --component s1"), 0);
    await_event("{'cause':'fabric.slow', 'harm':'moderate', 'action':'note'}");
    assert_status(scene_run("ftctl inject net.fabric.slow n1 --component s1"), 0);
    json_t *verdict = await_event("{'cause':'fabric.slow', 'action':'move'}");
    cr_expect(json_number_value(json_object_get(verdict, "slowdown")) > 25);
    await_event("{'event':'recovery', 'step':10}");
    expect_hosts(2, "n[3-4]");
    scene_finish(&job);
}

Test(hosts, a_probe_settles_an_ambiguous_symptom)
{
    chmod(scratch_write("burn-in", "#!/bin/sh\necho \"$FTCKPT_NODE: wrong sum\"\n"
                                   "[ \"$FTCKPT_NODE\" != n2 ]\n"),
          0755);
    scratch_write("rules", "include shipped\nprobe cpu run=./burn-in\n");
    struct process job = scene_start(3, 2, "--rules rules --interval 4steps");
    const char *line = "[ 81.5] watchdog: BUG: soft lockup - CPU#3 stuck for 23s! [x:7]";
    kernel_says("n1", line, 1);
    json_t *cleared = await_event("{'nodes':['n1'], 'cause':'kernel.stall', 'action':'note'}");
    assert_contains(member_of(cleared, "probes"), "\"outcome\":\"passed\"");
    cr_expect_str_eq(member_of(cleared, "alternatives"), "");

    kernel_says("n2", line, 1);
    json_t *blamed = await_event("{'nodes':['n2'], 'cause':'cpu.erratic', 'confirmed':true}");
    assert_contains(member_of(blamed, "evidence"), "n2: wrong sum");
    await_event("{'event':'recovery'}");
    expect_hosts(2, "n[1,3]");
    scene_finish(&job);
    cr_expect(count_events("{'event':'verdict'}") == 2, "%s", read_text(scratch_path("events")));
}

Test(hosts, a_deterministic_segfault_stops_the_job_and_drains_no_node)
{
    cluster_boot(3);
    struct process job = cluster_run(FTRUN " -n 2 --host n1,n2,n3 --interval 4steps "
                                           "--max-restarts 50 workload --crash-step 9");
    assert_status(job, 69);
    assert_contains(job.err, "the fault is the application's own");
    cr_expect(count_events("{'cause':'app.crash', 'action':'stop', 'nodes':['n3']}") == 1);
    cr_expect(count_events("{'event':'node.state'}") == 0);

    struct process next = cluster_run(FTRUN " -n 2 --host n1,n2,n3 workload --steps 2");
    assert_status(next, 0);
    cr_expect(count_events("{'event':'launch', 'launch':1, 'hosts':'n[1-2]'}") == 2);
}

Test(hosts, the_check_before_a_job_keeps_bad_nodes_out_and_is_bounded)
{
    chmod(scratch_write("nhc", "#!/bin/sh\ncase $FTCKPT_NODE in\n"
                               "n1) echo 'ERROR: /scratch is not mounted'; exit 1 ;;\n"
                               "n2) exec sleep 1000 ;;\nesac\n"),
          0755);
    scratch_write("rules", "include shipped\nprobe nhc when=job run=./nhc timeout=5s\n");
    struct process job = scene_start(4, 2, "--rules rules");
    expect_hosts(1, "n[3-4]");
    assert_contains(
        member_of(await_event("{'cause':'node.unhealthy', 'nodes':['n1']}"), "evidence"),
        "/scratch is not mounted");
    assert_contains(
        member_of(await_event("{'cause':'node.unhealthy', 'nodes':['n2']}"), "evidence"),
        "did not end within 5 s");
    await_condition(scene_run("nscluster ssh n2 \"pgrep -f '^sleep 1000'\"").status == 1);
    scene_finish(&job);
}

Test(hosts, a_file_server_is_blamed_for_what_its_clients_see)
{
    struct process job = scene_start(3, 2, "");
    for (int host = 1; host <= 3; host++)
        kernel_says(format_text("n%d", host), "nfs: server home not responding, still trying", 1);
    await_event("{'cause':'fileserver.down', 'component':'home', 'action':'note'}");
    scene_finish(&job);
    cr_expect(count_events("{'cause':'fileserver.down'}") == 1);
    cr_expect(count_events("{'event':'node.state'}") + count_events("{'launch':2}") == 0);
}

Test(hosts, a_killed_node_is_its_own_fault_even_beside_another)
{
    scratch_write("topology.conf", THREE_SWITCHES);
    struct process job = scene_start(4, 2, "--topology topology.conf");
    assert_status(scene_run("sh -c 'nscluster kill n3 && nscluster kill n4'"), 0);
    await_event("{'cause':'node.failed', 'nodes':['n3'], 'action':'note', 'offence':1}");
    await_event("{'cause':'node.failed', 'nodes':['n4']}");
    scene_finish(&job);
}
