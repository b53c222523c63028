/*
 * Maxima over a team, in a few rounds of messages that need not be waited for. MPI_Iallreduce would
 * do, but that Open MPI prints its internals on every rank when one is in flight at a fault.
 */
#ifndef LIBFTCKPT_COMM_VOTE_H
#define LIBFTCKPT_COMM_VOTE_H

#include "libftckpt/comm/team.h"

enum {
    VOTE_RADIX = 16, /* each round multiplies by this the ranks that a rank has heard from */
    VOTE_VALUES = TEAM_MAX_VALUES + 2
};

struct vote {
    int64_t values[VOTE_VALUES];
    int count;
    int64_t reach; /* the ranks heard from, this one included; 0 if no vote is under way */
    int peers;
    int64_t heard[VOTE_RADIX - 1][VOTE_VALUES];
    MPI_Request requests[2 * (VOTE_RADIX - 1)];
};

int vote_rounds(const struct team *team);

void vote_begin(struct vote *vote, struct team *team, const int64_t *values, int count);

/* Waits for the round in flight and starts the next. True if it was the last, or the team broke. */
bool vote_advance(struct vote *vote, struct team *team);

static inline bool vote_is_open(const struct vote *vote)
{
    return vote->reach > 0;
}

#endif
