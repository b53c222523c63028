/*
 * What a rank does between two steps, from the MPI calls on its status page and from /proc. Only
 * the threads beside one that has long waited in MPI are ever interrupted.
 */
#ifndef SIDECAR_RANK_ACTIVITY_H
#define SIDECAR_RANK_ACTIVITY_H

#include "common/status.h"
#include "sidecar/messages/job.h"
#include "sidecar/util/procfs.h"

struct watched_thread;

/* Begins as zeros. */
struct activity_watch {
    enum activity activity;
    double lasted;               /* seconds for which it has done that, and made no progress */
    double quiet;                /* seconds since it last made progress of any kind */
    char call[STATUS_CALL_SIZE]; /* that it waits in; else empty */

    uint64_t completions, traffic;
    bool has_baseline, has_waiter;
    struct watched_thread *threads;
    int count, capacity;
};

/* The rank has made a step, or the like. */
void activity_reset(struct activity_watch *watch, const struct status_page *page);

/* Looks at the rank and all other descendants of the caller, `elapsed` after the last look. */
void activity_look(struct activity_watch *watch, struct status_page *page, pid_t rank,
                   double elapsed);

void activity_clear(struct activity_watch *watch);

#endif
