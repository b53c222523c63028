/* Judges a launch in which nothing moves: is it a hang, and whose? Pure. */
#ifndef SIDECAR_FTRUN_STALL_H
#define SIDECAR_FTRUN_STALL_H

#include "common/status.h"
#include "sidecar/job/protocol.h"

#include <stdbool.h>

struct evidence {
    int process;
    enum status_phase phase;
    enum activity activity;
    bool blamed; /* set by stall_judge */
};

/* Seconds without progress; INFINITY for no limit. */
struct stall_limits {
    double step;
    double start;
    double repair;
    double exit;

    bool guessed;   /* `step` is not the user's, so a rank that works gets the benefit of doubt */
    bool learned;   /* and it rests on steps that were seen */
    bool repairing; /* a rank has died, and the others should be dealing with it */
    bool repaired;  /* earlier in this launch, after which MPI_Finalize can hang */
    bool deserted;  /* a worker has exited with 0 in the middle of the job */
};

enum stall_verdict {
    STALL_WAIT,
    STALL_LOOK_CLOSELY, /* survey again, for the activities */
    STALL_BLAMED,
    STALL_UNEXPLAINED, /* a hang, with nobody to blame */
    STALL_DESERTED,    /* the rest wait for the worker that has left */
};

/* `still` is how long none of these processes has moved. */
enum stall_verdict stall_judge(struct evidence *evidence, int count, double still,
                               const struct stall_limits *limits);

#endif
