/* The Slurm allocation that ftrun runs in. Slurm is driven through its own commands. */
#ifndef SIDECAR_SITE_SLURM_H
#define SIDECAR_SITE_SLURM_H

#include "sidecar/site/hosts.h"

/* NULL outside an allocation. */
const char *slurm_job_id(void);

/* Whether Slurm has started this batch job before. */
bool slurm_is_requeued(void);

/* Its nodes, with a slot for each task. Returns the tasks in all, or -1. */
int slurm_read_hosts(struct hosts *hosts, struct problem *problem);

/* Until its time limit; INFINITY if it has none. */
int slurm_seconds_left(double *seconds, struct problem *problem);

/* Slurm then ends the batch script, and runs it again in a new allocation. */
int slurm_requeue(struct problem *problem);

/* Needs an operator's rights. A node that someone else has drained keeps their reason. */
int slurm_drain(const char *node, const char *reason, struct problem *problem);

/* Refuses a node that slurm_drain did not drain. */
int slurm_resume(const char *node, struct problem *problem);

#endif
