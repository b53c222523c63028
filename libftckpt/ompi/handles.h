/*
 * Finding the program's communicators, requests, files and windows, which MPI has no call to list.
 *
 * Open MPI 5.0.8 to 5.0.11: the tables of Fortran handles serve as lists. Every communicator has an
 * entry, a request has one from MPI_Request_c2f until it is freed, an unused entry gives NULL, and
 * the tables fill from the bottom. Without the lists, a peer would wait for ever on a communicator
 * that nobody revokes, and a late message would land in memory that the body has freed.
 */
#ifndef LIBFTCKPT_OMPI_HANDLES_H
#define LIBFTCKPT_OMPI_HANDLES_H

#include "common/problem.h"

#include <mpi.h>
#include <stdbool.h>

/*
 * MPI_Comm_split that marks its result if it fails.
 *
 * Open MPI 5.0.8 to 5.0.11: a split that meets a fault leaves a half-built communicator in the
 * table, which is not safe to revoke. ompi_revoke_newer passes over the marked ones.
 */
int ompi_split(MPI_Comm comm, int colour, int key, MPI_Comm *part);

/*
 * Remembers the communicators that exist now, for ompi_revoke_newer to leave
 * alone, and shows each to `visit`.
 */
void ompi_remember_communicators(void (*visit)(MPI_Comm comm));

bool ompi_is_remembered(MPI_Comm comm);

/*
 * Revokes all the others, which frees peers that wait for this rank on a derived communicator, and
 * puts them in quarantine. False if one could not be held there.
 */
bool ompi_revoke_newer(void);

/* Describes an open MPI_File or MPI_Win. False if there is none. */
bool ompi_find_open_object(struct problem *description);

/* Makes a request known to ompi_settle_requests. */
void ompi_track_request(MPI_Request request);

/* Cancels the tracked requests, and waits until none can write. False if that takes too long. */
bool ompi_settle_requests(void);

#endif
