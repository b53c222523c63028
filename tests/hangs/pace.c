/* Checkpoints and halts when the steps are irregular. */
#include "tests/ftrun/jobs.h"

#include <signal.h>
#include <sysexits.h>

#define TIMED "ftrun --store store --events events "

/* The polls that were agreed on while the steps were quick would take over 128 slow ones. */
enum {
    QUICK_STEPS = 5000,
    FEW_STEPS = 60
};

Test(pace, a_halt_holds_when_steps_turn_slow)
{
    struct process job = process_start(TIMED "-n 4 --interval 1h uneven ring");
    process_await(&job, "slow step 1\n");
    kill(job.pid, SIGTERM);
    process_wait(&job);
    assert_status(job, EX_TEMPFAIL);
    int step = atoi(event_field("checkpoint", -1, "step"));
    cr_assert(step > QUICK_STEPS && step < QUICK_STEPS + FEW_STEPS, "step %d: %s", step, job.err);
}

Test(pace, so_does_the_interval)
{
    struct process job = process_start(TIMED "-n 2 --interval 0.5s uneven slow");
    await_condition(atoi(event_field("checkpoint", -1, "step")) > QUICK_STEPS + 1);
    cr_assert_lt(atoi(event_field("checkpoint", -1, "step")), QUICK_STEPS + FEW_STEPS);
    kill(job.pid, SIGTERM);
    process_wait(&job);
    assert_status(job, EX_TEMPFAIL);
}

Test(pace, proposals_that_come_to_nothing_do_no_harm)
{
    struct process job = process_run(TIMED "-n 3 --interval 0.2s uneven bursts");
    assert_status(job, 0);
    cr_assert_str_eq(job.out, "left after 1800\n");
    cr_assert(count_events("checkpoint") > 0 && count_events("fault") == 0, "%s", job.err);
}

Test(pace, steps_that_go_back_are_still_checkpointed)
{
    struct process job = process_run(TIMED "-n 2 --interval 10steps uneven cycle");
    assert_status(job, 0);
    assert_contains(job.err, "5 checkpoints");
    cr_assert_eq(count_occurrences(job.err, "step 0 after step 3"), 1, "%s", job.err);
}

Test(pace, steps_that_stand_still_are_reported)
{
    struct process job = process_run(TIMED "-n 2 --interval 10steps uneven still");
    assert_status(job, 0);
    cr_assert_eq(count_occurrences(job.err, "step 7 over and over"), 1, "%s", job.err);
}
