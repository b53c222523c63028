/* Turns the options into a job, and refuses what cannot work before anything is started. */
#ifndef SIDECAR_SUPERVISOR_SETUP_H
#define SIDECAR_SUPERVISOR_SETUP_H

#include "sidecar/supervisor/job.h"

int setup_job(struct job *job, struct problem *problem);

/* Whether the job's earlier checkpoints are to be discarded. */
bool setup_is_fresh(const struct job *job);

#endif
