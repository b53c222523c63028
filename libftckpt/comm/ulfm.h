/* The calls of ULFM, with plain MPI in their place where it is missing. */
#ifndef LIBFTCKPT_COMM_ULFM_H
#define LIBFTCKPT_COMM_ULFM_H

#include <mpi.h>
#include <stdbool.h>

/* Whether the MPI has ULFM, and mpirun has switched it on. */
bool ulfm_is_on(void);

void ulfm_revoke(MPI_Comm comm);

/* Also acknowledges the deaths in `comm`. */
int ulfm_shrink(MPI_Comm comm, MPI_Comm *survivors);

/* True on all survivors if `fine` was true on all, and none has died since the last shrink. */
bool ulfm_agree(MPI_Comm comm, bool fine);

#endif
