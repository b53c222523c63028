/* The sensors in a running job, and in ftctl. */
#include "tests/sensors/recording.h"

#include <signal.h>

#define MODULE "node/sys/devices/system/edac/mc/mc0/dimm0"

static bool has_verdict(void)
{
    return strstr(read_text(scratch_path("events")), "\"event\":\"verdict\"");
}

/* Whenever the sensor first reads the counter, a later reading finds it higher. */
static bool raise_errors(void)
{
    static int errors = 100;
    record(MODULE, format_text("dimm_ue_count=%d", ++errors));
    return has_verdict();
}

Test(live, old_errors_and_other_peoples_crashes_are_silent_but_a_new_error_is_named)
{
    record(MODULE, "dimm_ce_count=900;dimm_ue_count=100;dimm_label=DIMM_C1");
    struct process job = process_start(
        "ftrun -n 2 --store store --events events --interval 5steps --sensor-root node "
        "--sensor-interval 20ms --kernel-log log workload --steps 100000000 --delay 0.01");
    process_await(&job, "fresh start");
    scratch_write("log",
                  "Out of memory: Killed process 1 (workload) total-vm:1kB, anon-rss:1kB\n"
                  "browser[4242]: segfault at 8 ip 000055d0a1b2c3d4 sp 00007ffc00001000 error 6\n"
                  "Mar  3 04:05:06 elsewhere kernel: EDAC MC0: 1 UE memory read error on DIMM_Z9 "
                  "(channel:0)\n");
    process_await(&job, "ignores the kernel log's lines about other hosts, such as elsewhere");
    cr_assert(!has_verdict(), "%s", read_text(scratch_path("events")));

    await_condition(raise_errors());
    process_await(&job, "DIMM_C1");
    kill(job.pid, SIGTERM);
    process_wait(&job);
    cr_assert_null(strstr(read_text(scratch_path("events")), "DIMM_Z9"));
}

Test(live, a_misspelt_sensor_is_refused)
{
    struct process job = process_run("ftrun -n 1 --sensors edca workload");
    assert_status(job, 64);
    assert_contains(job.err, "--sensors: \"edca\" is not one of");
}

Test(live, ftctl_reads_a_tree_or_a_saved_output)
{
    record(MODULE, "dimm_ce_count=3;dimm_label=DIMM\033[2J");
    struct process ftctl = process_run("ftctl sensors node");
    assert_status(ftctl, 0);
    assert_contains(ftctl.out, "DIMM [2J: 3 corrected memory errors");
    assert_contains(ftctl.out, "pcie        not available");

    scratch_write("saved", "\xef\xbb\xbf 1 | 01/02/2024 | 10:00:00 | Fan #3 | Lower Critical going "
                           "low | Asserted\r\n");
    ftctl = process_run("ftctl sensors --json saved");
    assert_contains(ftctl.out, "hw.fan.failed");
    scratch_write("saved", "a shopping list\n");
    ftctl = process_run("ftctl sensors saved");
    assert_status(ftctl, 64);
}
