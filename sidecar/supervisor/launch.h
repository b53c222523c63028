/* One run of mpirun, from its start until the last of its processes is gone. */
#ifndef SIDECAR_SUPERVISOR_LAUNCH_H
#define SIDECAR_SUPERVISOR_LAUNCH_H

#include "sidecar/site/hosts.h"

#include <stdint.h>
#include <sys/types.h>

struct job;

struct rank_process {
    int host; /* an index into the hosts */
    int rank; /* STATUS_SPARE until it takes a worker's place */
    bool ended;
    bool injected, hung; /* why it is about to die */
};

struct job_launch {
    int number;    /* 0 before the first */
    pid_t mpirun;  /* 0 once it has ended */
    pid_t session; /* which it leads. It is reaped last, so that the number stays its own */
    int mpirun_status;
    bool mpirun_saw_a_kill; /* it exited by itself, with the status of a killed child */
    struct rank_process *processes;
    int count, ended, workers_done;
    int checkpoint_requests;
    double started_at, last_exit_at;
    bool heard;                                 /* from some sidecar */
    bool cleared;                               /* it is all gone */
    bool repaired;                              /* in the job, or at least begun */
    const struct rank_process *early_exit;      /* a worker that exited with 0 without finalizing */
    const struct rank_process *first_dismissed; /* as the reports came in */
    bool ready;                                 /* the application has begun */
    uint32_t epoch;                             /* repairs begun */
    bool quit_after_finalize;
};

int launch_start(struct job *job, struct problem *problem);

/* The part of launch_start that runs mpirun. */
int launch_spawn(struct job *job, struct problem *problem);

/* Waits until the ladder is done with the launch. */
void launch_watch(struct job *job);

/* Waits a bounded time for its processes and mpirun to go, and kills what stays. */
void launch_clear(struct job *job);

/* Call it on SIGCHLD. */
void launch_reap(struct job *job);

void launch_send_orders(const struct job *job);
void launch_kill_process(const struct job *job, int process);
bool launch_uses(const struct job *job, const struct host *host);

/* Whether a rank or mpirun that ends with `status` is MPI giving up on a broken connection. */
bool launch_lost_a_connection(const struct job *job, int status);

#endif
