/* Diagnosis beside real jobs on this host. */
#include "tests/diagnosis/scene.h"

#include <glib.h>
#include <sys/stat.h>

Test(one_host, a_killed_rank_drains_no_node_and_a_slow_command_delays_nothing)
{
    struct process job =
        scene_start(0, 2,
                    "--interval 4steps --inject kill:rank=1,step=6 "
                    "--on-fault 'cat > told; until [ -e leave ]; do sleep 0.05; done'");
    await_event("{'event':'recovery'}");
    await_event("{'cause':'process.killed', 'ranks':[1], 'harm':'none', 'action':'replace'}");
    scratch_write("leave", "");
    scene_finish(&job);
    json_t *told = json_loads(read_text(scratch_path("told")), 0, NULL);
    assert_contains(member_of(told, "evidence"), "rank 1 died of signal 9");
    cr_expect(count_events("{'event':'node.state'}") == 0);
    cr_expect(!strstr(job.err, "diagnosis"), "%s", job.err);
}

Test(one_host, a_rank_that_dies_of_a_broken_pipe_is_no_verdict)
{
    scratch_write("wrapper", "mkdir once && kill -PIPE $$\nexec workload\n");
    struct process job = process_run("ftrun -n 1 --events events --sensors none "
                                     "--inject kill:rank=0,step=6 env --default-signal sh wrapper");
    assert_status(job, 0);
    assert_contains(job.err, "died of SIGPIPE");
    cr_expect(count_events("{'event':'verdict'}") == 1);
    assert_contains(member_of(await_event("{'event':'verdict'}"), "evidence"), "signal 9");
}

Test(one_host, a_job_without_faults_leaves_no_history)
{
    struct process job = scene_start(0, 1, "--history made/history");
    scene_finish(&job);
    cr_expect(!g_file_test(scratch_path("made/history"), G_FILE_TEST_EXISTS));
}

Test(one_host, a_job_over_its_memory_limit_is_stopped)
{
    struct process job = scene_start(0, 1, "");
    assert_status(scene_run("ftctl inject sw.oom.cgroup --rank 0 --severity fatal"), 0);
    process_wait(&job);
    assert_status(job, 69);
    assert_contains(job.err, "the fault is the application's own (app.memory_limit)");
}

Test(one_host, with_nowhere_to_go_it_checkpoints_and_goes_on)
{
    struct process job = scene_start(0, 2, "--interval 1000steps");
    kernel_says("here", LINE_CORRECTED, 40);
    await_event("{'cause':'memory.wearing_out', 'action':'checkpoint'}");
    await_event("{'event':'checkpoint', 'step':10}");
    kernel_says("here", LINE_UNCORRECTED, 1);
    await_event("{'cause':'memory.failed', 'action':'note'}");
    scene_finish(&job);

    job = scene_start(0, 2, "");
    scene_finish(&job);
    assert_contains(job.err, " is faulty: memory.failed DIMM_A1");
}

Test(one_host, rules_and_policy_reload_and_a_bad_file_changes_nothing)
{
    scratch_write("rules", "pump.broken -> pump.noisy\n");
    scratch_write("policy", "# nothing yet\n");
    struct process job = scene_start(0, 2, "--rules rules --policy policy --interval 4steps");
    scratch_write("rules", "pump.broken -> pump.noisy\npump.noisy -> pump.broken\n");
    process_await(&job, "rules:2: this rule closes a cycle");
    assert_status(scene_run("ftctl inject pump.noisy"), 0);
    await_event("{'cause':'pump.broken', 'action':'note'}");

    scratch_write("policy", "valve.stuck rank=yes -> replace\n");
    scratch_write("rules", "valve.stuck -> flow.low\n");
    process_await(&job, "rules reloaded");
    assert_status(scene_run("ftctl inject flow.low --rank 1"), 0);
    await_event("{'cause':'valve.stuck', 'action':'replace', 'policy':'policy:1'}");
    await_event("{'event':'fault', 'rank':1}");
    await_event("{'event':'recovery'}");
    scene_finish(&job);
}

Test(one_host, a_degraded_node_recovers_once_its_symptoms_have_aged)
{
    scratch_write("rules", "include shipped\nwindow 1s\n");
    struct process job = scene_start(0, 1, "--rules rules");
    kernel_says("here", "ata3: hard resetting link", 1);
    await_event("{'state':'degraded-moderate'}");
    await_event("{'state':'healthy'}");
    scene_finish(&job);
}

Test(one_host, probes_run_on_their_occasions_and_a_checker_reads_their_output)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    /* A zone in which a minute has just begun. */
    setenv("TZ", format_text("TEST+00:00:%02d", g_date_time_get_second(now)), 1);
    chmod(scratch_write("mark", "#!/bin/sh\necho \"$1\" >> marks\necho 'fan: 0 rpm'\n"), 0755);
    scratch_write(
        "rules", format_text("a -> probe.first, probe.often, probe.daily, probe.idle\n"
                             "fan.broken -> probe.fan\n"
                             "probe first when=startup run=./mark target=first\n"
                             "probe often every=100ms run=./mark target=often check='grep -q rpm'\n"
                             "probe daily at=%d:%d run=./mark target=daily\n"
                             "probe idle when=idle every=1h run=./mark target=idle\n"
                             "probe fan every=200ms run=./mark check='! grep \" 0 rpm\"'\n",
                             g_date_time_get_hour(now), g_date_time_get_minute(now)));
    struct process job = scene_start(0, 1, "--rules rules");
    assert_contains(member_of(await_event("{'cause':'fan.broken'}"), "evidence"), "fan: 0 rpm");
    await_condition(
        g_regex_match_simple("(often.*){3}", read_text(scratch_path("marks")), G_REGEX_DOTALL, 0));
    scene_finish(&job);
    const char *marks = read_text(scratch_path("marks"));
    cr_expect(strstr(marks, "first") && strstr(marks, "daily") && !strstr(marks, "idle"), "%s",
              marks);
    cr_expect(!g_regex_match_simple("first.*first|daily.*daily", marks, G_REGEX_DOTALL, 0));
    cr_expect(count_events("{'event':'verdict'}") == 1);
}

Test(one_host, a_confirmed_cause_ranks_first_in_the_next_tie)
{
    scratch_write("rules", "usual -> odd.noise\nrare -> odd.noise\n");
    for (int round = 0; round < 2; round++) {
        struct process job = scene_start(0, 1, "--rules rules");
        assert_status(scene_run("ftctl inject odd.noise"), 0);
        await_event(round ? "{'cause':'rare', 'alternatives':['usual']}"
                          : "{'cause':'usual', 'alternatives':['rare']}");
        scene_finish(&job);
        assert_status(scene_run("ftctl confirm 1 rare"), 0);
    }
}

Test(one_host, bad_files_are_refused_but_a_bad_history_is_only_a_warning)
{
    scratch_write("bad", "a -> \n");
    scratch_write("topology.conf", "SwitchName=s1 Nodes=elsewhere\n");
    static const char *const cases[][2] = {
        {"--rules bad", "bad:1: "},
        {"--policy bad", "bad:1: "},
        {"--signatures bad", "bad:1: "},
        {"--topology bad", "bad"},
        {"--domain rack", "is not node, board, frame or switch"},
        {"--domain switch", "needs --topology"},
        {"--domain switch --topology topology.conf", "names no switch for "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct process job = process_run("ftrun -n 1 %s workload", cases[i][0]);
        assert_status(job, 64);
        assert_contains(job.err, cases[i][1]);
    }
    struct process job = scene_start(0, 1, "--history bad --inject kill:rank=0,step=2");
    scene_finish(&job);
    assert_contains(job.err, "warning: earlier faults are not known");
    assert_contains(job.err, "warning: a verdict is not recorded");
    cr_expect_str_eq(read_text(scratch_path("bad")), "a -> \n");
}

static double last_healthy_time(void)
{
    json_auto_t *events = find_events("{'state':'healthy'}");
    const json_t *last = json_array_get(events, json_array_size(events) - 1);
    return json_number_value(json_object_get(last, "time"));
}

Test(one_host, a_fault_that_was_passed_up_stands_while_it_goes_on)
{
    scratch_write("rules", "include shipped\nwindow 1s\n");
    struct process job = scene_start(0, 1, "--rules rules");
    double last_error = 0;
    for (int i = 0; i < 12; i++, clock_sleep(0.15)) {
        last_error = (double)g_get_real_time() * 1e-6;
        assert_status(scene_run("ftctl inject net.link.errors --component ib0"), 0);
    }
    await_condition(last_healthy_time() > last_error);
    scene_finish(&job);
}
