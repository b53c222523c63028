/* What ftrun says and does about a stall. */
#ifndef SIDECAR_SUPERVISOR_STALL_RESPONSE_H
#define SIDECAR_SUPERVISOR_STALL_RESPONSE_H

#include "sidecar/supervisor/decisions/stall.h"

struct job;

/* For the end of every message on a hang. */
#define STALL_ADVICE "see --hang-timeout and ftckpt_expect(3)"

/* As "rank 1 waits in MPI_Recv, rank 0 and 2 more wait in MPI_Barrier". To be freed. */
char *stall_describe(const struct job *job, const struct evidence *evidence, int count);

/* Carries out an outcome on the watchdog's evidence. */
void stall_act(struct job *job, enum stall_outcome outcome);

#endif
