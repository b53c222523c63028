/* The end of a job: what becomes of its stores, and what the user is told. */
#ifndef SIDECAR_SUPERVISOR_OUTCOME_H
#define SIDECAR_SUPERVISOR_OUTCOME_H

#include "sidecar/supervisor/job.h"

/* Call it once the last launch is cleared, while the tree is still up. */
void outcome_conclude(struct job *job);

#endif
