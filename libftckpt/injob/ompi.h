/* What the library knows of Open MPI's releases and of its messaging layer. */
#ifndef LIBFTCKPT_INJOB_OMPI_H
#define LIBFTCKPT_INJOB_OMPI_H

#include "common/problem.h"

#include <stdbool.h>

/* Whether repairs have been tested with the release and the messaging layer that are running. */
bool ompi_is_tested(struct problem *why);

/* Call it before any fault. */
void ompi_drain_at_deaths(void);

/* Call it as soon as any call has met a fault, before the next send. */
void ompi_retire_send_request(void);

#endif
