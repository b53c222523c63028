/* The decisions of a commit, apart from its communication and its files. */
#ifndef LIBFTCKPT_CHECKPOINT_COMMIT_RULES_H
#define LIBFTCKPT_CHECKPOINT_COMMIT_RULES_H

#include "libftckpt/base/error.h"
#include "libftckpt/store/extent.h"

/* Each rank proposes these values, and all decide from their maxima. */
enum commit_value {
    COMMIT_HIGHEST_STEP,
    COMMIT_LOWEST_STEP, /* inverted */
    COMMIT_IN_FULL,
    COMMIT_RESIZED,
    COMMIT_VALUES
};

struct commit_plan {
    int64_t step;
    bool partial; /* only the blocks that differ are written */
    bool resized; /* the size of the job's state must be summed again */
};

void commit_propose(struct commit_plan own, int64_t values[COMMIT_VALUES]);

/* Fails if the ranks are at different steps. */
int commit_decide(const int64_t maxima[COMMIT_VALUES], struct commit_plan *plan,
                  struct problem *problem);

/* Whether --incremental may write differences, after so many commits with no failure between. */
bool commit_may_be_partial(unsigned commits_in_a_row);

/* Whether a file stays in the store once `last` is committed. */
bool commit_keeps(const struct extent *extent, struct generation last, struct generation older);

#endif
