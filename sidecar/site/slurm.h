/* Slurm is driven through its own commands. These are members of slurm_scheduler. */
#ifndef SIDECAR_SITE_SLURM_H
#define SIDECAR_SITE_SLURM_H

#include "sidecar/site/scheduler.h"

const char *slurm_job_id(void);
int slurm_drain(const char *node, const char *reason, struct problem *problem);
int slurm_resume(const char *node, struct problem *problem);

#endif
