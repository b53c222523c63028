#include "sidecar/supervisor/decisions/ladder.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <sysexits.h>

#define LAUNCH                                                                                     \
    {                                                                                              \
        .event = ON_LAUNCH                                                                         \
    }
#define START                                                                                      \
    LAUNCH,                                                                                        \
    {                                                                                              \
        .event = ON_READY                                                                          \
    }
#define COMMIT(step)                                                                               \
    {                                                                                              \
        .event = ON_COMMIT, .number = (step)                                                       \
    }
#define KILLED                                                                                     \
    {                                                                                              \
        .event = ON_BROKEN, .cause = "killed"                                                      \
    }
#define CRASHED                                                                                    \
    {                                                                                              \
        .event = ON_BROKEN, .own_fault = true, .cause = "crashed"                                  \
    }
#define WORKER_LOST                                                                                \
    {                                                                                              \
        .event = ON_WORKER_LOST, .cause = "lost"                                                   \
    }
#define QUIT(status)                                                                               \
    {                                                                                              \
        .event = ON_QUIT, .number = (status)                                                       \
    }
#define MPIRUN(status)                                                                             \
    {                                                                                              \
        .event = ON_LAUNCHER_ENDED, .number = (status)                                             \
    }
#define EVENT(name)                                                                                \
    {                                                                                              \
        .event = ON_##name                                                                         \
    }

static struct ladder feed(int restarts, int spares, const struct ladder_input *inputs, size_t count)
{
    struct ladder ladder;
    ladder_init(&ladder, restarts, spares);
    for (size_t i = 0; i < count; i++)
        ladder_step(&ladder, &inputs[i]);
    return ladder;
}

#define AFTER(restarts, spares, ...)                                                               \
    feed(restarts, spares, (struct ladder_input[]){__VA_ARGS__},                                   \
         sizeof((struct ladder_input[]){__VA_ARGS__}) / sizeof(struct ladder_input))

static bool ends_with(struct ladder ladder, int status)
{
    return ladder.state >= LADDER_LEAVING && ladder.status == status;
}

static bool blames(struct ladder ladder, const char *cause)
{
    return g_str_equal(ladder.cause.text, cause);
}

Test(ladder, spares_come_first_and_then_a_relaunch)
{
    cr_assert_eq(AFTER(3, 2, START, WORKER_LOST, WORKER_LOST).state, LADDER_REPAIRING);
    cr_assert(ends_with(AFTER(3, 1, START, WORKER_LOST, WORKER_LOST), STATUS_GO_ON));
    cr_assert(ends_with(AFTER(3, 1, START, EVENT(SPARE_LOST), WORKER_LOST), STATUS_GO_ON));
}

Test(ladder, faults_together_and_a_failed_repair_are_one_recovery)
{
    struct ladder ladder = AFTER(1, 2, START, WORKER_LOST, WORKER_LOST, KILLED, KILLED);
    cr_assert(ends_with(ladder, STATUS_GO_ON));
    cr_assert_eq(ladder.restarts, 1);
}

Test(ladder, news_of_the_start_that_comes_after_a_death_does_not_count_it_twice)
{
    cr_assert_eq(AFTER(1, 2, LAUNCH, WORKER_LOST, EVENT(READY)).state, LADDER_REPAIRING);
    cr_assert(ends_with(AFTER(1, 2, LAUNCH, WORKER_LOST, EVENT(READY), EVENT(REPAIR_REFUSED)),
                        STATUS_GO_ON));
    cr_assert(ends_with(AFTER(1, 2, START, WORKER_LOST, EVENT(READY), EVENT(REPAIR_REFUSED)),
                        STATUS_GO_ON));
}

Test(ladder, only_a_checkpoint_at_a_later_step_earns_more_restarts)
{
    cr_assert(
        ends_with(AFTER(1, 0, START, COMMIT(5), KILLED, START, COMMIT(6), KILLED), STATUS_GO_ON));
    cr_assert(
        ends_with(AFTER(1, 0, START, COMMIT(5), KILLED, START, COMMIT(5), KILLED), EX_UNAVAILABLE));
    cr_assert(ends_with(AFTER(1, 0, LAUNCH, KILLED, LAUNCH, KILLED), EX_UNAVAILABLE));
}

Test(ladder, the_last_try_of_a_crash_loop_takes_the_older_checkpoint)
{
    cr_assert_not(AFTER(3, 0, START, COMMIT(5), CRASHED, START, CRASHED).avoid_newest);
    cr_assert(AFTER(3, 0, START, COMMIT(5), CRASHED, START, CRASHED, LAUNCH, CRASHED).avoid_newest);
    cr_assert_not(AFTER(3, 0, START, COMMIT(5), KILLED, START, KILLED, START, KILLED).avoid_newest);
    cr_assert_not(AFTER(3, 0, START, CRASHED, START, CRASHED, START, CRASHED).avoid_newest);
}

Test(ladder, an_exit_is_deliberate_unless_a_fault_explains_it)
{
    cr_assert(ends_with(AFTER(3, 0, START, QUIT(3), QUIT(1), MPIRUN(1), EVENT(TIMEOUT)), 3));
    cr_assert(ends_with(AFTER(3, 2, START, EVENT(REPAIR), QUIT(3), EVENT(TIMEOUT)), 3));
    const struct ladder_input meant = {.event = ON_QUIT, .number = 3, .meant = true};
    cr_assert(ends_with(AFTER(3, 0, START, QUIT(14), meant, QUIT(14), EVENT(TIMEOUT)), 3));
    cr_assert(ends_with(AFTER(3, 0, START, QUIT(1), KILLED), STATUS_GO_ON));
    cr_assert(ends_with(AFTER(3, 0, START, KILLED, QUIT(1)), STATUS_GO_ON));
    cr_assert(ends_with(AFTER(3, 2, START, WORKER_LOST, QUIT(1)), STATUS_GO_ON));
}

Test(ladder, mpiruns_status_counts_only_when_it_has_dismissed_the_ranks)
{
    cr_assert(ends_with(AFTER(3, 0, LAUNCH, EVENT(DISMISSED), MPIRUN(7), EVENT(TIMEOUT)), 7));
    cr_assert(
        ends_with(AFTER(3, 0, START, EVENT(DISMISSED), MPIRUN(137), EVENT(TIMEOUT)), STATUS_GO_ON));
    cr_assert(ends_with(AFTER(3, 0, START, MPIRUN(0), EVENT(TIMEOUT)), STATUS_GO_ON));
    cr_assert(ends_with(AFTER(3, 0, START, MPIRUN(1), EVENT(TIMEOUT)), STATUS_GO_ON));
}

Test(ladder, the_earliest_dismissal_is_the_cause_unless_the_program_has_quit)
{
    const struct ladder_input bystander = {.event = ON_DISMISSED, .cause = "bystander"},
                              victim = {.event = ON_DISMISSED, .cause = "victim", .earlier = true},
                              quitter = {.event = ON_QUIT, .number = 3, .cause = "quitter"};
    cr_assert(blames(AFTER(3, 0, START, victim, bystander), "victim"));
    cr_assert(blames(AFTER(3, 0, START, bystander, victim), "victim"));
    cr_assert(blames(AFTER(3, 0, START, bystander, quitter, victim), "quitter"));
}

Test(ladder, the_librarys_refusal_outweighs_the_programs_status_however_late)
{
    const struct ladder_input lost = {.event = ON_REFUSED, .number = EX_UNAVAILABLE};
    cr_assert(
        ends_with(AFTER(3, 0, LAUNCH, lost, EVENT(WORKERS_DONE), EVENT(TIMEOUT)), EX_UNAVAILABLE));
    cr_assert(ends_with(AFTER(3, 0, LAUNCH, QUIT(1), EVENT(TIMEOUT), lost), EX_UNAVAILABLE));
    cr_assert(
        ends_with(AFTER(3, 0, START, EVENT(HALT_ASKED), QUIT(1), EVENT(HALTED)), EX_TEMPFAIL));
}

Test(ladder, a_move_relaunches_for_free_unless_a_halt_overtakes_it)
{
    cr_assert(ends_with(AFTER(0, 0, START, EVENT(MOVE_ASKED), EVENT(HALTED), EVENT(WORKERS_DONE)),
                        STATUS_GO_ON));
    cr_assert(ends_with(AFTER(0, 0, START, EVENT(MOVE_ASKED), EVENT(HALTED), EVENT(HALT_ASKED)),
                        EX_TEMPFAIL));
    cr_assert(ends_with(AFTER(3, 0, START, EVENT(HALT_ASKED), KILLED), EX_TEMPFAIL));
    cr_assert(ends_with(AFTER(3, 0, START, EVENT(HALT_ASKED), EVENT(WORKERS_DONE)), 0));
}

Test(ladder, in_any_order_of_events_restarts_are_bounded_and_success_needs_every_worker)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 20000; trial++) {
        struct ladder ladder;
        ladder_init(&ladder, 2, 1);
        int launches = 0;
        bool done = false;
        for (int i = 0; i < 60; i++) {
            struct ladder_input input = {
                .event = g_rand_int_range(random, ON_READY, ON_HALTED), .number = 1, .cause = "x"};
            if (ladder.state == LADDER_OVER && ladder.status == STATUS_GO_ON)
                input.event = ON_LAUNCH;
            else if (ladder.state >= LADDER_SETTLING && g_rand_boolean(random))
                input.event = ON_TIMEOUT;
            launches += input.event == ON_LAUNCH;
            done |= input.event == ON_WORKERS_DONE;
            ladder_step(&ladder, &input);
        }
        /* Two restarts before the one new step, two after it, and one to shed the spares. */
        if ((ladder.status == 0 && !done) || launches > 1 + 2 + 2 + 1)
            cr_assert_fail("trial %d: status %d after %d launches", trial, ladder.status, launches);
    }
}

#define REPAIR WORKER_LOST, EVENT(REPAIRED)

Test(ladder, what_goes_wrong_between_a_repair_and_a_commit_is_a_free_relaunch)
{
    cr_assert(ends_with(AFTER(1, 2, START, REPAIR, QUIT(2)), STATUS_GO_ON));
    cr_assert(ends_with(AFTER(1, 2, START, REPAIR, EVENT(REPAIR_FAILED)), STATUS_GO_ON));
    cr_assert(ends_with(AFTER(1, 2, START, REPAIR, COMMIT(5), QUIT(2), EVENT(TIMEOUT)), 2));
    cr_assert(ends_with(AFTER(1, 2, START, REPAIR, WORKER_LOST), EX_UNAVAILABLE));
}

Test(ladder, the_second_failed_repair_is_the_last)
{
    cr_assert_eq(AFTER(3, 2, START, REPAIR, QUIT(2)).spares, 2);
    cr_assert_eq(AFTER(3, 2, START, REPAIR, QUIT(2), START, COMMIT(5), REPAIR, QUIT(2)).spares, 0);
}

Test(ladder, a_repair_without_a_death_counts_too)
{
    cr_assert_eq(AFTER(2, 1, START, EVENT(REPAIRED), EVENT(REPAIRED)).state, LADDER_RUNNING);
    cr_assert(ends_with(AFTER(2, 1, START, EVENT(REPAIRED), EVENT(REPAIRED), EVENT(REPAIRED)),
                        EX_UNAVAILABLE));
}

Test(ladder, a_later_session_or_steps_that_begin_anew_are_progress)
{
    struct ladder_input later = {.event = ON_COMMIT, .number = 5, .session = 1};
    cr_assert_eq(AFTER(1, 0, START, COMMIT(90), KILLED, START, later).restarts, 0);
    cr_assert_eq(AFTER(1, 0, START, COMMIT(90), KILLED, START, COMMIT(5)).restarts, 0);
    cr_assert_eq(AFTER(1, 0, START, COMMIT(90), KILLED, START, COMMIT(90)).restarts, 1);
    /* An earlier session that runs again gets no further the second time. */
    cr_assert(ends_with(
        AFTER(1, 0, START, later, KILLED, START, COMMIT(90), KILLED, START, COMMIT(90), KILLED),
        EX_UNAVAILABLE));
}

static const struct ladder_input MEMORY_LOST = {.event = ON_MEMORY_LOST,
                                                .cause = "nothing is left"};
#define RELAUNCH_FINDS_NOTHING START, COMMIT(5), KILLED, LAUNCH, MEMORY_LOST, EVENT(TIMEOUT)

Test(ladder, a_durable_copy_is_the_last_rung_and_no_further_restart)
{
    struct ladder ladder = AFTER(1, 0, RELAUNCH_FINDS_NOTHING);
    cr_assert(ends_with(ladder, EX_UNAVAILABLE) && ladder_wants_copy(&ladder));
    ladder = AFTER(1, 0, RELAUNCH_FINDS_NOTHING, EVENT(COPY_FOUND));
    cr_assert(ends_with(ladder, STATUS_GO_ON) && ladder.memory_lost && ladder.restarts == 1);
    cr_assert_not(AFTER(1, 0, RELAUNCH_FINDS_NOTHING, EVENT(COPY_FOUND), LAUNCH).memory_lost);
}

Test(ladder, without_a_copy_the_job_ends_with_both_causes)
{
    struct ladder_input none = {.event = ON_NO_COPY, .cause = "there is no copy"};
    struct ladder ladder = AFTER(1, 0, RELAUNCH_FINDS_NOTHING, none);
    cr_assert(ends_with(ladder, EX_UNAVAILABLE));
    cr_assert(blames(ladder, "nothing is left, and there is no copy"));
}

Test(ladder, a_copy_revives_no_job_that_has_ended_for_another_reason)
{
    struct ladder_input stop = {.event = ON_STOP, .number = EX_UNAVAILABLE};
    cr_assert(ends_with(AFTER(1, 0, LAUNCH, stop, MEMORY_LOST, EVENT(COPY_FOUND)), EX_UNAVAILABLE));
    struct ladder halted = AFTER(1, 0, RELAUNCH_FINDS_NOTHING, EVENT(HALT_ASKED));
    cr_assert_not(ladder_wants_copy(&halted));
    ladder_step(&halted, &(struct ladder_input)EVENT(COPY_FOUND));
    cr_assert(ends_with(halted, EX_TEMPFAIL));
}

Test(ladder, an_older_checkpoint_is_wanted_until_the_next_commit)
{
    cr_assert(AFTER(3, 0, START, COMMIT(5), EVENT(OLDER_ASKED), KILLED, LAUNCH).avoid_newest);
    cr_assert_not(
        AFTER(3, 0, START, COMMIT(5), EVENT(OLDER_ASKED), KILLED, START, COMMIT(6)).avoid_newest);
}
