#include "libftckpt/checkpoint/commit_rules.h"

#include <criterion/criterion.h>
#include <sys/param.h>

static struct commit_plan plan;
static struct problem problem;

static int decide(struct commit_plan first, struct commit_plan second)
{
    int64_t maxima[COMMIT_VALUES], other[COMMIT_VALUES];
    commit_propose(first, maxima);
    commit_propose(second, other);
    for (int i = 0; i < COMMIT_VALUES; i++)
        maxima[i] = MAX(maxima[i], other[i]);
    return commit_decide(maxima, &plan, &problem);
}

Test(commit, the_ranks_must_be_at_one_step)
{
    struct commit_plan lowest = {.step = INT64_MIN};
    cr_assert_eq(decide(lowest, lowest), FTCKPT_OK);
    cr_assert_eq(plan.step, INT64_MIN);
    cr_assert_eq(decide((struct commit_plan){.step = 7}, (struct commit_plan){.step = -3}),
                 FTCKPT_ERR_ARGUMENT);
    cr_assert_str_eq(problem.text, "one rank is at step -3 and another at 7");
}

Test(commit, one_rank_makes_all_write_in_full_or_sum_their_sizes)
{
    struct commit_plan partial = {.partial = true}, grown = {.resized = true};
    cr_assert_eq(decide(partial, partial), FTCKPT_OK);
    cr_assert(plan.partial && !plan.resized);
    cr_assert_eq(decide(partial, grown), FTCKPT_OK);
    cr_assert(!plan.partial && plan.resized);
}

Test(commit, both_slots_are_written_in_full_at_first_and_every_64_commits)
{
    for (unsigned commits = 0; commits < 128; commits++)
        cr_assert_eq(commit_may_be_partial(commits), commits > 1 && commits != 64 && commits != 65);
}

Test(commit, only_the_last_two_checkpoints_and_files_in_use_stay)
{
    struct generation last = {.run = 1, .sequence = 3}, older = {.run = 1, .sequence = 2};
    struct extent file = {.state = EXTENT_SEALED, .header.generation = last};
    cr_assert(commit_keeps(&file, last, older));
    file.header.generation = older;
    cr_assert(commit_keeps(&file, last, older));
    file.state = EXTENT_DAMAGED;
    cr_assert_not(commit_keeps(&file, last, older));

    file = (struct extent){.state = EXTENT_SEALED, .header.generation = {.run = 1, .sequence = 1}};
    cr_assert_not(commit_keeps(&file, last, older));
    file.taken = true;
    cr_assert(commit_keeps(&file, last, older));
}

Test(commit, a_blank_file_stays_only_to_become_the_second_slot)
{
    struct generation none = {0}, first = {.run = 1}, second = {.run = 2};
    struct extent blank = {.state = EXTENT_BLANK};
    cr_assert(commit_keeps(&blank, first, none));
    cr_assert_not(commit_keeps(&blank, second, first));
}
