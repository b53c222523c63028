/* Giving out roles. Every survivor computes the same from the same list, with no communication. */
#ifndef LIBFTCKPT_COMM_ROLES_H
#define LIBFTCKPT_COMM_ROLES_H

#include "common/inject.h"
#include "common/status.h"
#include "libftckpt/comm/protection.h"

#include <limits.h>

/* What any survivor may be the only one to know. A round gives all of them the union. */
struct shared_state {
    uint64_t run;
    uint16_t epoch;
    uint16_t session;
    int32_t finished; /* every body has returned, and `status` is the result */
    int32_t status;
    int32_t unsafe;        /* a process cannot vouch for its memory */
    int32_t makes_errors;  /* the program has met MPI errors that no repair had caused */
    int32_t spans_domains; /* or ever did; else each rank counts as a domain of its own */
    int32_t replaying;     /* a later session has a checkpoint already */
    int32_t displaced;     /* since the last recovery, a role may have left the host of its store */
    struct generation committed;
    struct protection protection; /* as last announced */
    uint8_t injected[INJECT_MAX / CHAR_BIT];
};

/* What one process tells the others. Its role may be STATUS_SPARE. */
struct rank_info {
    int32_t role;
    int32_t unused;
    uint64_t host, domain;
    struct shared_state shared;
};

/* The caller provides the arrays. */
struct assignment {
    struct rank_info *ranks; /* of the survivors; a spare that is promoted gets its role here */
    int rank_count;
    int *rank_of_role; /* an index in `ranks`, or -1 */
    int *unfilled;     /* the roles for which no spare was left */
    size_t unfilled_count;
    bool has_survivor; /* some rank had a role; spares alone cannot know of a checkpoint */
    struct shared_state shared;
};

/* Fills in all but `rank_count`. `hosts` says where each role ran before. */
void roles_assign(struct assignment *assignment, int roles, const uint64_t *hosts);

/* Whether the job goes on with these roles. */
bool roles_are_usable(const struct assignment *assignment);

#endif
