/* Jobs that stand still: what ftrun sees, and whom it blames. */
#include "tests/ftrun/jobs.h"

#include <sysexits.h>

Test(hangs, the_rank_that_the_others_wait_for_is_blamed)
{
    const char *spares = HAS_ULFM ? "--spares 1" : "", *rung = HAS_ULFM ? "in-job" : "relaunch";
    static const char *const cases[][2] = {
        {"misbehave stop", "rank 1 is stopped"},
        {"misbehave stop-sidecar", "rank 1 is stopped"},
        {"misbehave spin", "rank 1 is busy outside MPI"},
        {"--inject hang:rank=2,step=7 misbehave", "rank 2 sleeps"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_recovers(format_text("%s --hang-timeout 1s %s", spares, cases[i][0]), rung,
                        cases[i][1]);
        cr_assert_eq(count_events("stall"), 1);
    }
}

Test(hangs, a_deadlock_has_nobody_to_blame_and_is_relaunched)
{
    assert_recovers("--hang-timeout 1s misbehave deadlock", "relaunch", "no one rank is to blame");
}

Test(hangs, the_timeout_is_learned_unless_given)
{
    assert_recovers("--node-timeout 0.8s --inject hang:rank=2,step=7 misbehave", "relaunch",
                    "rank 2 sleeps");
}

Test(hangs, a_long_start_up_is_none)
{
    struct process job = process_run(FTRUN "-n 2 --hang-timeout 0.7s misbehave slow-start 2");
    assert_status(job, 0);
    cr_assert_eq(count_events("fault"), 0, "%s", job.err);
}

Test(hangs, nor_is_long_output_under_a_learned_timeout)
{
    struct process job = process_run(FTRUN "-n 2 --node-timeout 0.8s misbehave write 4");
    assert_status(job, 0);
    cr_assert_eq(count_events("fault"), 0, "%s", job.err);
}

#ifdef HAVE_OPEN_MPI
Test(hangs, a_launch_that_starts_no_rank_has_a_deadline)
{
    /* mpirun waits for ever to read this: version 4 by the variable, 5 by the option. */
    process_run("mkfifo tuning");
    struct process job =
        process_run("env OMPI_MCA_mca_base_param_files=$PWD/tuning " FTRUN
                    "-n 2 --launch-timeout 1s --max-restarts 0 --tune tuning misbehave");
    assert_status(job, EX_UNAVAILABLE);
    assert_contains(job.err, "the launch made no progress");
    assert_nothing_left();
}
#endif
