/*
 * The job's processes and their roles: workers, then parity keepers, and spares that have none yet.
 * Roles are given out at a meeting of all survivors: at the start, after each fault, and at the
 * end.
 */
#ifndef LIBFTCKPT_COMM_CREW_H
#define LIBFTCKPT_COMM_CREW_H

#include "common/inject.h"
#include "common/status.h"
#include "libftckpt/comm/protection.h"
#include "libftckpt/comm/team.h"
#include "libftckpt/store/layout.h"

/* What any survivor may be the only one to know. A meeting gives all of them the union. */
struct crew_memory {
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
    struct protection placement; /* as last announced */
    uint8_t injected[INJECT_MAX / CHAR_BIT];
};

struct crew {
    /* Set before the first meeting. */
    MPI_Comm parent;
    bool repairable; /* there are spares, and ULFM to put them to work */
    bool separate_workers;
    int workers, keepers;
    int role;
    uint64_t host, domain;

    struct crew_memory memory;
    /*
     * All processes that the job ever had. Every agreement is on this one communicator: on one
     * whose id was used before, Open MPI can take an old agreement for a new one.
     */
    struct team origin;
    struct team everyone;
    struct team team;     /* the workers and keepers, ranked by role */
    struct team *working; /* the workers alone, for use beside what `team` has in flight */
    struct team own_working;
    MPI_Comm application;
    MPI_Comm former[4]; /* what the last meeting replaced */
    int former_count;
    int first_worker; /* its rank in `everyone` */
    int *spares;      /* theirs */
    int spare_count;
    uint64_t *hosts, *domains; /* by role */
    enum reach reach;          /* between those hosts */
};

/* FTCKPT_ERR_FAULT if roles stay empty. If `memory.finished` is then set, none was given out. */
int crew_meet(struct crew *crew, struct problem *problem);
void crew_free_former(struct crew *crew);
void crew_disband(struct crew *crew);

/* Whether `comm` has a member that began as a spare or a parity keeper. */
bool crew_has_idle_member(const struct crew *crew, MPI_Comm comm);

/* The workers on this host. */
int crew_count_neighbours(const struct crew *crew);

static inline bool crew_is_worker(const struct crew *crew)
{
    return crew->role != STATUS_SPARE && crew->role < crew->workers;
}

#endif
