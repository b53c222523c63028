/* Deaths that a wrapper or a signal handler would hide. */
#include "tests/ftrun/jobs.h"

#define SPARE (HAS_ULFM ? "--spares 1" : "")
#define RUNG (HAS_ULFM ? "in-job" : "relaunch")

Test(deaths, a_wrapper_hides_none)
{
    assert_recovers("sh -c 'misbehave segfault || exit 1'", "relaunch", "rank 1 died");
    /* This one would outlive its rank, and keeps it in another process group. */
    assert_recovers(format_text("%s sh -c 'setsid -w misbehave segfault || sleep 1000'", SPARE),
                    RUNG, "rank 1 died");
}

Test(deaths, nor_does_it_turn_an_exit_into_one)
{
    struct process job = process_run(FTRUN "-n 2 sh -c 'misbehave abort 7 || exit $?'");
    assert_status(job, 7);
    job = process_run(FTRUN "-n 2 sh -c 'misbehave exit 139 || exit 5'");
    assert_status(job, 5);
    cr_assert_eq(count_events("fault"), 0, "%s", job.err);
}

Test(deaths, a_handler_that_aborts_or_exits_hides_none)
{
    assert_recovers(format_text("%s misbehave bus-abort", SPARE), RUNG, "rank 1 died of SIGBUS");
    assert_recovers("misbehave unblocked-abort", "relaunch", "rank 1 died at step 12");
    assert_recovers("misbehave bus-exit", "relaunch", "rank 1 died of SIGBUS");
}

Test(deaths, an_abort_from_an_alarm_is_the_programs_own)
{
    struct process job = process_run(FTRUN "-n 2 misbehave alarm-abort");
    assert_status(job, 59);
    cr_assert_eq(count_events("launch"), 1, "%s", job.err);
}
