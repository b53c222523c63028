/*
 * Keeps the ids of revoked communicators from being used again while messages from before the fault
 * may be on their way. Open MPI would deliver those on the next communicator with that id.
 */
#ifndef LIBFTCKPT_INJOB_QUARANTINE_H
#define LIBFTCKPT_INJOB_QUARANTINE_H

#include <mpi.h>
#include <stdbool.h>

enum {
    QUARANTINE_SECONDS = 60
};

/* Whoever owns the communicator can still free it. False if it could not be held. */
bool quarantine_hold(MPI_Comm comm);

bool quarantine_holds(MPI_Comm comm);

/* Lets go of those whose time is up. For after a meeting, in which all have made progress. */
void quarantine_release_old(void);

#endif
