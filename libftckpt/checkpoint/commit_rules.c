#include "libftckpt/checkpoint/commit_rules.h"

/* Blocks that never change are never read back, so each slot is rewritten in full this often. */
static const unsigned FULL_WRITE_EVERY = 64, SLOTS = 2;

void commit_propose(struct commit_plan own, int64_t values[COMMIT_VALUES])
{
    values[COMMIT_HIGHEST_STEP] = own.step;
    values[COMMIT_LOWEST_STEP] = ~own.step;
    values[COMMIT_IN_FULL] = !own.partial;
    values[COMMIT_RESIZED] = own.resized;
}

int commit_decide(const int64_t maxima[COMMIT_VALUES], struct commit_plan *plan,
                  struct problem *problem)
{
    int64_t highest = maxima[COMMIT_HIGHEST_STEP], lowest = ~maxima[COMMIT_LOWEST_STEP];
    if (highest != lowest)
        return fail(problem, FTCKPT_ERR_ARGUMENT, "one rank is at step %lld and another at %lld",
                    (long long)lowest, (long long)highest);
    *plan = (struct commit_plan){highest, !maxima[COMMIT_IN_FULL], maxima[COMMIT_RESIZED]};
    return FTCKPT_OK;
}

bool commit_may_be_partial(unsigned commits_in_a_row)
{
    return commits_in_a_row % FULL_WRITE_EVERY >= SLOTS;
}

bool commit_keeps(const struct extent *extent, struct generation last, struct generation older)
{
    bool is_next_slot = extent->state == EXTENT_BLANK && !generation_exists(older);
    return extent->taken || is_next_slot || extent_holds(extent, last) ||
           extent_holds(extent, older);
}
