/* The error handler by which the library learns of faults, with the program's own behind it. */
#ifndef LIBFTCKPT_INTERCEPT_INTERCEPT_H
#define LIBFTCKPT_INTERCEPT_INTERCEPT_H

#include <mpi.h>

struct error_callbacks {
    /* Both are called inside MPI, on a guarded communicator. */
    void (*on_fault)(MPI_Comm comm); /* a process is lost; the program's handler is not told */
    void (*on_error)(int error);     /* any other error, before the program's handler gets it */
};

void intercept_errors(struct error_callbacks wanted);

/* Guards `comm` and what is derived from it. Its handler until now counts as the program's. */
void intercept_guard(MPI_Comm comm);

/* MPI_Comm_set_errhandler that leaves a guarded communicator guarded. */
int intercept_set_handler(MPI_Comm comm, MPI_Errhandler handler);

/* While set, no error reaches a callback or the program's handler. */
extern int intercept_muted;

#endif
