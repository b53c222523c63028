/* Each command on real jobs, at a size too small to say anything about speed. */
#include "tests/bench/results.h"
#include "tests/support/cluster.h"

#include <glib.h>
#include <signal.h>

#define QUICK " --repeat 1 --warm-up 0"

static void assert_no_store_is_left(void)
{
    struct process find = process_run("find . -path './store/*' -type f");
    cr_assert_str_empty(find.out);
}

Test(ftbench, gpu_times_each_mode_beside_a_pinned_copy)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    struct process job =
        process_run("env LD_LIBRARY_PATH=" BUILD_DIR
                    "/tests/gpu/cuda/.libs:%s ftbench gpu --size 1M --repeat 1 --mode async-full",
                    path ? path : "");
    assert_status(job, 0);
    assert_contains(job.out, "x copy");
    assert_contains(job.out, "async-full");
}

Test(ftbench, bad_usage_gets_one_sentence)
{
    assert_refused("", "Usage: ftbench COMMAND");
    assert_refused("chekpoint", "no command \"chekpoint\"");
    assert_refused("checkpoint --scheme raid6", "choose from local, double, partner");
    assert_refused("checkpoint --size 1.5G", "--size takes a whole number");
    assert_refused("checkpoint --size 99999999999999999999", "--size must be from");
    assert_refused("checkpoint -n 2 --scheme rdp", "needs more ranks");
    assert_refused("checkpoint rdp", "unexpected argument \"rdp\"");
    assert_refused("codec --repeat 0", "--repeat must be from 1");
    assert_refused("codec --group-size 8,", "--group-size takes a whole number");
    assert_refused("recovery --scheme raid5 --losses 2", "raid5 survives the loss of 1");
    assert_refused("targets --only speed", "choose from checkpoint");
    assert_refused("plan --nodes 8 --size 1G", "either --node-mtbf or --trace");
    assert_refused("plan --nodes 8 --size 1G --node-mtbf soon", "--node-mtbf takes a time");
}

Test(ftbench, codec_times_every_code)
{
    json_t *rows = ftbench_rows("codec --size 2M --repeat 1 --group-size 3,8");
    cr_assert_eq(json_array_size(rows), 28);
    for (size_t i = 0; i < 28; i++) {
        cr_assert_gt(number_at(rows, i, "cache_gb_s"), 0);
        cr_assert_gt(number_at(rows, i, "memory_gb_s"), 0);
    }
    cr_assert_str_eq(text_at(rows, 22, "code"), "xcode");
    cr_assert_eq(number_at(rows, 22, "columns"), 7);
}

Test(ftbench, checkpoint_sweeps_and_draws)
{
    json_t *rows =
        ftbench_rows("checkpoint -n 4 --size 64K,4M --scheme partner,rdp --plot c.svg" QUICK);
    cr_assert_eq(json_array_size(rows), 4);
    cr_assert_gt(number_at(rows, 0, "times_allreduce"), 0);
    cr_assert_str_eq(text_at(rows, 3, "scheme"), "rdp");
    cr_assert_eq(number_at(rows, 3, "group"), 4);
    cr_assert_float_eq(number_at(rows, 3, "times_floor") * number_at(rows, 3, "floor_ms") /
                           number_at(rows, 3, "checkpoint_ms"),
                       1, 1e-3);
    cr_assert_eq(number_at(rows, 3, "expected_memory"), 4);
    cr_assert_geq(number_at(rows, 3, "memory"), 4);
    assert_contains(read_text(scratch_path("c.svg")), ">4 MiB</text>");
    assert_no_store_is_left();
}

Test(ftbench, checkpoint_runs_under_plain_mpirun)
{
    json_t *rows = ftbench_rows("checkpoint -n 3 --size 1M --scheme raid5 --mpirun" QUICK);
    cr_assert_geq(number_at(rows, 0, "memory"), 3);
    assert_no_store_is_left();
}

Test(ftbench, checkpoint_runs_on_other_hosts)
{
    cluster_boot(3);
    struct process run = cluster_run(
        "ftbench checkpoint -n 6 --host n1:2,n2:2,n3:2 --size 1M --scheme raid5 --json" QUICK);
    assert_status(run, 0);
    assert_contains(run.out, "\"group\": 3,");
    assert_contains(run.out, "\"expected_memory\": 3.0");
}

Test(ftbench, a_failed_job_is_reported_with_its_cause)
{
    scratch_write("file", "");
    struct process run =
        process_run("env FTCKPT_STORE=%s ftbench checkpoint -n 2 --size 1M --scheme partner" QUICK,
                    scratch_path("file/store"));
    assert_status(run, 69);
    assert_contains(run.err, "file/store");
}

Test(ftbench, an_interrupt_ends_the_sweep_and_leaves_no_store)
{
    struct process run = process_start(
        "env FTCKPT_STORE=%s ftbench checkpoint -v -n 3 --size 1M,1M,1M,1M,1M,1M,1M,1M "
        "--scheme raid5,partner,double --warm-up 0.5",
        scratch_path("store"));
    process_await(&run, "ftrun: ");
    kill(run.pid, SIGINT);
    process_wait(&run);
    assert_status(run, 69);
    assert_contains(run.err, "interrupted");
    assert_no_store_is_left();
}

Test(ftbench, recovery_times_real_losses)
{
    json_t *rows = ftbench_rows("recovery -n 4 --size 1M --scheme rdp --losses 2" QUICK);
    size_t last = json_array_size(rows) - 1;
    cr_assert_str_eq(text_at(rows, last, "way"), "relaunch");
    cr_assert_gt(number_at(rows, last, "start_ms"), 0);
    cr_assert_gt(number_at(rows, 0, "recovery_ms"), 0);
    assert_no_store_is_left();
}

Test(ftbench, overhead_compares_the_same_work)
{
    json_t *rows = ftbench_rows("overhead -n 2 --size 1M --step 10 --length 0.02 --repeat 1");
    cr_assert_geq(number_at(rows, 0, "without"), 10);
    cr_assert_geq(number_at(rows, 1, "with"), 0.02);
    cr_assert_gt(number_at(rows, 2, "with"), number_at(rows, 1, "with"));
}

Test(ftbench, solver_gives_the_same_result_through_faults)
{
    json_t *rows = ftbench_rows("solver -n 3 --grid 12 --scheme raid5");
    cr_assert_eq(json_array_size(rows), 3);
    cr_assert_eq(number_at(rows, 2, "faults"), 2);
    cr_assert(json_is_true(json_object_get(json_array_get(rows, 2), "identical")));
}

Test(ftbench, targets_judges_what_it_measured)
{
    json_t *rows = ftbench_rows("targets --only small --repeat 1");
    cr_assert_str_eq(text_at(rows, 0, "goal"), "<= 10");
    cr_assert_eq(json_is_true(json_object_get(json_array_get(rows, 0), "met")),
                 number_at(rows, 0, "measured") <= 10);
}

Test(ftbench, plan_check_runs_a_real_job)
{
    json_t *rows = ftbench_rows("plan-check -n 2 --size 64K --length 0.4 --interval 0.1 --mtbf 1");
    cr_assert_str_eq(text_at(rows, 2, "source"), "real run");
    cr_assert_gt(number_at(rows, 2, "useful_percent"), 0);
    cr_assert_lt(number_at(rows, 2, "useful_percent"), 100);
}

Test(ftbench, diagnosis_decision_and_status_measure_real_work)
{
    json_t *rows = ftbench_rows("diagnosis --lines 800 --rules 120");
    cr_assert_eq(number_at(rows, 0, "fault_percent"), 0);
    cr_assert_eq(number_at(rows, 1, "fault_percent"), 100);
    rows = ftbench_rows("decision --repeat 1");
    for (size_t i = 0; i < 4; i++)
        cr_assert_gt(number_at(rows, i, "median_ms"), 0);
    rows = ftbench_rows("status --nodes 600 --faults 100");
    cr_assert_gt(number_at(rows, 0, "lines"), number_at(rows, 1, "lines"));
}
