/*
 * Every MPI call of the program passes through a wrapper. The wrappers show the sidecar what the
 * rank waits for, give MPI_COMM_WORLD its meaning in a body, and act on a fault once MPI has
 * returned, so that no repair ever starts from inside MPI.
 */
#ifndef LIBFTCKPT_INTERCEPT_WRAPPERS_H
#define LIBFTCKPT_INTERCEPT_WRAPPERS_H

#include "common/problem.h"

#include <stdbool.h>

/* Covers the objects that are loaded now, and is quick if there is no new one. */
void wrappers_install(void);

/* Only what keeps HDF5's files whole, for a job with neither a sidecar nor spares. */
void wrappers_install_for_files(void);

/* The self-check: false, with the reason, if some MPI call of the program may have gone unseen. */
bool wrappers_are_complete(struct problem *why);

/* The program's MPI call that this thread is in, or NULL. */
const char *wrappers_current_call(void);

/* Has `action` called with that call's name when MPI returns from it, to give its result. */
void wrappers_on_return(int (*action)(const char *call, int result));

#endif
