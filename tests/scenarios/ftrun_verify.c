/* ftrun --verify. */
#include "tests/ftrun/jobs.h"

#include <sysexits.h>

#define CAN "the program can be repaired in the job"
#define CANNOT "the program cannot be repaired in the job: "
#define SAME "every checkpoint is the same with a recovery as without"
#define OFFSET "at byte offset 70001 of region \"field\""

static struct process verify(const char *arguments, int status)
{
    struct process job = process_run(
        "env XDG_CACHE_HOME=$PWD/cache ftrun --store store --events events -n 2 --verify %s",
        arguments);
    assert_status(job, status);
    cr_assert_str_empty(process_run("find cache -mindepth 1").out);
    return job;
}

static void assert_ends_with(struct process job, const char *with_ulfm)
{
    const char *last = job.err + strlen(job.err) - 1;
    while (last > job.err && last[-1] != '\n')
        last--;
    assert_contains(last, HAS_ULFM ? with_ulfm : CANNOT "this MPI has no ULFM");
}

static void need_ulfm(void)
{
    if (!HAS_ULFM)
        cr_skip_test("this MPI has no ULFM");
}

Test(verify, passes_a_program_that_forgets_nothing)
{
    struct process job = verify("misbehave", 0);
    assert_ends_with(job, CAN "\n");
    cr_assert_eq(count_events("recovery"), 1);
}

Test(verify, names_the_first_region_step_and_byte_that_forgotten_state_changes)
{
    for (int i = 0; i <= HAS_ULFM; i++) {
        struct process job = verify(i ? "--spares 1 forgetful local" : "forgetful local", 1);
        assert_contains(job.err,
                        "region \"field\" of rank 0 differs at step 5, after the recovery");
        assert_contains(job.err, OFFSET);
        assert_contains(job.err, i ? "recovered in the job" : "recovered by relaunch");
        assert_ends_with(job, "after a relaunch too");
    }
}

Test(verify, a_static_that_is_not_reset_fails_only_a_job_with_spares)
{
    need_ulfm();
    for (int i = 0; i <= 1; i++) {
        struct process job = verify(i ? "--spares 1 forgetful static" : "forgetful static", i);
        assert_contains(job.err, OFFSET);
        assert_ends_with(job, CANNOT "region \"field\" differs only after an in-job repair");
    }
}

Test(verify, gives_the_reason_why_a_repair_became_a_relaunch)
{
    need_ulfm();
    struct process job = verify("--spares 1 forgetful crash", 0);
    assert_contains(job.err, SAME);
    assert_ends_with(job, CANNOT "rank 1 died of SIGSEGV");
}

Test(verify, a_program_that_calls_ftckpt_init_cannot_be_repaired)
{
    assert_ends_with(verify("forgetful init", 0), CANNOT "it calls ftckpt_init");
    assert_ends_with(verify("--spares 1 forgetful init", EX_USAGE), CANNOT "it calls ftckpt_init");
}

Test(verify, leaves_out_ignored_regions)
{
    struct process job =
        verify("--verify-ignore 'timer.*' --verify-ignore typo forgetful timer", 0);
    assert_contains(job.err, "--verify-ignore typo matches no region");
    cr_assert_eq(count_occurrences(job.err, "matches no region"), 1);
    assert_contains(verify("forgetful timer", 1).err, "before the fault");
}

Test(verify, keeps_sessions_apart)
{
    assert_ends_with(verify("forgetful sessions", 0), "earlier ftckpt_run");
    assert_ends_with(verify("forgetful stages", 0), "earlier ftckpt_run");
}
