#include "libftckpt/comm/roles.h"

#include <criterion/criterion.h>

enum {
    ROLES = 3,
    SPARE = STATUS_SPARE
};

/* Role 0 ran on host 10, and so on. */
static const uint64_t HOSTS[ROLES] = {10, 11, 12};

static struct assignment assign(struct rank_info *ranks, int count)
{
    static int rank_of_role[ROLES], unfilled[ROLES];
    struct assignment assignment = {
        .ranks = ranks, .rank_count = count, .rank_of_role = rank_of_role, .unfilled = unfilled};
    roles_assign(&assignment, ROLES, HOSTS);
    return assignment;
}

Test(roles, survivors_keep_theirs_and_a_spare_stays_one)
{
    struct rank_info ranks[] = {{.role = 2}, {.role = SPARE}, {.role = 0}, {.role = 1}};
    struct assignment result = assign(ranks, 4);
    cr_assert(roles_are_usable(&result));
    cr_assert_arr_eq(result.rank_of_role, ((int[]){2, 3, 0}), ROLES * sizeof(int));
    cr_assert_eq(ranks[1].role, SPARE);
    cr_assert_not(result.shared.displaced);
}

Test(roles, a_spare_on_the_dead_ranks_host_comes_first)
{
    struct rank_info ranks[] = {
        {.role = 0}, {.role = 2}, {.role = SPARE, .host = 99}, {.role = SPARE, .host = 11}};
    struct assignment result = assign(ranks, 4);
    cr_assert_eq(ranks[2].role, SPARE);
    cr_assert_eq(ranks[3].role, 1);
    cr_assert_not(result.shared.displaced);
}

Test(roles, a_lower_role_does_not_take_the_local_spare_of_a_higher_one)
{
    struct rank_info ranks[] = {
        {.role = 1}, {.role = SPARE, .host = 12}, {.role = SPARE, .host = 99}};
    struct assignment result = assign(ranks, 3);
    cr_assert(roles_are_usable(&result));
    cr_assert_arr_eq(result.rank_of_role, ((int[]){2, 0, 1}), ROLES * sizeof(int));
    cr_assert(result.shared.displaced);
}

Test(roles, those_without_a_spare_are_listed)
{
    struct rank_info ranks[] = {{.role = 1}, {.role = SPARE}};
    struct assignment result = assign(ranks, 2);
    cr_assert_not(roles_are_usable(&result));
    cr_assert_eq(result.unfilled_count, 1);
    cr_assert_eq(result.unfilled[0], 2);
}

Test(roles, spares_alone_do_not_go_on)
{
    struct rank_info ranks[] = {{.role = SPARE}, {.role = SPARE}, {.role = SPARE}};
    struct assignment result = assign(ranks, 3);
    cr_assert_eq(result.unfilled_count, 0);
    cr_assert_not(roles_are_usable(&result));
}

Test(roles, all_learn_what_one_knows)
{
    struct rank_info ranks[] = {
        {.role = 0, .shared = {.epoch = 2, .committed = {.run = 5, .sequence = 3}}},
        {.role = 1, .shared = {.committed = {.run = 5, .sequence = 4}, .injected = {1}}},
        {.role = 2, .shared = {.protection = {.tolerance = 2}, .injected = {4}}},
        {.role = SPARE},
    };
    struct shared_state shared = assign(ranks, 4).shared;
    cr_assert_eq(shared.epoch, 2);
    cr_assert_eq(shared.committed.sequence, 4);
    cr_assert_eq(shared.injected[0], 5);
    cr_assert_eq(shared.protection.tolerance, 2, "a spare knows nothing of the groups");
}

Test(roles, one_rank_that_is_unsafe_or_finished_stops_all)
{
    struct rank_info ranks[] = {{.role = 0}, {.role = 1, .shared.unsafe = true}, {.role = 2}};
    struct assignment result = assign(ranks, 3);
    cr_assert_not(roles_are_usable(&result));

    ranks[1].shared = (struct shared_state){.finished = true, .status = 7};
    result = assign(ranks, 3);
    cr_assert_not(roles_are_usable(&result));
    cr_assert_eq(result.shared.status, 7);
}
