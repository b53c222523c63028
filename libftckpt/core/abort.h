#ifndef LIBFTCKPT_CORE_ABORT_H
#define LIBFTCKPT_CORE_ABORT_H

/* Call it before MPI_Abort, which ftrun would otherwise take for a crash. */
void abort_announce(int status);

#endif
