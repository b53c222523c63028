/* All that is asked of ULFM and of Open MPI's own ways. Without them, nothing here is reached. */
#ifndef LIBFTCKPT_INJOB_ULFM_H
#define LIBFTCKPT_INJOB_ULFM_H

#include "common/problem.h"

#include <mpi.h>
#include <stdbool.h>

/* Whether the MPI has ULFM, and mpirun has switched it on. */
bool ulfm_is_on(void);

/* Whether an MPI error on `comm` comes from a lost process, and not from a mistake. */
bool ulfm_is_fault(MPI_Comm comm, int mpi_error);

/*
 * Whether a fault in the call of this name can lose a new communicator's id. A peer may have sent
 * on it already, and Open MPI keeps that message for the next communicator with the id.
 */
bool ulfm_can_lose_id(const char *call);

void ulfm_revoke(MPI_Comm comm);

/* Calls the communicator's error handler if it is revoked, or a member is known to be dead. */
void ulfm_raise_known_fault(MPI_Comm comm);

/* Also acknowledges the deaths in `comm`. */
int ulfm_shrink(MPI_Comm comm, MPI_Comm *survivors);

/* True on all survivors if `fine` was true on all, and none has died since the last shrink. */
bool ulfm_agree(MPI_Comm comm, bool fine);

/* MPI_Comm_split. One that fails leaves a half-built communicator, which a revoke must not touch.
 */
int ulfm_split(MPI_Comm comm, int colour, int key, MPI_Comm *part);

/*
 * Remembers the communicators that exist now, for ulfm_revoke_newer to leave
 * alone, and shows each to `visit`.
 */
void ulfm_remember_communicators(void (*visit)(MPI_Comm comm));
bool ulfm_is_remembered(MPI_Comm comm);

/*
 * Revokes all the others, which frees peers that wait for this rank on a derived communicator, and
 * puts them in quarantine. False if one could not be held there.
 */
bool ulfm_revoke_newer(void);

/* Describes an open MPI_File or MPI_Win. False if there is none. */
bool ulfm_find_open_object(struct problem *description);

/* Makes a request known to ulfm_settle_requests. */
void ulfm_track(MPI_Request request);

/* Cancels the tracked requests, and waits until none can write. False if that takes too long. */
bool ulfm_settle_requests(void);

#endif
