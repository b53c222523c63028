/*
 * Keeps the ids of revoked communicators from being used again for a while.
 *
 * Open MPI 5.0.8 to 5.0.11: a message from before the fault that is still on its way is delivered
 * on the next communicator with the same id.
 */
#ifndef LIBFTCKPT_OMPI_QUARANTINE_H
#define LIBFTCKPT_OMPI_QUARANTINE_H

#include <mpi.h>
#include <stdbool.h>

enum {
    QUARANTINE_SECONDS = 60
};

/* Whoever owns the communicator can still free it. False if it could not be held. */
bool quarantine_hold(MPI_Comm comm);

bool quarantine_holds(MPI_Comm comm);

/* Lets go of those whose time is up. For after a membership round, in which all have made progress.
 */
void quarantine_release_old(void);

#endif
