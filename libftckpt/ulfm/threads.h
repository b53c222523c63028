/* The program's other threads. A repair cannot stop them, or roll them back. */
#ifndef LIBFTCKPT_ULFM_THREADS_H
#define LIBFTCKPT_ULFM_THREADS_H

#include "common/problem.h"

#include <stdbool.h>

/* From now on, counts the threads that the program starts from the objects now loaded. */
void threads_watch(void);

/* Whether one of those still runs. A runtime's pool of workers, idle between calls, is none. */
bool threads_remain(struct problem *description);

/* Whether a living thread other than this one has called MPI. */
bool threads_share_mpi(struct problem *description);

#endif
