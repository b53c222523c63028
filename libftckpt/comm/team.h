/*
 * One of the library's own communicators. The first MPI error breaks the team: the communicator is
 * revoked, so that no peer waits for us, and every later call returns FTCKPT_ERR_FAULT at once.
 */
#ifndef LIBFTCKPT_COMM_TEAM_H
#define LIBFTCKPT_COMM_TEAM_H

#include "libftckpt/base/error.h"
#include "libftckpt/base/waits.h"

enum tag {
    TAG_GATHER,
    TAG_SCATTER,
    TAG_COPY,
    TAG_SHARE,
    TAG_MOVE,
    TAG_COMMAND,
    TAG_VOTE,
};

enum {
    TEAM_MAX_VALUES = 8
};

struct team {
    MPI_Comm comm;
    int rank, size;
    bool revocable;
    bool broken;
    bool nonblocking;    /* the same on all ranks, since the two kinds of collective do not match */
    void (*pause)(void); /* if set, called in place of blocking */
    uint64_t sent_bytes;
};

void team_adopt(struct team *team, MPI_Comm comm, bool revocable);

/* Takes the result of an MPI call on the team's communicator. */
int team_check(struct team *team, int mpi_result);

/* team_check for a call that blocks, which the sidecar is shown. */
#define team_call(team, mpi_call) (wait_begin_own(), team_end_call(team, mpi_call))
int team_end_call(struct team *team, int mpi_result);

static inline int team_status(const struct team *team)
{
    return team->broken ? FTCKPT_ERR_FAULT : FTCKPT_OK;
}

/* `bytes` is below 2 GiB. */
MPI_Request team_send(struct team *team, const void *buffer, size_t bytes, int peer, enum tag tag);
MPI_Request team_receive(struct team *team, void *buffer, size_t bytes, int peer, enum tag tag);

/* Even after a fault, no request touches its buffer once this returns. */
int team_wait(struct team *team, MPI_Request *requests, size_t count);

/* The same for one request that may be long in coming, without keeping a core busy. */
int team_idle(struct team *team, MPI_Request *request, double nap);

int team_max(struct team *team, int64_t *values, int count);

/* Always blocks. */
int team_sum(struct team *team, int64_t *value);

/* Returns an error of any rank, with its sentence, on all. Also takes the maxima of `values`. */
int team_agree_on(struct team *team, int code, struct problem *problem, int64_t *values, int count);

static inline int team_agree(struct team *team, int code, struct problem *problem)
{
    return team_agree_on(team, code, problem, NULL, 0);
}

/* Agrees on `code`, then gives all ranks everyone's bytes in rank order, to be freed. */
int team_gather(struct team *team, int code, const void *mine, size_t bytes, void **all,
                size_t *total, struct problem *problem);

#endif
