/* The commands that read and steer a running job, and the history. */
#include "tests/diagnosis/scene.h"

#include <glib.h>

static const char *output_of(const char *command)
{
    struct process run = scene_run("ftctl %s", command);
    assert_status(run, 0);
    return run.out;
}

static void expect_refusal(int status, const char *command, const char *cause)
{
    struct process run = scene_run("ftctl %s", command);
    assert_status(run, status);
    assert_contains(run.err, cause);
}

Test(ftctl, shows_checkpoints_and_halts_the_only_job)
{
    struct process job = scene_start(0, 2, "--job ocean --interval 1000steps");
    assert_contains(output_of("status"), "job ocean: running");
    assert_contains(output_of("status"), "checkpoint  none yet");
    assert_contains(output_of("checkpoint"), "a checkpoint of step 10");
    json_t *status = json_loads(output_of("status --json"), 0, NULL);
    const json_t *first = json_array_get(json_object_get(status, "jobs"), 0);
    assert_contains(member_of(first, "checkpoint"), "\"step\":10");
    assert_contains(member_of(first, "nodes"), "\"healthy\":{\"count\":1");
    expect_refusal(69, "halt sea", "no job named sea");
    expect_refusal(64, "inject hw.disk.io elsewhere", "elsewhere is not a node of this job");
    expect_refusal(64, "probe --probe nothing", "no such probe");

    output_of("halt");
    process_wait(&job);
    assert_status(job, 75);
    assert_contains(output_of("status"), "no job is running");
    expect_refusal(69, "checkpoint", "no job is running");
}

Test(ftctl, asks_which_of_two_jobs)
{
    struct process first = scene_start(0, 1, "--job a");
    struct process second = process_start("ftrun -n 1 --job b --store store workload --gates 5");
    process_await(&second, "at gate");
    expect_refusal(64, "halt", "--job with one of: a b");
    output_of("halt --job b");
    process_wait(&second);
    assert_status(second, 75);
    scene_finish(&first);
}

Test(ftctl, finds_a_fault_and_sees_its_node_return_through_its_probes)
{
    scratch_write("rules", "include shipped\nprobe memory run=true\nprobe cpu run=true\n");
    struct process job =
        scene_start(3, 2, "--rules rules --interval 4steps --enclave rack=n[2-3] --job j");
    struct process follower = cluster_start("ftctl faults --follow --node n2");
    expect_refusal(64, "inject hw.disk.io", "the job has 3 nodes");
    output_of("inject hw.memory.uncorrected n2 --component \"$(printf 'A1<b>\\033[2J')\"");
    process_await(&follower, "relaunch    memory.failed A1<b> [2J on n2");
    await_event("{'event':'recovery'}");

    const char *status = output_of("status --enclave rack");
    cr_expect(
        g_regex_match_simple("faulty +1  n2\n +healthy +1  n3\n +n2: memory.failed", status, 0, 0),
        "%s", status);
    cr_expect(!strstr(output_of("status --state faulty"), "healthy"));
    const char *story = output_of("explain 1");
    assert_contains(story, "memory.failed -> hw.memory.uncorrected: A1<b> [2J\n");
    assert_contains(story, "Decision: relaunch (default.policy:");
    cr_expect_str_eq(output_of("faults --class hw.disk"), "");
    cr_expect_str_eq(output_of("faults --until 2020-01-01"), "");
    assert_contains(output_of("faults --since 1h --job j --json"), "\"id\":1}");

    assert_contains(output_of("probe 'n[2-3]' -p store"), "n3           probe.store        passed");
    output_of("resume n2");
    await_event("{'host':'n2', 'state':'initialized'}");
    await_event("{'host':'n2', 'state':'healthy'}");

    assert_contains(output_of("drain n1 --reason cables"), "moving off");
    await_event("{'event':'launch', 'launch':3, 'hosts':'n[2-3]'}");
    await_event("{'event':'recovery', 'step':10}");
    assert_contains(output_of("drain n3"), "does not fit elsewhere");
    scene_finish(&job);
    assert_contains(output_of("status"), "n1: cables");
}

Test(ftctl, bad_requests_name_their_cause)
{
    expect_refusal(64, "explain", "the history has no verdict");
    expect_refusal(64, "explain x", "is not an ID");
    expect_refusal(64, "faults --since 3/4/26", "is not an age");
    expect_refusal(69, "faults --history nowhere", "cannot read the history");
    expect_refusal(64, "drain 'n[1-'", "n[1-");
    expect_refusal(64, "drain ''", "no node is named");
    expect_refusal(64, "status --state sick", "is not healthy");
    expect_refusal(64, "inject 'a b'", "is not a class");
    cr_expect(!g_file_test(scratch_path("history"), G_FILE_TEST_EXISTS));
}

Test(ftctl, doctor_tries_things_out_and_says_what_to_do)
{
    cluster_boot(2);
    cluster_do("kill n2");
    struct process run = cluster_run("env FTCKPT_ON_FAULT='touch told' FTCKPT_JOB=mine "
                                     "ftctl doctor --host n1,n2 --size 1000T");
    assert_status(run, 1);
#ifdef HAVE_ULFM
    assert_contains(run.out, "ok       ULFM ");
#endif
    assert_contains(run.out, "failed   store ");
    assert_contains(run.out, "Enlarge it");
    assert_contains(run.out, "n2 cannot be reached");
    assert_contains(run.out, "sensor edac");
    cr_expect(!g_file_test(scratch_path("told"), G_FILE_TEST_EXISTS));
    cr_expect(!g_file_test(scratch_path("history"), G_FILE_TEST_EXISTS));

    run = cluster_run("ftctl doctor --json --host n1");
    assert_status(run, 0);
    assert_contains(run.out, "{\"check\":\"hosts\",\"result\":\"ok\"");
}

static const char *complete(const char *words, const char *current, const char *previous)
{
    scratch_write("try", format_text(". '" SOURCE_DIR "/sidecar/cmd/ftctl/completion/ftctl'\n"
                                     "COMP_WORDS=(ftctl %s '%s')\n"
                                     "COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
                                     "_ftctl ftctl '%s' '%s'\necho \"${COMPREPLY[*]}\"\n",
                                     words, current, current, previous));
    return process_run("bash try").out;
}

Test(ftctl, completes_commands_options_and_running_jobs)
{
    cr_expect_str_eq(complete("", "expl", "ftctl"), "explain\n");
    cr_expect_str_eq(complete("faults", "--fo", "faults"), "--follow\n");
    cr_expect_str_eq(complete("status --state", "f", "--state"), "faulty\n");
    struct process job = scene_start(0, 1, "--job ocean");
    cr_expect_str_eq(complete("halt", "o", "halt"), "ocean\n");
    scene_finish(&job);
}
