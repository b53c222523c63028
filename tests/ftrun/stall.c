#include "sidecar/ftrun/stall.h"

#include <criterion/criterion.h>
#include <math.h>

static const struct stall_limits given = {.step = 10, .start = INFINITY, .repair = 30, .exit = 5};

/* Rank 1 of four does `odd` in `phase`, and the others `rest`. */
static enum stall_verdict judge(enum status_phase phase, enum activity odd, enum activity rest,
                                double still, struct stall_limits limits)
{
    struct evidence evidence[4];
    for (int i = 0; i < 4; i++)
        evidence[i] = (struct evidence){i, phase, i == 1 ? odd : rest, false};
    enum stall_verdict verdict = stall_judge(evidence, 4, still, &limits);
    for (int i = 0; verdict == STALL_BLAMED && i < 4; i++)
        cr_assert_eq(evidence[i].blamed, i == 1);
    return verdict;
}

Test(stall, ranks_are_disturbed_only_once_a_limit_has_passed)
{
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_UNKNOWN, ACTIVITY_UNKNOWN, 9, given), STALL_WAIT);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_UNKNOWN, ACTIVITY_UNKNOWN, 10, given),
                 STALL_LOOK_CLOSELY);
    cr_assert_eq(judge(PHASE_LAUNCHED, ACTIVITY_UNKNOWN, ACTIVITY_UNKNOWN, 1e6, given), STALL_WAIT);
}

Test(stall, blame_needs_a_rank_that_differs)
{
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_BUSY, ACTIVITY_IN_MPI, 10, given), STALL_BLAMED);
    cr_assert_eq(judge(PHASE_SETTING_UP, ACTIVITY_STOPPED, ACTIVITY_UNKNOWN, 10, given),
                 STALL_BLAMED);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_IN_MPI, ACTIVITY_IN_MPI, 10, given),
                 STALL_UNEXPLAINED);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_BUSY, ACTIVITY_BUSY, 10, given),
                 STALL_UNEXPLAINED);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_STOPPED, ACTIVITY_STOPPED, 1e6, given),
                 STALL_WAIT);
}

Test(stall, a_checkpoint_that_writes_is_no_hang)
{
    cr_assert_eq(judge(PHASE_CHECKPOINTING, ACTIVITY_WORKING, ACTIVITY_IN_MPI, 1e6, given),
                 STALL_WAIT);
    cr_assert_eq(judge(PHASE_CHECKPOINTING, ACTIVITY_ASLEEP, ACTIVITY_IN_MPI, 29, given),
                 STALL_WAIT);
    cr_assert_eq(judge(PHASE_CHECKPOINTING, ACTIVITY_ASLEEP, ACTIVITY_IN_MPI, 30, given),
                 STALL_BLAMED);
}

Test(stall, a_guessed_timeout_is_lenient_with_work)
{
    struct stall_limits guessed = given;
    guessed.guessed = true;
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_BUSY, ACTIVITY_IN_MPI, 1e6, guessed), STALL_WAIT);
    guessed.learned = true;
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_ASLEEP, ACTIVITY_IN_MPI, 10, guessed),
                 STALL_BLAMED);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_BUSY, ACTIVITY_IN_MPI, 99, guessed), STALL_WAIT);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_BUSY, ACTIVITY_IN_MPI, 100, guessed),
                 STALL_BLAMED);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_WORKING, ACTIVITY_IN_MPI, 1e6, guessed),
                 STALL_WAIT);
}

Test(stall, a_repair_has_a_deadline_even_without_a_hang_timeout)
{
    struct stall_limits repairing = given;
    repairing.step = INFINITY;
    repairing.repairing = true;
    cr_assert_eq(judge(PHASE_REPAIRING, ACTIVITY_IN_MPI, ACTIVITY_IN_MPI, 29, repairing),
                 STALL_WAIT);
    cr_assert_eq(judge(PHASE_REPAIRING, ACTIVITY_IN_MPI, ACTIVITY_IN_MPI, 30, repairing),
                 STALL_UNEXPLAINED);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_IN_MPI, ACTIVITY_IN_MPI, 30, repairing),
                 STALL_UNEXPLAINED);
    cr_assert_eq(judge(PHASE_COMPUTING, ACTIVITY_BUSY, ACTIVITY_IN_MPI, 1e6, repairing),
                 STALL_WAIT);
}

Test(stall, finalizing_has_one_after_a_repair_but_writing_results_has_none)
{
    struct stall_limits repaired = given;
    repaired.repaired = true;
    cr_assert_eq(judge(PHASE_FINISHED, ACTIVITY_POLLING, ACTIVITY_POLLING, 5, repaired),
                 STALL_UNEXPLAINED);
    cr_assert_eq(judge(PHASE_FINISHED, ACTIVITY_BUSY, ACTIVITY_POLLING, 1e6, repaired), STALL_WAIT);
    cr_assert_eq(judge(PHASE_FINISHED, ACTIVITY_IN_MPI, ACTIVITY_IN_MPI, 1e6, given), STALL_WAIT);
}
