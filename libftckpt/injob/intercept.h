/* The MPI calls of the application that the library has to know of. */
#ifndef LIBFTCKPT_INJOB_INTERCEPT_H
#define LIBFTCKPT_INJOB_INTERCEPT_H

#include <mpi.h>

/* Tells ftrun of MPI_Abort, which would otherwise look like a crash. */
void intercept_abort(void);

/*
 * Tracks the requests that can write to the application's memory, and has `on_fault` called when
 * an MPI call on a guarded communicator meets a lost process. If it returns, so does that call.
 * Any other error goes to the handler that the application asked for.
 */
void intercept_faults(void (*on_fault)(const char *call));

/* Guards `comm` and what is derived from it. Its handler until now counts as the application's. */
void intercept_guard(MPI_Comm comm);

/* While set, no error reaches the application's handler. */
extern int intercept_muted;

#endif
